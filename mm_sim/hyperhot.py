"""Hyperhot, of Silva et al., "Playing Games in the Dark": shoot four enemies before they hit you.

The screen is 160 wide and 210 high, with y down. Each enemy and bullet sounds a square wave, which
fades with distance. Two receivers stand in the bottom corners, and one on each side of the ship.
Where the authors' text and game differ, this follows the game.
"""

import math

import numba
import numpy as np
from gymnasium import spaces

from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_sim.batch import Batch, Outcome
from mm_sim.game import Game

CHOICES = ("stop", "left", "right", "shoot", "shoot_left", "shoot_right")
SHOOT = CHOICES.index("shoot")
STEPS, WIN, LOSS = 450, 10.0, -1.0
SHIP_Y, ENEMY_Y, SHIP_SPEED, BULLET_SPEED, FIRE_EVERY = 184, 40, 5, 6, 6
# Things collide within the sum of these, which are larger than what is drawn.
SHIP_REACH, ENEMY_REACH, BULLET_REACH = math.hypot(12, 4), math.hypot(8, 8), math.hypot(3, 3)
SIDE, TOP = 80, 30  # the picture has every second pixel, from this y on
SAMPLES, SAMPLE_RATE, FULL_SCALE, FADING = 1047, 44_100, 32767, 0.025

