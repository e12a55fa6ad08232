"""A user's own PettingZoo environment. One agent knows the door, and the other must take it."""

import numpy as np
import pettingzoo
from gymnasium import spaces


class Corridor(pettingzoo.ParallelEnv):
    metadata = {}  # noqa: RUF012
    possible_agents = ("guide", "walker")

    def __init__(self, *, continuous=False, wordy=False):
        self._acts = spaces.Box(0, 1) if continuous else spaces.Discrete(3, start=-1)
        self._observes = spaces.Sequence(spaces.Discrete(2)) if wordy else spaces.Discrete(3)

    def observation_space(self, agent):
        return self._observes

    def action_space(self, agent):
        return self._acts

    def reset(self, seed=None, options=None):
        self.agents, self._steps = list(self.possible_agents), 0
        self._door = int(np.random.default_rng(seed).choice([-1, 1]))
        return {"guide": 1 + self._door, "walker": 1}, {}

    def step(self, actions):
        self._steps += 1
        went, late = actions["walker"], self._steps == 4
        self.agents = [] if went or late else self.agents
        told = {"guide": 1 + self._door, "walker": 1}
        return (
            told,
            {"walker": went * self._door or -0.5},
            {"walker": bool(went)},
            {"walker": late},
            {},
        )


pettingzoo.register("parallel", "corridor-v0", Corridor)
