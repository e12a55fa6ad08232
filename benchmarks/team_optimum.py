"""The best that a search finds in HearSee and SpeakerListener, on the episodes of teams.py.

It sees the true state. There each robot's task is to reach one point, so a beam search over its
25 choices is close to the optimum: the printed widths show that more would gain nothing.
"""

import numba
import numpy as np
from teams import EPISODES

import mm_sim
from mm_sim.particles import DAMPING, FORCES, PERIOD, STEPS

WIDTHS = (30, 200)


@numba.njit
def least_cost(offset: np.ndarray, width: int) -> float:
    """The sum of squared distances, from this offset to the goal."""
    beam = np.array([[offset[0], offset[1], 0, 0, 0]])  # place, velocity, cost so far
    for step in range(STEPS):
        grown, hopes = np.empty((5 * len(beam), 5)), np.zeros(5 * len(beam))
        for index in range(len(grown)):
            old, new = beam[index // 5], grown[index]
            for axis in range(2):
                new[2 + axis] = (1 - DAMPING) * old[2 + axis] + PERIOD * FORCES[index % 5, axis]
                new[axis] = old[axis] + PERIOD * new[2 + axis]
                resting = new[axis] + PERIOD * new[2 + axis] * (1 - DAMPING) / DAMPING
                hopes[index] += min(3, STEPS - 1 - step) * resting**2
            new[4] = old[4] + new[0] ** 2 + new[1] ** 2
        beam = grown[np.argsort(grown[:, 4] + hopes)[:width]]
    return beam[:, 4].min()


if __name__ == "__main__":
    for task, movers in ("hear-see", (0, 1)), ("speaker-listener", (1,)):
        batch, rows = mm_sim.make_batch(task, EPISODES), np.arange(EPISODES)
        for row in rows:
            batch.begin(row, row)
        offsets = batch.positions[:, movers] - batch.landmarks[rows, batch.goals, None]
        for width in WIDTHS:
            costs = np.array([least_cost(its, width) for its in offsets.reshape(-1, 2)])
            returns = -4 * costs.reshape(EPISODES, -1).mean(1)
            print(f"{task}, width {width}: {returns.mean():.2f}; deviation {returns.std():.1f}")
