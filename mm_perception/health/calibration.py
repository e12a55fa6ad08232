"""Thresholds from healthy episodes. It needs no torch.

Whatever is fitted is tested on episodes that it was not fitted to, and limits are set beyond what
those showed. Long sets are sampled.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from mm_perception import faults
from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.health import agreement, motion, pictures, signals, stillness
from mm_perception.health.motion import Motion
from mm_perception.health.thresholds import Agreement, Packed, Range, Stillness, Thresholds
from mm_perception.kinds.images import ImageSensor
from mm_perception.networks import Networks
from mm_perception.rig import Rig

FEWEST_TICKS = 20  # on which a sensor has a reading, or it gets no thresholds
PIECE = 600  # ticks
FOLLOWED, PICTURES, COMPARED = 12_000, 2000, 4000  # ticks, at most, for each kind of check
FOLDS = 4
NOISE_FREE = 0.05  # a share of values that never change, which no sensor with noise has
NOISE_WINDOW = 60  # ticks
REST = 0.5  # seconds


def calibrate(bundle: Bundle, episodes: Episodes) -> Bundle:
    """The bundle with thresholds under which these episodes, and ones like them, are healthy."""
    rig = bundle.rig
    names = [name for name in rig.sensors if episodes.present[name].sum() >= FEWEST_TICKS]
    if not names:
        raise InputError(
            f"No sensor has {FEWEST_TICKS} readings to calibrate its health on. Record for longer."
        )
    pieces, folds = _pieces(episodes), _folds(episodes)
    states = [_states(rig, episodes, piece) for piece in pieces]
    sent = np.nan_to_num(episodes.sent)
    seen = motion.calibrate(rig, np.concatenate(states), sent)
    repeats, stills, looks, others = {}, {}, {}, {}
    for name in names:
        readings, present = episodes.readings[name], episodes.present[name]
        repeats[name] = _stillness(rig, name, episodes, pieces, states, seen, exact=True)
        if isinstance(rig.sensors[name], ImageSensor):
            stills[name] = _stillness(rig, name, episodes, pieces, states, seen, exact=False)
            rows = _sample(present, PICTURES)
            glances = [pictures.Glance.of(readings[row]) for row in rows]
            looks[name] = pictures.calibrate(glances, folds[rows])
        else:
            stretches = [readings[piece[present[piece]]] for piece in pieces]
            stretches = [stretch for stretch in stretches if len(stretch)] or [readings[present]]
            others[name] = signals.calibrate(rig, name, stretches)
    thresholds = Thresholds(
        ticks=len(episodes),
        range=seen,
        repeats=repeats,
        stills=stills,
        pictures=looks,
        signals=others,
        agreement=_agreement(bundle, episodes, [n for n in looks if n in rig.optional], folds),
    )
    if bundle.health and not episodes.actions.any():
        thresholds = _with_commands_of(bundle.health, thresholds, rig)
    return replace(bundle, health=thresholds)


def _with_commands_of(old: Thresholds, new: Thresholds, rig: Rig) -> Thresholds:
    """Episodes that were read without their commands tell nothing of how sensors follow them."""
    first = Motion(rig).commands.start

    def merged(before: Mapping[str, Stillness], now: dict[str, Stillness]) -> dict[str, Stillness]:
        for name in now.keys() & before.keys():
            travel = np.r_[now[name].travel.unpack()[:first], before[name].travel.unpack()[first:]]
            now[name] = now[name].model_copy(update={"travel": Packed.of(travel)})
        return now

    update = {
        "range": new.range.model_copy(update={"stride": old.range.stride}),
        "repeats": merged(old.repeats, new.repeats),
        "stills": merged(old.stills, new.stills),
    }
    return new.model_copy(update=update)


def _sample(usable: np.ndarray, count: int) -> np.ndarray:
    rows = np.flatnonzero(usable)
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def _pieces(episodes: Episodes) -> list[np.ndarray]:
    """The rows of stretches that each lie in one episode, from all over the set."""
    pieces = np.split(np.arange(len(episodes)), np.flatnonzero(episodes.ticks[1:] % PIECE == 0) + 1)
    count = math.ceil(len(pieces) * min(FOLLOWED / len(episodes), 1))
    return [pieces[index] for index in np.linspace(0, len(pieces) - 1, count).round().astype(int)]


def _folds(episodes: Episodes) -> np.ndarray:
    """Each row's fold: by episode, or by time if there are few."""
    numbers = np.cumsum(episodes.ticks == 0)
    if numbers[-1] < FOLDS:
        return np.arange(len(episodes)) * FOLDS // len(episodes)
    return numbers % FOLDS


