"""A world that is written for batches, such as the two games. One alone is a batch of one."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig
from mm_sim.batch import Batch
from mm_sim.world import World

ONLY = np.zeros(1, np.int64)


class Game(World):
    """It has the sensors `image` and `sound`, or one of them."""

    AT_ONCE = 256
    BATCH: ClassVar[Any]  # its Batch, which is made of a count
    SENSORS: ClassVar[dict[str, tuple[dict[str, Any], spaces.Box]]]  # what a rig must say; readings

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._batch = self.batch(rig, 1)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            [(name, self.SENSORS[name][1]) for name in rig.sensors]
        )

    @classmethod
    def batch(cls, rig: Rig, count: int) -> Batch:
        """So many games, once the rig is seen to fit."""
        for name, sensor in rig.sensors.items():
            check_known("sensor", name, cls.SENSORS, cls.__name__)
            for key, value in cls.SENSORS[name][0].items():
                if getattr(sensor, key, None) != value:
                    shown = list(value) if isinstance(value, tuple) else value
                    raise InputError(
                        f"{cls.__name__}'s sensor {name!r} has `{key}: {shown}`. Say so in the rig."
                    )
        cls.check_actions(rig)
        return cls.BATCH(count)

    @classmethod
    def check_actions(cls, rig: Rig) -> None:
        """Refuse actions that are not the game's."""
        raise NotImplementedError

    def begin(self, seed: int | None) -> None:
        """Without a seed, it draws one."""
        self._batch.begin(0, int(self.np_random.integers(2**62)) if seed is None else seed)

    def advance(self, action: np.ndarray) -> tuple[float, bool, bool, bool]:
        """One step, within the rig's limits."""
        its = self._batch.step(ONLY, action.clip(self._limits.low, self._limits.high)[None])
        return its.rewards.item(), its.ended.item(), its.truncated.item(), its.success.item()

    def read(self, name: str) -> np.ndarray:
        """The picture or the sound."""
        return self._batch.read(ONLY, name)[0]

    def render(self) -> np.ndarray:
        """The picture, enlarged."""
        return self.read("image").repeat(4, 0).repeat(4, 1)
