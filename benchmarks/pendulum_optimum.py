"""A near-optimal controller of the Pendulum, which sees the true state: the ceiling of its scores.

Usage: python benchmarks/pendulum_optimum.py [--seed N] [--episodes N]

The start decides most of an episode's score, so compare policies with it on the same seeds.
"""

import argparse

import numpy as np
from scipy.ndimage import map_coordinates

from mm_sim.pendulum import MAX_SPEED, STEPS, Pendulums

ANGLES, SPEEDS, SWEEPS, DISCOUNT = 361, 241, 250, 0.998
TORQUES = np.array([-1, -0.3, 0, 0.3, 1])


def worth(angles: np.ndarray, speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reward [torque, state] of each torque, and where on the grid it leads."""
    worlds = Pendulums(len(TORQUES) * len(angles))
    worlds.angles, worlds.speeds = np.tile([angles, speeds], len(TORQUES))
    rewards = worlds.step(np.arange(len(worlds.angles)), TORQUES.repeat(len(angles))[:, None])[0]
    shares = np.array([worlds.angles / np.pi, worlds.speeds / MAX_SPEED]) / 2 + 0.5
    places = shares * [[ANGLES - 1], [SPEEDS - 1]]
    return rewards.reshape(len(TORQUES), -1), places.reshape(2, len(TORQUES), -1)


def optimum(seeds: range) -> float:
    """The mean reward of a step, by value iteration on a grid."""
    grid = np.mgrid[-np.pi : np.pi : ANGLES * 1j, -MAX_SPEED : MAX_SPEED : SPEEDS * 1j]
    values = np.zeros((ANGLES, SPEEDS))

    def ahead(rewards: np.ndarray, places: np.ndarray) -> np.ndarray:
        return rewards + DISCOUNT * map_coordinates(values, places, order=1, mode="nearest")

    everywhere = worth(*grid.reshape(2, -1))
    for _ in range(SWEEPS):
        values[:] = ahead(*everywhere).max(0).reshape(values.shape)
    worlds, rows, total = Pendulums(len(seeds)), np.arange(len(seeds)), 0.0
    for row, seed in enumerate(seeds):
        worlds.begin(row, seed)
    for _ in range(STEPS):
        torques = TORQUES[ahead(*worth(worlds.angles, worlds.speeds)).argmax(0)]
        total += worlds.step(rows, torques[:, None]).rewards.mean()
    return total / STEPS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=2000)
    given = parser.parse_args()
    print(f"{optimum(range(given.seed, given.seed + given.episodes)):.3f}")
