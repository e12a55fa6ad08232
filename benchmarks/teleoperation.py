"""Records demonstrations through the whole of `mm teleop`, with a scripted hand for the person.

    PYTHONPATH=test .venv/bin/python benchmarks/teleoperation.py OUT [--episodes 50]

It needs the browser and the emulated headset that `make test` installs. The hand goes where
Metaworld's expert would, which it asks in a twin of the world, so the data is synthetic.
"""

import argparse
from pathlib import Path

import numpy as np
from headsets import Live, Wearer, chromium, free_port, started, wearing

import mm_sim
from mm_control.teleoperation import CATCH_UP_TICKS, handling
from mm_sim.world import World

FIRST_SEED = 10**6  # far from those of `mm eval`
MOVE = """([x, y, z, trigger]) => {
  const [a, b, c] = right.position.vec3;
  right.position.set(a + x, b + z, c - y);
  right.updateButtonValue("trigger", trigger);
}"""


def demonstrate(live: Live, wearer: Wearer, twin: World, episodes: int) -> int:
    """Drive until so many episodes have ended, and return the successes."""
    steps = live.client.listen("world_step", "mm_msgs/msg/WorldStep")
    live.until(lambda: steps and "All sensors heard" in live.output and "grip" in wearer.sees)
    wearer.press("a-button")
    live.says("Recording")
    stride = handling(twin.rig).unit / twin.rig.rate  # metres a step, at full speed
    ends, done, lead = [], 0, np.zeros(3)
    while len(ends) < episodes:
        live.until(lambda: steps)
        live.client.wait(0.005)
        for _, step in steps:
            if step.ended:
                ends.append(step.success)
            elif step.step == 0:
                if done or twin.np_random_seed != step.seed:
                    twin.reset(seed=step.seed)
            elif step.step > done:
                twin.step(np.array(step.applied))
                lead -= stride * np.array(step.applied[:3])
            done = step.step
        steps.clear()
        if "Moving" not in wearer.sees:
            wearer.hold("squeeze", 0)
            wearer.do("right.position.set(0.25, 1.2, -0.4), 0")
            wearer.hold("trigger", 1)  # to take over the gripper, wherever it is
            wearer.hold("squeeze")
            live.client.wait(1, lambda: "Moving" in wearer.sees)
            lead[:] = 0
        *velocity, grip = twin.expert()
        wanted = CATCH_UP_TICKS * stride * np.array(velocity)
        wearer.do(MOVE, [*(wanted - lead).tolist(), float(grip + 1) / 2])
        lead = wanted
    return sum(ends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--episodes", type=int, default=50)
    arguments = parser.parse_args()
    words = [f"teleop_out:={arguments.out}", f"seed:={FIRST_SEED}", f"vr_port:={free_port()}"]
    with (
        mm_sim.make("metaworld") as twin,
        chromium() as browser,
        started(Path(), "teleop", *words) as live,
        wearing(browser, live.url) as wearer,
    ):
        twin.plugged = ()
        successes = demonstrate(live, wearer, twin, arguments.episodes)
    print(f"The scripted hand did {successes} of {arguments.episodes} episodes.")


if __name__ == "__main__":
    main()
