"""What every team's world offers, and its face as a PettingZoo parallel environment."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from mm_perception import communication
from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_sim.world import World

Robots = dict[str, tuple[int, int]]  # name: the size of its observation, and its number of choices


class TeamWorld(World):
    """Each robot's observation is a sensor, and an action has a choice for each robot.

    The reward is the team's: the sum of what each robot is given.
    """

    METRIC, TEAM = "return", True
    LONGEST: ClassVar[int] = communication.LONGEST

    def __init__(self, rig: Rig) -> None:
        World.__init__(self, rig)
        self.action_space = spaces.MultiDiscrete(self._limits.high + 1)
        largest = np.finfo(np.float32).max
        self.boxes = [(n, spaces.Box(-largest, largest, s.shape)) for n, s in rig.sensors.items()]

    @classmethod
    def robots(cls, world: dict) -> Robots:
        """Those of a rig's `world`."""
        raise NotImplementedError

    @classmethod
    def described(cls, world: dict) -> dict[str, Any]:
        """The keys of a rig that follow from its `world`."""
        numbered = {
            n: [list(map(str, range(x))) for x in its] for n, its in cls.robots(world).items()
        }
        return {
            "team": True,
            "sensors": {n: {"kind": "vector", "names": its[0]} for n, its in numbered.items()},
            "actions": {n: {"kind": "discrete", "choices": its[1]} for n, its in numbered.items()},
        }

    @classmethod
    def check_rig(cls, rig: Rig, robots: Robots) -> None:
        """Refuse a rig that describes other robots."""
        ours = {n: (rig.sensors[n].shape[0], len(rig.actions[n].choices or ())) for n in rig.robots}
        if list(ours.items()) != list(robots.items()):
            wanted = "; ".join(
                f"{n}: {size} values, {c} choices" for n, (size, c) in robots.items()
            )
            raise InputError(
                f"This world's robots are {wanted}. Say so in a rig with `team: true`, or give "
                "only its `rate` and `world`."
            )


class Team(ParallelEnv):
    """A robot observes its own part. `infos[robot]["readings"]` adds what reached it of the others.

    That is what `Agent.step` takes. The rig's `communication` decides what arrives.
    """

    def __init__(self, world: TeamWorld) -> None:
        self.world, self.rig = world, world.rig
        self.possible_agents, self.agents = list(self.rig.robots), list[str]()
        self.metadata = world.metadata | {"name": self.rig.world and self.rig.world.name}
        self.render_mode = world.render_mode
        self.observation_spaces = dict(world.boxes)
        self.action_spaces = {
            name: spaces.Discrete(len(group.choices or ()))
            for name, group in self.rig.actions.items()
        }

    def observation_space(self, agent: str) -> spaces.Space:
        """A flat vector."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        """A choice."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        """Start an episode. A seed fixes it, and which messages are lost."""
        seed = int(self.world.np_random.integers(2**62)) if seed is None else seed
        observations, _ = self.world.reset(seed=seed)
        self.agents, steps = list(self.possible_agents), self.world.LONGEST + 1
        self._heard = iter(communication.heard(self.rig.links, len(self.agents), seed, steps))
        return observations, self._infos(observations)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        """Apply each robot's choice. Each is given an equal share of the team's reward."""
        robots = self.agents
        if not robots:
            raise InputError("No episode is under way. Call reset() first.")
        if actions.keys() != set(robots):
            raise InputError(f"Give an action for each of {robots}, not for {list(actions)}.")
        observations, reward, ended, truncated, _ = self.world.step(
            np.hstack([actions[name] for name in robots])
        )
        self.agents = [] if ended or truncated else robots
        rewards, ends, cuts = (
            dict.fromkeys(robots, value) for value in (reward / len(robots), ended, truncated)
        )
        return observations, rewards, ends, cuts, self._infos(observations)

    def state(self) -> np.ndarray:
        """All observations, side by side."""
        return np.concatenate(list(self.world.readings().values()))

    def render(self) -> Any:
        """A picture for people."""
        return self.world.render()

    def close(self) -> None:
        """Close the world."""
        self.world.close()

    def _infos(self, observations: dict[str, np.ndarray]) -> dict[str, dict]:
        told = list(observations.items())
        return {
            name: {"readings": dict(told[sender] for sender in np.flatnonzero(arrives))}
            for name, arrives in zip(observations, next(self._heard), strict=True)
        }
