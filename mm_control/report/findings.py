"""What a report measures afresh, beyond a bundle's evidence."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from mm_control import array_evaluation, evaluation, recorded_evaluation, workers
from mm_control.agent import Agent
from mm_control.conditions import Condition
from mm_control.held_out import Split
from mm_perception import faults
from mm_perception.bundle import Bundle, decoder
from mm_perception.data.episodes import Episodes
from mm_perception.data.samples import Samples
from mm_perception.errors import InputError
from mm_perception.evidence import Score
from mm_perception.health import alarms
from mm_perception.networks import Networks
from mm_perception.runtime import Graph

RATES = (0.0, 0.25, 0.5, 0.75, 0.9)
SAMPLES, IMAGINED, TIMED, SPOILED_TICKS = 300, 4, 200, 60


@dataclass
class Findings:
    """A part that cannot be measured for this bundle is empty."""

    name: str
    bundle: Bundle
    episodes: int
    lacking: str = ""  # why the data could not be read
    dropout: dict[float, Score] = field(default_factory=dict)
    faults: dict[str, Score] = field(
        default_factory=dict
    )  # the score; on recordings, ticks flagged
    alignment: dict[str, float] = field(default_factory=dict)
    imagined: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # real, made
    latency: dict[str, np.ndarray] = field(default_factory=dict)  # seconds


def measure(name: str, bundle: Bundle, seeds: range, data: Path | None) -> Findings:
    """In its world, or on the data that training held out."""
    found, rig = Findings(name, bundle, len(seeds)), bundle.rig
    if rig.team:
        return _of_team(found)
    try:
        samples = (
            _in_world(found, seeds)
            if rig.world
            else (_on_recordings if rig.actions else _on_arrays)(found, data)
        )
    except InputError as error:
        if data or rig.world:
            raise
        found.lacking = str(error)
        return found
    _of_latents(found, samples)
    return found


def _of_team(found: Findings) -> Findings:
    from mm_control.team_play import LEVELS

    scores = found.bundle.evidence.scores
    found.dropout = {round(1 - p, 1): scores[name] for name, p in reversed(LEVELS.items())}
    world = workers.world(found.bundle.rig)
    world.plugged = found.bundle.rig.robots
    readings = world.reset(seed=0)[0]
    for name, robot in zip(world.plugged, found.bundle.each_robot(), strict=True):
        found.latency[f"A tick of {name}"] = _timed(
            partial(Agent(robot, provider="cpu").step, readings)
        )
    return found


def _in_world(found: Findings, seeds: range) -> Samples:
    bundle, rig = found.bundle, found.bundle.rig
    tried = [Condition(str(rate), rig.optional, dropout=rate) for rate in RATES]
    tried += [Condition(kind, rig.optional, fault=kind) for kind in faults.KINDS if rig.optional]
    scores = evaluation.score(bundle, tried, seeds, guard=True, what=f"Measuring {found.name}")
    found.dropout = {rate: scores.pop(str(rate)) for rate in RATES}
    found.faults = scores
    world, agent, seen, spent = workers.world(rig), Agent(bundle, provider="cpu"), [], []
    world.plugged, seed, over = tuple(rig.sensors), seeds.start, True
    for _ in range(SAMPLES):
        if over:
            (readings, _), seed = world.reset(seed=seed), seed + 1
            agent.reset()
        seen.append(readings)
        began = time.perf_counter()
        action = agent.step(readings).action
        spent.append(time.perf_counter() - began)
        readings, _, ended, truncated, _ = world.step(action)
        over = ended or truncated
    found.latency["A whole tick, with the health checks and the guard"] = np.array(spent)
    ready = {n: np.stack([s.preprocess(its[n]) for its in seen]) for n, s in rig.sensors.items()}
    return Samples(ready, dict.fromkeys(ready, np.ones(SAMPLES, bool)), np.full(SAMPLES, ""))


def _on_recordings(found: Findings, data: Path | None) -> Samples:
    bundle, rig = found.bundle, found.bundle.rig
    episodes, scale = recorded_evaluation.unseen(bundle, data), np.array(bundle.evidence.scale)
    for rate in RATES:
        condition = Condition("", rig.optional, dropout=rate)
        found.dropout[rate] = Score.of_values(
            recorded_evaluation.errors(bundle, condition, episodes, scale)
        )
    cameras = [name for name, sensor in rig.sensors.items() if sensor.kind == "camera"]
    for kind in ("freeze", "black", "noise", "cover", "shift") if cameras else ():
        found.faults[kind] = Score.of_successes(
            [x for n in cameras for x in _flagged(bundle, episodes, n, kind)]
        )
    rows = np.linspace(0, len(episodes) - 1, min(SAMPLES, len(episodes)), dtype=int)
    readings, present = (
        {n: x[rows] for n, x in of.items()} for of in (episodes.readings, episodes.present)
    )
    return Samples(readings, present, np.full(len(rows), ""))


def _flagged(bundle: Bundle, episodes: Episodes, camera: str, kind: str) -> list[bool]:
    sensor, count = bundle.rig.sensors[camera], min(SPOILED_TICKS, len(episodes))
    fault, pictures = faults.make(kind, sensor), episodes.readings[camera][:count]
    spoiled = [sensor.preprocess(fault(sensor.restore(its), 0)) for its in pictures]
    states = alarms.count(
        bundle, replace(episodes, readings=episodes.readings | {camera: np.stack(spoiled)}), count
    ).states
    flagged = sum(ticks for (name, _), ticks in states.items() if name == camera)
    return [tick < flagged for tick in range(count)]


def _on_arrays(found: Findings, data: Path | None) -> Samples:
    bundle, samples = found.bundle, Split.of(found.bundle, data).test
    senses, rng = array_evaluation.senses(bundle.rig), np.random.default_rng(0)
    labelled = samples.labels != ""
    for rate in RATES if bundle.evidence.classes and labelled.any() else ():
        kept = {n: here & (rng.random(len(here)) >= rate) for n, here in samples.present.items()}
        latents, _ = array_evaluation.Encoded(bundle, replace(samples, present=kept)).latents(
            senses
        )
        hits = array_evaluation.hits(bundle, latents[labelled], samples.labels[labelled])
        found.dropout[rate] = Score.of_successes(hits.tolist())
    return samples


def _of_latents(found: Findings, samples: Samples) -> None:
    bundle, rig = found.bundle, found.bundle.rig
    senses, encoded = array_evaluation.senses(rig), array_evaluation.Encoded(bundle, samples)
    size = bundle.recipe["fusion"]["latent"]  # what follows is the required sensors' own features
    whole, networks = encoded.latents(senses)[0][:, :size], Networks(bundle)
    for name in senses:
        rows, one = np.flatnonzero(samples.present[name]), samples.readings[name][:1]
        found.latency[f"Encoding {name}"] = _timed(partial(networks.encode, name, one))
        if name in rig.required or not rows.size:
            continue
        alone = encoded.latents((name, *rig.required))[0][rows, :size]
        apart = np.square(alone - whole[rows]).sum(1).mean()
        found.alignment[name] = float(1 - apart / max(whole.var(0).sum(), 1e-12))
        if decoder(name) in bundle.graphs and (others := [n for n in senses if n != name]):
            rows = rows[np.linspace(0, len(rows) - 1, IMAGINED, dtype=int)]
            made = Graph(bundle.graphs[decoder(name)])({"latent": encoded.latents(others)[0][rows]})
            found.imagined[name] = samples.readings[name][rows], made[0]
    features = {name: networks.encode(name, samples.readings[name][:1]) for name in senses}
    found.latency["Fusing"] = _timed(partial(networks.fuse, features))


def _timed(call: Callable[[], object]) -> np.ndarray:
    times = [time.perf_counter()]
    for _ in range(TIMED):
        call()
        times.append(time.perf_counter())
    return np.diff(times)
