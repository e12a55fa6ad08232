"""Many episodes at once, each under a condition of its own, with preprocessed readings."""

import numpy as np

import mm_sim
from mm_control.conditions import Condition
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.limits import Limits
from mm_perception.rig import Rig
from mm_sim.batch import Outcome

FIRST_TRAINING_SEED = 10**15

Ready = dict[str, np.ndarray]


class Arena:
    """Each world is a row of these arrays. There is no health and no guard, only the limits."""

    def __init__(self, rig: Rig, count: int) -> None:
        self.rig, self.limits = rig, Limits(rig)
        self._batch, self._required = mm_sim.make_batch(rig, count), rig.required
        self.rows = np.arange(count)
        self.sent = np.zeros((count, rig.action_size), np.float32)
        self.present = np.ones((count, len(rig.sensors)), bool)
        self.ticks, self.returns = np.zeros(count, int), np.zeros(count)
        self._flickering: dict[int, tuple[Condition, np.random.Generator]] = {}

    def begin(self, row: int, seed: int, condition: Condition) -> None:
        """Start an episode in one world."""
        self._batch.begin(row, seed)
        self.sent[row], self.ticks[row], self.returns[row] = self.limits.rest, 0, 0
        self._flickering.pop(row, None)
        self._plug(row, list(condition.sensors))
        if not condition.is_subset:
            self._flickering[row] = condition, (rng := outages(seed))
            self._plug(row, condition.draw(rng))

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        """Apply actions [rows, action] to those worlds."""
        self.sent[rows] = self.limits.toward(actions, self.sent[rows], 1 / self.rig.rate)
        outcome = self._batch.step(rows, self.sent[rows])
        self.ticks[rows] += 1
        self.returns[rows] += outcome.rewards
        for row in self._flickering.keys() & rows.tolist():
            condition, rng = self._flickering[row]
            self._plug(row, condition.draw(rng))
        return outcome

    def look(self, rows: np.ndarray, *, complete: bool = False) -> Ready:
        """Each sensor's readings. Those of an absent one are zeros, unless they are `complete`."""
        ready = {}
        for index, (name, sensor) in enumerate(self.rig.sensors.items()):
            ready[name] = np.zeros((len(rows), *sensor.shape), sensor.DTYPE)
            if (here := self.present[rows, index] | complete).any():
                try:
                    ready[name][here] = sensor.preprocess_many(self._batch.read(rows[here], name))
                except InvalidReadingError as error:
                    raise InputError(f"The world's {name} is invalid: {error}. Mend it.") from None
        return ready

    def _plug(self, row: int, kept: list[str]) -> None:
        self.present[row] = [name in kept or name in self._required for name in self.rig.sensors]


class Film:
    """Ticks of a whole arena, to be learnt from as episodes."""

    def __init__(self, arena: Arena, *, complete: bool) -> None:
        self._arena, self._complete = arena, complete
        self._frames: list[tuple[np.ndarray, ...]] = []

    def add(self, ready: Ready) -> None:
        """Keep the arena's present tick."""
        arena = self._arena
        told = arena.present | self._complete, arena.sent.copy(), arena.ticks.copy()
        self._frames.append((*told, *ready.values()))

    def cut(self) -> Episodes:
        """What was added since the last cut. An episode seems to begin where that does."""
        count, names = len(self._frames), list(self._arena.rig.sensors)
        columns = (np.stack(column, 1) for column in zip(*self._frames, strict=True))
        present, sent, ticks, *readings = (its.reshape(-1, *its.shape[2:]) for its in columns)
        self._frames.clear()
        return Episodes(
            readings=dict(zip(names, readings, strict=True)),
            present=dict(zip(names, present.T, strict=True)),
            actions=sent[:, :0],
            sent=sent,
            states=sent[:, :0],
            ticks=np.minimum(ticks, np.arange(len(ticks)) % count),
        )


def training_seed(rng: np.random.Generator) -> int:
    """That of an episode on which no policy is ever scored."""
    return int(rng.integers(FIRST_TRAINING_SEED, 2**62))


def outages(seed: int) -> np.random.Generator:
    """What draws an episode's disturbances. It is not the stream that the world draws from."""
    return np.random.default_rng([seed, 1])
