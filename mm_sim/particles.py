"""The four team tasks of Vasco's thesis, in the particle physics of Lowe et al.'s MPE.

A step of 0.1 s gives v' = 0.75 v + 0.1 F and then x' = x + 0.1 v'. Where the thesis's text and code
differ, this follows the code. A step's reward is on its scale, n * sum_i r_i for n robots.
"""

from typing import ClassVar

import numpy as np
from gymnasium import spaces

from mm_perception.rig import Rig
from mm_sim.batch import Batch, Outcome
from mm_sim.game import Game
from mm_sim.team import Robots, TeamWorld

STEPS, PERIOD, DAMPING = 25, 0.1, 0.25
FORCES = 5.0 * np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])  # of each choice
RADIUS, CONTACT_FORCE, CONTACT_MARGIN = 0.15, 100.0, 0.001
SIDE, REACH = 360, 1.4  # of the picture: pixels; and how far from the middle it shows
COLOURS = ("#4c9be8", "#f0a040", "#5fd38a")
PAPER, LANDMARK = "#16181d", "#8a8f9c"


class Particles(Batch):
    """Many worlds of one task. Positions and velocities are [world, thing, 2]."""

    ROBOTS: ClassVar[Robots]
    LANDMARKS: ClassVar[int]
    COLLIDES = False

    def __init__(self, count: int) -> None:
        self.positions, self.velocities = np.zeros((2, count, len(self.ROBOTS), 2))
        self.landmarks = np.zeros((count, self.LANDMARKS, 2))
        self.goals, self._steps = np.zeros((2, count), int)
        self.chosen = np.zeros((count, len(self.ROBOTS)), int)

    def begin(self, row: int, seed: int) -> None:
        """Everything stands anywhere within 1 of the middle, at rest."""
        count = len(self.ROBOTS)
        draws = np.random.default_rng(seed).random((count + self.LANDMARKS + 1, 2))
        self.positions[row], self.landmarks[row] = 2 * draws[:count] - 1, 2 * draws[count:-1] - 1
        self.goals[row] = draws[-1, 0] * self.LANDMARKS
        self.velocities[row], self._steps[row], self.chosen[row] = 0, 0, -1

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        """See the module's docstring."""
        self.chosen[rows] = chosen = actions.astype(int)
        forces = self.forces(chosen)
        if self.COLLIDES:
            ways = _ways(self.positions[rows], self.positions[rows])
            apart = np.linalg.norm(ways, axis=-1, keepdims=True)
            depths = CONTACT_MARGIN * np.logaddexp(0, (2 * RADIUS - apart) / CONTACT_MARGIN)
            forces += CONTACT_FORCE * (ways * depths / np.maximum(apart, 1e-12)).sum(2)
        self.velocities[rows] = (1 - DAMPING) * self.velocities[rows] + PERIOD * forces
        self.positions[rows] += PERIOD * self.velocities[rows]
        self._steps[rows] += 1
        never, count = np.zeros(len(rows), bool), len(self.ROBOTS)
        return Outcome(count**2 * self.reward(rows), never, self._steps[rows] >= STEPS, never)

    def read(self, rows: np.ndarray, name: str) -> np.ndarray:
        """A robot's observation."""
        parts = self.observed(rows, list(self.ROBOTS).index(name))
        return np.concatenate([part.reshape(len(rows), -1) for part in parts], 1, dtype=np.float32)

    def forces(self, chosen: np.ndarray) -> np.ndarray:
        """Those of the robots' choices."""
        return FORCES.take(chosen, 0)

    def observed(self, rows: np.ndarray, robot: int) -> list[np.ndarray]:
        """The parts of an observation."""
        raise NotImplementedError

    def reward(self, rows: np.ndarray) -> np.ndarray:
        """The mean of the robots' own rewards."""
        raise NotImplementedError


class Spread(Particles):
    """Cover every landmark. Each touch costs 1, and every robot touches itself."""

    COLLIDES = True

    def reward(self, rows: np.ndarray) -> np.ndarray:
        """Minus the distance of each landmark's nearest robot, and minus the touches."""
        positions = self.positions[rows]
        nearest = np.linalg.norm(_ways(self.landmarks[rows], positions), axis=-1).min(2)
        touches = np.linalg.norm(_ways(positions, positions), axis=-1) < 2 * RADIUS
        return -nearest.sum(1) - touches.sum(2).mean(1)


