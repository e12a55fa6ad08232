"""`mm demo`: start the real stack, pull its cameras out, and see what the arm does."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mm_control import animation
from mm_control.nodes.client import Client
from mm_control.orphans import end_with_parent
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError

BUNDLE = "metaworld"
START = 30.0  # seconds for the stack to arm
SETTLE = 0.4  # seconds after a change, before a phase is judged
MID_EPISODE = 8  # the step at which cameras are pulled, so that it happens in motion
ENOUGH = 0.5  # the share of a phase's episodes that must succeed


@dataclass(frozen=True)
class Phase:
    """A stretch of the run with these cameras unplugged."""

    title: str
    unplugged: tuple[str, ...]
    seconds: float
    holds: bool = False  # what the guard should do


PHASES = (
    Phase("All three cameras", (), 5),
    Phase("One camera unplugged", ("wrist",), 5),
    Phase("Two cameras unplugged", ("wrist", "left"), 5),
    Phase("All cameras unplugged", ("wrist", "left", "right"), 1, holds=True),
    Phase("Cameras plugged back", (), 5),
)


@contextmanager
def running_stack(*arguments: str) -> Iterator[Client]:
    """Run `mm run` with these arguments in a namespace of its own, and yield a client of it."""
    namespace = f"mm_{os.getpid()}"
    command = [sys.executable, "-P", "-m", "mm_control", "run", f"namespace:={namespace}"]
    with subprocess.Popen(
        [*command, *arguments],
        stdout=subprocess.DEVNULL,
        preexec_fn=end_with_parent,
    ) as stack:
        try:
            with Client(namespace) as client:
                yield client
        finally:
            stack.send_signal(signal.SIGINT)


def demonstrate(out: Path) -> bool:
    """Print each phase's result and write the animation. Returns whether all went as it should."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    if out.suffix.lower() != ".gif" or out.is_dir():
        raise InputError("The animation is a GIF. Give --out a file name that ends in .gif.")
    rig = Bundle.load(BUNDLE).rig
    with running_stack(f"bundle:={BUNDLE}") as client:
        steps = client.listen("world_step", "mm_msgs/msg/WorldStep")
        latents = client.listen("latent", "mm_msgs/msg/Latent")
        commands = client.listen("command", "mm_msgs/msg/Command")
        if not client.wait(START, lambda: steps and steps[-1][1].step and commands and latents):
            raise InputError("The stack did not start. `mm run` shows why.")
        print(f"\n{'':23}{'fused':21}{'guard':9}picked and placed")
        passed, starts = True, []
        for phase in PHASES:
            client.wait(START, lambda: steps[-1][1].step == MID_EPISODE or commands[-1][1].stop)
            starts.append((time.monotonic(), phase.title))
            for camera in rig.optional:
                client.plug(camera, plugged=camera not in phase.unplugged)
            client.wait(SETTLE)
            first_step, first_command = len(steps), len(commands)
            client.wait(phase.seconds)
            ended = [step.success for _, step in steps[first_step:] if step.ended]
            stops = [command.stop for _, command in commands[first_command:]]
            fused = [name for name in latents[-1][1].used if name in rig.optional]
            if phase.holds:
                good = bool(stops) and all(stops)
                result = f"{sum(stops)} of {len(stops)} commands were the stop"
            else:
                good = bool(ended) and sum(ended) >= ENOUGH * len(ended)
                result = f"{sum(ended)} of {len(ended)} episodes"
            good = good and not set(fused) & set(phase.unplugged)
            guard = "holding" if sum(stops) > len(stops) / 2 else "armed"
            print(
                f"{phase.title:23}{', '.join(fused) or 'no camera':21}{guard:9}{result}"
                f"{'' if good else '  FAILED'}",
                flush=True,
            )
            passed = passed and good
    print()
    animation.write(out, rig, steps, latents, starts)
    print(f"Wrote {out}.")
    return passed
