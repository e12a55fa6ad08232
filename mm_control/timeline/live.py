"""A timeline on a running stack, judged by what its topics say."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from mm_control import workers
from mm_control.guard_states import ARMED
from mm_control.nodes.client import Client
from mm_control.timeline.script import SETTLE, Phase
from mm_control.timeline.verdict import Seen, Verdict, judge
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.limits import Limits

START = 60.0  # seconds for the stack's first ticks
TALLY = ("episodes", "successes", "returns")


def run(
    client: Client,
    bundle: Bundle,
    phases: Sequence[Phase],
    begins: Callable[[Phase], None] = lambda _: None,
) -> list[Verdict]:
    """It never arms a guard. Interrupted or not, it plugs back what it had spoiled."""
    rig, robots = bundle.rig, bundle.rig.robots or ("",)
    latents = [client.listen(posixpath.join(r, "latent"), "mm_msgs/msg/Latent") for r in robots]
    states = [
        client.listen(posixpath.join(r, "guard_state"), "mm_msgs/msg/GuardState") for r in robots
    ]
    limits = [Limits(its.rig) for its in bundle.each_robot()]
    kinds, verdicts = dict.fromkeys(rig.sensors, "unknown"), []

    def spoil(wanted: dict[str, str]) -> None:
        for name in rig.sensors:
            if kinds[name] != (kind := wanted.get(name, "")):
                kinds[name] = "unknown"
                client.fault(name, kind)
                kinds[name] = kind

    client.wait(START, lambda: all(states) and all(latents) and not client.status()["silent"])
    spoil({})
    if not client.wait(START, lambda: all(its and its[-1][1].used for its in latents)):
        client.status()  # which tells if the stack has gone
        raise InputError("The stack fuses nothing. `mm status` says why.")
    client.wait(2 * SETTLE)
    try:
        with workers.progress("Playing the timeline", len(phases)) as advance:
            for phase in phases:
                begins(phase)
                spoil(phase.faults)
                client.wait(SETTLE + max(map(rig.max_age, rig.sensors)))
                before = _tally(client)
                for heard in *latents, *states:
                    heard.clear()
                client.wait(phase.seconds)
                seen = Seen(silent=not all(states))
                for robot, limit, fused, told in zip(robots, limits, latents, states, strict=True):
                    seen.used += [[n for n in its.used if n != robot] for _, its in fused]
                    seen.commands += [(limit, np.array(s.sent), s.state == ARMED) for _, s in told]
                ended = np.subtract(_tally(client), before)
                seen.episodes, seen.successes, seen.returns = (
                    int(ended[0]),
                    int(ended[1]),
                    ended[2].item(),
                )
                verdicts.append(judge(bundle, phase, seen))
                advance(1)
    finally:
        with suppress(InputError):
            spoil({})
    return verdicts


def _tally(client: Client) -> list[float]:
    found = client.last_status()
    return [found[key] or 0 for key in TALLY]