def _states(rig: Rig, episodes: Episodes, rows: np.ndarray) -> np.ndarray:
    """The robot's motion over these rows, [ticks, channels]."""
    tracked, states = Motion(rig), []
    for row in rows:
        for name in tracked.slices:
            tracked.read(
                name, episodes.readings[name][row] if episodes.present[name][row] else None
            )
        if episodes.ticks[row]:  # before an episode's first tick nothing was sent
            tracked.tick(episodes.sent[row])
        states.append(tracked.state.copy())
    return np.array(states)


def _stillness(
    rig: Rig,
    name: str,
    episodes: Episodes,
    pieces: list[np.ndarray],
    states: list[np.ndarray],
    seen: Range,
    *,
    exact: bool,
) -> Stillness:
    readings, present = episodes.readings[name], episodes.present[name]

    def ticks(rows: np.ndarray, its: np.ndarray) -> Iterator[stillness.Tick]:
        for row, state in zip(rows, its, strict=True):
            if present[row]:
                ready = readings[row]
                shown = (ready, 0.0) if exact else pictures.Glance.of(ready).still()
                yield *shown, state, row / rig.rate

    runs = stillness.follow(Motion(rig), map(ticks, pieces, states))
    noisy = exact and _has_noise(rig, name, episodes, pieces, states, ages=runs[0])
    sent = np.nan_to_num(episodes.sent)
    return stillness.calibrate(rig, name, seen, sent, runs, exact=exact, noisy=noisy)


def _has_noise(
    rig: Rig,
    name: str,
    episodes: Episodes,
    pieces: list[np.ndarray],
    states: list[np.ndarray],
    ages: np.ndarray,
) -> bool:
    """Whether its readings differ even when nothing moves, unlike a simulator's."""
    sensor, readings, present = rig.sensors[name], episodes.readings[name], episodes.present[name]
    if rig.choices:  # no choice promises motion, but a game may move by itself
        return bool(np.quantile(ages, 0.99) < rig.max_age(name))
    if rig.world or sensor.kind in ("joints", "pose", "vector"):
        return False
    if _rests(rig, states) and np.quantile(ages, 0.99) < rig.max_age(name):
        return True
    if sensor.kind in ("scan", "imu"):
        return False  # in motion, every value of a simulated one changes too
    shares = []
    for piece in pieces[:: math.ceil(len(pieces) / 20)]:
        window = readings[piece[present[piece]][:NOISE_WINDOW]]
        if len(window):
            constant = (window == window[0]).all(0)
            if isinstance(sensor, ImageSensor):  # white, black and holes have no noise
                constant = (constant & (window[0] > 5) & (window[0] < 250)).all(-1)
            shares.append(constant.mean())
    return bool(shares and np.median(shares) < NOISE_FREE)


def _rests(rig: Rig, states: list[np.ndarray]) -> bool:
    """Whether the robot stood still for a fair part of the time."""
    length, joined = max(round(REST * rig.rate), 2), np.concatenate(states)
    moves = np.concatenate([np.abs(its[length:] - its[:-length]) for its in states])
    channels = slice(Motion(rig).measured.stop or None)  # or else the commands
    spans = (np.fmax.reduce(joined) - np.fmin.reduce(joined))[channels]
    still = (moves[:, channels] <= 1e-3 * spans).all(1)
    return bool(spans.any() and still.sum() > 0.02 * len(joined))


def _agreement(
    bundle: Bundle, episodes: Episodes, cameras: list[str], folds: np.ndarray
) -> Agreement | None:
    rig, posed = bundle.rig, Motion(bundle.rig).positions
    needed = [*cameras, *rig.required, *posed]
    if len(cameras) < 2:
        return None
    rows = _sample(np.all([episodes.present[name] for name in needed], axis=0), COMPARED)
    if len(rows) < FOLDS * FEWEST_TICKS or len(set(folds[rows])) < 2:
        return None
    networks, rng = Networks(bundle), np.random.default_rng(0)
    colour = [name for name in cameras if rig.sensors[name].kind == "camera"]
    found: dict[str, list[np.ndarray]] = {name: [] for name in (*cameras, *rig.required)}
    for count, row in enumerate(rows):
        ready = {name: episodes.readings[name][row] for name in found}
        if count % 2:  # the policy is trained to stand this, so it must be no fault
            ready = faults.perturbation(colour, rng)(ready)
        for name, its in found.items():
            its.append(networks.encode(name, ready[name][None]))
    features = {name: np.concatenate(its) for name, its in found.items()}
    if any(features[name].shape[1] > agreement.MAX_FEATURES for name in cameras):
        return None
    positions = [np.zeros((len(rows), 0)), *(episodes.readings[name][rows] for name in posed)]
    return agreement.calibrate(
        np.hstack(positions),
        {name: features[name].astype(float) for name in cameras},
        agreement.latents_alone(networks, cameras, rig.required, features),
        folds[rows],
    )