class SpreadXYs(Spread):
    """One robot senses only the x of both, and the other only the y."""

    ROBOTS: ClassVar[Robots] = {"x": (8, 5), "y": (8, 5)}
    LANDMARKS = 2

    def observed(self, rows: np.ndarray, robot: int) -> list[np.ndarray]:
        """Both positions and both velocities along its axis, and the landmarks."""
        along = self.positions[rows, :, robot], self.velocities[rows, :, robot]
        return [*along, self.landmarks[rows]]


class SpreadBlindfolds(Spread):
    """No robot senses another."""

    ROBOTS: ClassVar[Robots] = {"a": (10, 5), "b": (10, 5), "c": (10, 5)}
    LANDMARKS = 3

    def observed(self, rows: np.ndarray, robot: int) -> list[np.ndarray]:
        """Its own velocity and position, and the landmarks."""
        return [self.velocities[rows, robot], self.positions[rows, robot], self.landmarks[rows]]


class HearSees(Particles):
    """Both must reach a landmark, which one hears. Only the other sees where they are."""

    ROBOTS: ClassVar[Robots] = {"hear": (2, 5), "see": (8, 5)}
    LANDMARKS = 1

    def observed(self, rows: np.ndarray, robot: int) -> list[np.ndarray]:
        """The landmark; or both positions and both velocities."""
        return [self.positions[rows], self.velocities[rows]] if robot else [self.landmarks[rows]]

    def reward(self, rows: np.ndarray) -> np.ndarray:
        """Minus the mean squared distance."""
        return -np.square(self.positions[rows] - self.landmarks[rows]).sum(2).mean(1)


class SpeakerListeners(Particles):
    """The speaker knows which landmark the listener must reach, and has three symbols."""

    ROBOTS: ClassVar[Robots] = {"speaker": (3, 3), "listener": (11, 5)}
    LANDMARKS = 3

    def forces(self, chosen: np.ndarray) -> np.ndarray:
        """The speaker stands still."""
        return super().forces(chosen * (0, 1))

    def observed(self, rows: np.ndarray, robot: int) -> list[np.ndarray]:
        """The goal's colour; or the velocity, the way to each landmark, and the last symbol."""
        if not robot:
            return [0.15 + 0.5 * np.eye(3)[self.goals[rows]]]
        ways = self.landmarks[rows] - self.positions[rows, 1:]
        return [self.velocities[rows, 1], ways, self.chosen[rows, :1] == np.arange(3)]

    def reward(self, rows: np.ndarray) -> np.ndarray:
        """Minus the listener's squared distance."""
        return -np.square(self.positions[rows, 1] - self.landmarks[rows, self.goals[rows]]).sum(1)


def _ways(to: np.ndarray, start: np.ndarray) -> np.ndarray:
    return to[:, :, None] - start[:, None]


TASKS: dict[str, type[Particles]] = {
    "spread-xy": SpreadXYs,
    "spread-blindfold": SpreadBlindfolds,
    "hear-see": HearSees,
    "speaker-listener": SpeakerListeners,
}


class ParticleWorld(TeamWorld, Game):
    """The task of the world's name."""

    AT_ONCE, LONGEST = 256, STEPS
    _batch: Particles

    def __init__(self, rig: Rig) -> None:
        TeamWorld.__init__(self, rig)
        self._batch = self.batch(rig, 1)
        self.observation_space = spaces.Dict(self.boxes)  # type: ignore[assignment]

    @classmethod
    def robots(cls, world: dict) -> Robots:
        """The task's."""
        return TASKS[world["name"]].ROBOTS

    @classmethod
    def batch(cls, rig: Rig, count: int) -> Particles:
        """So many of the task."""
        assert rig.world
        cls.check_rig(rig, TASKS[rig.world.name].ROBOTS)
        return TASKS[rig.world.name](count)

    def render(self) -> np.ndarray:
        """From above: the landmarks, and a disc for each robot."""
        from PIL import Image, ImageDraw

        picture = Image.new("RGB", (SIDE, SIDE), PAPER)
        draw = ImageDraw.Draw(picture)
        for position, colour in zip(self._batch.positions[0], COLOURS, strict=False):
            draw.circle(pixel(position), RADIUS * SIDE / 2 / REACH, colour)
        for landmark in self._batch.landmarks[0]:
            draw.circle(pixel(landmark), 5, LANDMARK, PAPER)
        return np.array(picture)


def pixel(position: np.ndarray) -> tuple[float, float]:
    """Where the picture shows a place."""
    x, y = (SIDE / 2 * (1 + position * (1, -1) / REACH)).tolist()
    return x, y
