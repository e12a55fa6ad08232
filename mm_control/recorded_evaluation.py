"""Scoring a bundle on recordings: the error in the next second of motion, open-loop.

An error of 1 is about as large as the motion itself. Ticks that lie close together err alike, so
intervals are taken over stretches of two seconds.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from mm_control import workers
from mm_control.conditions import Condition, conditions
from mm_control.policy import Policy
from mm_perception.bundle import Bundle
from mm_perception.data import replay
from mm_perception.data.episodes import Episodes
from mm_perception.data.opening import open_recording
from mm_perception.errors import InputError
from mm_perception.evidence import KEPT_GAIN, Evidence, Score, Subset
from mm_perception.limits import Limits
from mm_perception.networks import Networks
from mm_perception.rig import Rig

STRETCH = 2.0  # seconds
FEWEST_STRETCHES = 5  # shorter ones are used if need be
LEAST_MOTION = 0.2  # of a value's deviation, for one that differs only between episodes
MOST_TICKS = 20_000
BATCH = 64


def horizon(rig: Rig) -> int:
    """The ticks of one second."""
    return round(rig.rate)


def replayable(rig: Rig) -> list[Condition]:
    """The sensor subsets, then all sensors under dropout."""
    return [condition for condition in conditions(rig) if not condition.perturbed]


def afresh(bundle: Bundle, data: Path | None) -> Evidence:
    """Scores on what `unseen` gives."""
    episodes, scale = unseen(bundle, data), np.array(bundle.evidence.scale)
    tried = replayable(bundle.rig)
    scores = {c.name: Score.of_values(errors(bundle, c, episodes, scale)) for c in tried}
    return Evidence(metric="error", episodes=int((episodes.ticks == 0).sum()), scores=scores)


def unseen(bundle: Bundle, data: Path | None) -> Episodes:
    """All of `data`, or, if that is what it was trained on, the held-out episodes."""
    if not bundle.evidence.scale:
        raise InputError("This bundle was trained in a simulated world. Score it with its own rig.")
    rig, trained_on = bundle.rig, Path(bundle.recipe["data"]["path"])
    data = (data or trained_on).resolve()
    recording = open_recording(data)
    with tempfile.TemporaryDirectory() as folder:
        with workers.progress("Reading episodes", recording.episodes) as advance:
            paths = replay.replay(recording, rig, Path(folder), advance=advance)
        if data == trained_on:
            return replay.split(paths, rig)[1]
        return Episodes.load(paths, list(rig.sensors))


def motion_scale(rig: Rig, episodes: Episodes) -> np.ndarray:
    """How far each value of the action typically goes in a second, from where its stop would be.

    A joint that hardly moves gets its group's scale, so that its noise does not count as motion.
    """
    limits, rows = Limits(rig), _rows(episodes, spread=True)
    motion = np.abs(episodes.chunks(rows, horizon(rig)) - _stops(rig, episodes, rows)).mean((0, 1))
    motion = np.maximum(motion, LEAST_MOTION * episodes.actions.std(0))
    for group in limits.slices.values():
        motion[group] = np.maximum(motion[group], motion[group].mean())
    return np.maximum(motion, np.maximum(1e-3 * (limits.high - limits.low), 1e-6))


def errors(
    bundle: Bundle, condition: Condition, episodes: Episodes, scale: np.ndarray
) -> np.ndarray:
    """The error in each stretch, with the condition's sensors."""
    rig, rows = bundle.rig, _rows(episodes)
    networks, policy = Networks(bundle), Policy(bundle, "cpu")
    rng, found = np.random.default_rng(0), []
    carry: np.ndarray | None = None
    for batch in np.array_split(rows, len(rows) // BATCH + 1):
        features = {
            name: networks.encode(name, episodes.readings[name][batch])
            for name in rig.required + condition.sensors
        }
        latents = []
        for at, row in enumerate(batch):
            here = {
                name: feature[at : at + 1]
                for name, feature in features.items()
                if episodes.present[name][row]
                and (name not in condition.sensors or rng.random() >= condition.dropout)
            }
            remembered = carry if episodes.ticks[row] else None
            latent, carry = networks.fuse(here, remembered, episodes.sent[row])
            latents.append(latent)
        found.append(_error(rig, policy.chunks(np.concatenate(latents)), episodes, batch, scale))
    return _stretches(rig, np.concatenate(found))


def errors_holding_still(rig: Rig, episodes: Episodes, scale: np.ndarray) -> np.ndarray:
    """The error in each stretch of a robot that is sent its stop."""
    rows = _rows(episodes)
    return _stretches(rig, _error(rig, _stops(rig, episodes, rows), episodes, rows, scale))


def deserving_trust(
    rig: Rig, found: Mapping[Subset, np.ndarray], floor: np.ndarray
) -> list[Subset]:
    """The subsets that keep 70% of the full set's gain over the floor, and gain beyond noise.

    A robot's own motion predicts its next second well and yet cannot do a task, so a subset that
    senses nothing else is never trusted.
    """
    gains = {subset: Score.of_values(floor - its) for subset, its in found.items()}
    return [
        subset
        for subset, gain in gains.items()
        if gain.low > 0
        and gain.mean >= KEPT_GAIN * gains[rig.optional].mean
        and not all(rig.sensors[name].SENSES_ITSELF for name in rig.required + subset)
    ]


def _rows(episodes: Episodes, *, spread: bool = False) -> np.ndarray:
    step = len(episodes) // MOST_TICKS + 1 if spread else 1
    return np.arange(0, len(episodes), step)[:MOST_TICKS]


def _stops(rig: Rig, episodes: Episodes, rows: np.ndarray) -> np.ndarray:
    return np.where(Limits(rig).is_velocity, 0, episodes.sent[rows])[:, None]


def _error(
    rig: Rig, chunks: np.ndarray, episodes: Episodes, rows: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    return (np.abs(chunks - episodes.chunks(rows, horizon(rig))) / scale).mean((1, 2))


def _stretches(rig: Rig, by_tick: np.ndarray) -> np.ndarray:
    count = min(max(round(len(by_tick) / (STRETCH * rig.rate)), FEWEST_STRETCHES), len(by_tick))
    return np.array([stretch.mean() for stretch in np.array_split(by_tick, count)])