# The things that sound: the enemies, a bullet for each of them, and the ship's bullet.
ENEMIES, SHOT = 4, 8
PERIODS = np.array([169, 169, 134, 134, 112, 112, 112, 112, 95])  # samples
_TIMES = np.arange(SAMPLES + PERIODS.max())
WAVES = np.where(_TIMES % PERIODS[:, None] < PERIODS[:, None] / 2, 1, -1).astype(np.float32)
GONE, LIVE, SPENT = 0, 1, 2  # what is spent, or has been hit, goes in the next step
GAME = np.dtype(
    [(name, np.int64) for name in ("steps", "ship", "velocity", "heading")]
    + [(name, np.int64, SHOT + 1) for name in ("x", "y", "state", "age")]
    + [("dice", np.float64, STEPS // FIRE_EVERY)]  # for the choice of who fires
)


class Hyperhots(Batch):
    """Many games."""

    def __init__(self, count: int) -> None:
        self.games = np.zeros(count, GAME)

    def begin(self, row: int, seed: int) -> None:
        """The ship stands anywhere, and the enemies head either way."""
        rng, game = np.random.default_rng(seed), np.zeros((), GAME)
        game["ship"], game["heading"] = rng.integers(10, 131), 2 * rng.integers(2) - 1
        game["x"][:ENEMIES], game["y"][:ENEMIES] = (32, 64, 96, 128), ENEMY_Y
        game["state"][:ENEMIES], game["dice"] = LIVE, rng.random(game["dice"].shape)
        self.games[row] = game

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        """Any reward ends the game. So does time, since that is a loss."""
        rewards = _step(self.games, rows, actions[:, 0].astype(np.int64))
        return Outcome(rewards, rewards != 0, np.zeros(len(rows), bool), rewards == WIN)

    def read(self, rows: np.ndarray, name: str) -> np.ndarray:
        """White things on black; or [sample, receiver], from -1 to 1."""
        if name == "image":
            pictures = np.zeros((len(rows), SIDE, SIDE, 3), np.uint8)
            _draw(self.games, rows, pictures)
            return pictures
        sounds = np.empty((len(rows), 4, SAMPLES), np.float32)
        _sound(self.games, rows, sounds)
        return sounds.swapaxes(1, 2)


@numba.njit(cache=True)
def _step(games: np.ndarray, rows: np.ndarray, choices: np.ndarray) -> np.ndarray:
    rewards = np.zeros(len(rows))
    for index, row in enumerate(rows):
        game = games[row]
        game.steps += 1
        for thing in range(SHOT + 1):
            game.age[thing] += 1
        _move_ship(game, choices[index])
        living = 0
        for enemy in range(ENEMIES):
            game.state[enemy] = game.state[enemy] == LIVE
            living += game.state[enemy]
        if living:
            _move_enemies(game)
        rewards[index] = _collide(game, living)
    return rewards


@numba.njit(cache=True)
def _move_ship(game: np.record, choice: int) -> None:
    if choice != SHOOT:  # which keeps the velocity
        game.velocity = (0, -SHIP_SPEED, SHIP_SPEED)[choice % 3]
    if choice >= SHOOT and game.state[SHOT] == GONE:
        _fire(game, SHOT, game.ship, SHIP_Y - 4)
    if (game.velocity < 0 and game.ship < 22) or (game.velocity > 0 and game.ship > 142):
        game.velocity = 0
    game.ship += game.velocity
    _fly(game, SHOT, -BULLET_SPEED)


@numba.njit(cache=True)
def _move_enemies(game: np.record) -> None:
    if game.steps % FIRE_EVERY == 0:
        able = [e for e in range(ENEMIES) if game.state[e] and not game.state[ENEMIES + e]]
        if able:
            enemy = able[int(game.dice[game.steps // FIRE_EVERY % len(game.dice)] * len(able))]
            _fire(game, ENEMIES + enemy, game.x[enemy], ENEMY_Y + 8)
    for enemy in range(ENEMIES):
        if game.state[enemy] and not 13 < game.x[enemy] < 147:
            game.heading = 1 if game.x[enemy] <= 13 else -1
    for enemy in range(ENEMIES):
        game.x[enemy] += game.heading
        _fly(game, ENEMIES + enemy, BULLET_SPEED)


@numba.njit(cache=True)
def _fire(game: np.record, bullet: int, x: int, y: int) -> None:
    game.x[bullet], game.y[bullet], game.state[bullet], game.age[bullet] = x, y, LIVE, 0


@numba.njit(cache=True)
def _fly(game: np.record, bullet: int, speed: int) -> None:
    if game.state[bullet] == LIVE:
        game.y[bullet] += speed
        game.state[bullet] = LIVE if 3 <= game.y[bullet] <= 213 else SPENT
    else:
        game.state[bullet] = GONE


@numba.njit(cache=True)
def _collide(game: np.record, living: int) -> float:
    if (
        game.steps >= STEPS
        or _touched(game, ENEMIES, game.ship, SHIP_Y, SHIP_REACH + BULLET_REACH) >= 0
    ):
        return LOSS
    if not living:
        return WIN
    if game.state[SHOT]:
        for first, reach in (ENEMIES, BULLET_REACH), (0, ENEMY_REACH):
            hit = _touched(game, first, game.x[SHOT], game.y[SHOT], reach + BULLET_REACH)
            if hit >= 0:
                game.state[hit] = game.state[SHOT] = SPENT
    return 0.0


@numba.njit(cache=True)
def _touched(game: np.record, first: int, x: int, y: int, reach: float) -> int:
    """The first of the four things from `first` on that is within reach of a place, or -1."""
    for thing in range(first, first + ENEMIES):
        if game.state[thing] and math.hypot(game.x[thing] - x, game.y[thing] - y) <= reach:
            return thing
    return -1


@numba.njit(cache=True)
def _draw(games: np.ndarray, rows: np.ndarray, pictures: np.ndarray) -> None:
    for index, row in enumerate(rows):
        game, picture = games[row], pictures[index]
        top, left = (SHIP_Y - 4 - TOP) // 2, (game.ship - 11) // 2
        picture[top : top + 4, max(left, 0) : left + 12] = 255
        for thing in range(SHOT + 1):
            if not game.state[thing]:
                continue
            x, y, radius = game.x[thing], game.y[thing] - TOP, 8 if thing < ENEMIES else 3
            for down in range(max((y - radius) // 2, 0), min((y + radius) // 2 + 1, SIDE)):
                for across in range(max((x - radius) // 2, 0), min((x + radius) // 2 + 1, SIDE)):
                    if (2 * across - x) ** 2 + (2 * down - y) ** 2 <= radius**2:
                        picture[down, across] = 255


@numba.njit(cache=True, fastmath=True)
def _sound(games: np.ndarray, rows: np.ndarray, sounds: np.ndarray) -> None:
    sound = np.zeros(SAMPLES, np.float32)
    for index, row in enumerate(rows):
        game = games[row]
        places = (0, 210), (160, 210), (game.ship - 12, SHIP_Y), (game.ship + 12, SHIP_Y)
        for receiver, (x, y) in enumerate(places):
            heard, loudest = sounds[index, receiver], np.float32(0)
            for thing in range(SHOT + 1):
                if game.state[thing]:
                    distance = math.hypot(game.x[thing] - x, game.y[thing] - y)
                    amplitude = np.float32(math.exp(-FADING * distance))
                    # A wave runs on from one receiver to the next.
                    start = (4 * game.age[thing] + receiver) * SAMPLES % PERIODS[thing]
                    wave, loudest = WAVES[thing, start:], loudest + amplitude
                    for sample in range(SAMPLES):
                        sound[sample] += amplitude * wave[sample]
            if loudest > 1:
                _fit(sound)
            for sample in range(SAMPLES):
                whole = np.trunc(sound[sample] * np.float32(FULL_SCALE))
                heard[sample], sound[sample] = whole * np.float32(1 / FULL_SCALE), 0


@numba.njit(cache=True)
def _fit(sound: np.ndarray) -> None:
    """Rescale it so that an extreme beyond 1 lands on 1, and any other stays."""
    low, high = sound.min(), sound.max()
    if high > low:
        scale = (min(high, 1) - max(low, -1)) / (high - low)
        for sample in range(SAMPLES):
            sound[sample] = min(max(low, -1) + scale * (sound[sample] - low), 1)


class Hyperhot(Game):
    """An episode ends with a win, a hit, or after 450 steps. Its score is the share of wins."""

    BATCH = Hyperhots
    SENSORS = {  # noqa: RUF012
        "image": (
            {"kind": "camera", "size": (SIDE, SIDE)},
            spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8),
        ),
        "sound": (
            {"kind": "microphone", "receivers": 4, "reading_rate": SAMPLE_RATE, "window": 0.02374},
            spaces.Box(-1, 1, (SAMPLES, 4)),
        ),
    }

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self.action_space = spaces.Discrete(len(CHOICES))

    @classmethod
    def check_actions(cls, rig: Rig) -> None:
        """One of six."""
        if rig.choices != CHOICES:
            raise InputError(
                f"Hyperhot's action is {{kind: discrete, choices: [{', '.join(CHOICES)}]}}. "
                "Say so in the rig."
            )
