"""Measure the task without ROS, faster than real time: the demonstrator, and a blind policy."""

import argparse
import dataclasses

import numpy as np
from person import PATIENCE, RATE, Person, is_done
from world import AREA_CENTRE, ARM, BLOCK_HALF, World


def attempt(world: World, seed: int, blind: bool = False) -> float | None:
    """The seconds that one try took, or None if it failed. Blind, it aims at the mean place."""
    world.reset(seed)
    person = Person(seed, world.truth())
    for tick in range(round(PATIENCE * RATE)):
        truth = world.truth()
        if truth.success if blind else is_done(truth):
            return tick / RATE
        if blind:
            truth = dataclasses.replace(truth, qpos=[*truth.qpos[:5], *AREA_CENTRE, BLOCK_HALF])
        joints, finger = person.command(truth)
        world.follow(ARM, [(1 / RATE, joints)])
        world.grip([finger])
        world.advance(1 / RATE)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    episodes, world = parser.parse_args().episodes, World()
    for name in "demonstrator", "blind":
        tries = [attempt(world, seed, name == "blind") for seed in range(episodes)]
        times = [seconds for seconds in tries if seconds is not None]
        print(f"{name}: {len(times)} of {episodes}")
        if times:
            print(f"  in {min(times):.1f} to {max(times):.1f} s, median {np.median(times):.1f}")


if __name__ == "__main__":
    main()
