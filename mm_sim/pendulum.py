"""The multimodal Pendulum of Silva et al., "Playing Games in the Dark": swing up, and balance.

With theta = 0 upright and a torque u, a step of 0.05 s gives

    reward = -(theta^2 + 0.1 omega^2 + 0.001 u^2)
    omega' = omega + 0.05 (15 sin theta + 3 u)        theta' = theta + 0.05 omega'

and then clips omega' to 8. The tip sounds a tone, of which three receivers hear the frequency, with
Doppler's shift, and the amplitude.
"""

import math

import numba
import numpy as np
from gymnasium import spaces

from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_sim.batch import Batch, Outcome
from mm_sim.game import Game

STEPS, PERIOD = 300, 0.05
MAX_SPEED, MAX_TORQUE = 8.0, 2.0
UPRIGHT = 0.25  # radians within which an episode that ends there is a success
SIDE, PIXEL, RADIUS = 60, 0.044, 0.1  # the middle of 100 pixels over 4.4 lengths of the rod
TONE, SOUND_SPEED = 440.0, 20.0
RECEIVERS = np.array([-2.2 - 2.2j, 2.2 - 2.2j, 2.2j])  # x + iy, with y up
SOUND = tuple(f"{at}_{what}" for at in ("left", "right", "top") for what in ("hertz", "amplitude"))


class Pendulums(Batch):
    """Many pendulums."""

    def __init__(self, count: int) -> None:
        self.angles, self.speeds = np.zeros((2, count))
        self._steps = np.zeros(count, int)

    def begin(self, row: int, seed: int) -> None:
        """From any angle, after one step with no torque that is not scored."""
        start = np.random.default_rng(seed).uniform((-math.pi, -1), (math.pi, 1))
        self.angles[row], self.speeds[row] = _moved(start[0], start[1], 0)
        self._steps[row] = 0

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        """See the module's docstring."""
        angles, speeds, torques = self.angles[rows], self.speeds[rows], actions[:, 0].astype(float)
        rewards = -(angles**2 + 0.1 * speeds**2 + 0.001 * torques**2)
        self.angles[rows], self.speeds[rows] = _moved(angles, speeds, torques)
        self._steps[rows] += 1
        over = self._steps[rows] >= STEPS
        return Outcome(rewards, np.zeros_like(over), over, over & (np.abs(angles) < UPRIGHT))

    def read(self, rows: np.ndarray, name: str) -> np.ndarray:
        """A white rod on black; or each receiver's frequency and amplitude."""
        if name == "image":
            pictures = np.zeros((len(rows), SIDE, SIDE, 3), np.uint8)
            _draw(self.angles[rows], pictures)
            return pictures
        tips = 1j * np.exp(1j * self.angles[rows, None])
        velocities, ways = 1j * tips * self.speeds[rows, None], RECEIVERS - tips
        closing = (velocities * ways.conj()).real / np.abs(ways)
        heard = TONE * SOUND_SPEED / (SOUND_SPEED - closing), np.abs(ways) ** -2
        return np.stack(heard, -1, dtype=np.float32).reshape(len(rows), -1)


def _moved(
    angles: np.ndarray, speeds: np.ndarray, torques: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    speeds = speeds + PERIOD * (15 * np.sin(angles) + 3 * torques)
    angles = (angles + PERIOD * speeds + math.pi) % math.tau - math.pi
    return angles, np.clip(speeds, -MAX_SPEED, MAX_SPEED)


@numba.njit(cache=True)
def _draw(angles: np.ndarray, pictures: np.ndarray) -> None:
    middle, length, radius = (SIDE - 1) / 2, 1 / PIXEL, RADIUS / PIXEL
    for index, angle in enumerate(angles):
        right, down = -math.sin(angle), -math.cos(angle)
        for row in _across(middle, length * down, radius):
            for column in _across(middle, length * right, radius):
                x, y = column - middle, row - middle
                along = min(max(x * right + y * down, 0), length)
                if (x - along * right) ** 2 + (y - along * down) ** 2 <= radius**2:
                    pictures[index, row, column] = 255


@numba.njit(cache=True)
def _across(start: float, reach: float, margin: float) -> range:
    return range(int(start + min(reach, 0) - margin), int(start + max(reach, 0) + margin) + 1)


class Pendulum(Game):
    """An episode has 300 steps. Its score is the mean reward of a step."""

    METRIC = "reward"
    BATCH = Pendulums
    SENSORS = {  # noqa: RUF012
        "image": (
            {"kind": "camera", "size": (SIDE, SIDE)},
            spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8),
        ),
        "sound": ({"kind": "vector", "names": SOUND}, spaces.Box(0, 2 * TONE, (len(SOUND),))),
    }

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self.action_space = spaces.Box(*np.array([self._limits.low, self._limits.high], np.float32))

    @classmethod
    def check_actions(cls, rig: Rig) -> None:
        """One torque."""
        group = next(iter(rig.actions.values()))
        strongest = np.abs([group.low, group.high]).max()
        if rig.action_size != 1 or group.kind != "continuous" or strongest > MAX_TORQUE:
            raise InputError(
                "Pendulum's action is {kind: continuous} with one value, from -2 to 2 at most. "
                "Say so in the rig."
            )
