"""`mm demo`: the timeline `demo` on the real stack, and an animation of it."""

import time
from pathlib import Path

from mm_control import animation
from mm_control.own_stack import running_stack
from mm_control.timeline import live, verdict
from mm_control.timeline.script import Phase, Timeline
from mm_perception.bundle import Bundle
from mm_perception.files import check_writable

BUNDLE = "metaworld"


def demonstrate(out: Path) -> bool:
    """Print each phase's result and write the animation. Returns whether all went as it should."""
    check_writable(out, ".gif")
    bundle, starts = Bundle.load(BUNDLE), []

    def begins(phase: Phase) -> None:
        starts.append((time.monotonic(), phase.name))

    with running_stack(f"bundle:={BUNDLE}") as client:
        steps = client.listen("world_step", "mm_msgs/msg/WorldStep")
        latents = client.listen("latent", "mm_msgs/msg/Latent")
        client.wait(live.START, lambda: any(step.ended for _, step in steps))
        verdicts = live.run(client, bundle, Timeline.load("demo").drawn(bundle, 0), begins)
    print(f"\n{verdict.text(bundle, verdicts)}")
    print("An episode's time runs on during a hold, so the one after it may fail.\n", flush=True)
    animation.write(out, bundle.rig, steps, latents, starts)
    print(f"Wrote {out}.")
    return bool(verdict.document(verdicts)["ok"])
