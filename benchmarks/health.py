"""Measures the health checks: success with a spoiled camera, ticks to detect, and false alarms.

    .venv/bin/python benchmarks/health.py [--episodes 18] [--minutes 5] [--parts faults,alarms]
    .venv/bin/python benchmarks/health.py --bundle runs/arm --data recordings/

The second form gives the share of ticks with an alarm on the episodes that training held out.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from mm_control import workers
from mm_control.agent import Agent
from mm_control.tables import table
from mm_perception import faults
from mm_perception.bundle import Bundle
from mm_perception.data import replay
from mm_perception.data.opening import open_recording
from mm_perception.health import alarms
from mm_perception.limits import Limits

FIRST_SEED = 7_000_000  # no threshold was chosen on these episodes
LATEST_ONSET = 12  # ticks
REST_SECONDS = 10
UNPLUGGED, SWAPPED, NUDGED = "unplugged", "swapped", "shift by 4"
TARGETED = ("freeze", "black", "noise", "cover", "shift", NUDGED, SWAPPED)


def _jpeg(picture: np.ndarray) -> np.ndarray:
    data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 3])[1]
    return cv2.imdecode(data, cv2.IMREAD_COLOR)


def _zoomed(picture: np.ndarray) -> np.ndarray:
    height, width, _ = picture.shape
    return cv2.resize(
        picture[height // 6 : -height // 6, width // 6 : -width // 6], (width, height)
    )


def _torn(picture: np.ndarray) -> np.ndarray:
    half = len(picture) // 2
    return np.vstack([picture[:half], np.roll(picture[half:], picture.shape[1] // 4, 1)])


# No check was designed for, or tuned on, any of these.
UNTUNED: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mirrored": lambda picture: picture[:, ::-1].copy(),
    "red and blue swapped": lambda picture: picture[..., ::-1].copy(),
    "grey": lambda picture: picture[..., [1, 1, 1]],
    "fogged": lambda picture: cv2.convertScaleAbs(picture, alpha=0.3, beta=150),
    "striped": lambda picture: picture * (np.arange(len(picture)) % 8 > 1)[:, None, None],
    "JPEG at quality 3": _jpeg,
    "zoomed": _zoomed,
    "torn": _torn,
}


@dataclass(frozen=True)
class Trial:
    """One camera's fault, beside all the other cameras or beside one of them."""

    kind: str
    camera: str
    alone_with_one: bool
    checks: bool = True


Outcome = tuple[bool, int | None]  # success, and the ticks from the fault to its alarm


def spoiler(kind: str, bundle: Bundle, camera: str, other: str, seed: int) -> Callable:
    """(readings, time) -> the camera's spoiled reading."""
    if kind in faults.KINDS:
        fault = faults.make(kind, bundle.rig.sensors[camera], seed)
        return lambda readings, now: fault(readings[camera], now)
    if kind == NUDGED:
        step, axis = (4, -4)[seed // 2 % 2], seed // 4 % 2
        return lambda readings, _: np.roll(readings[camera], step, axis)
    if kind in UNTUNED:
        return lambda readings, _: UNTUNED[kind](readings[camera])
    return lambda readings, _: readings[other] if kind == SWAPPED else None


def play(bundle: Bundle, trial: Trial, seeds: range) -> list[Outcome]:
    """Each fault begins at a random one of the first ticks, and lasts."""
    rig, outcomes = bundle.rig, []
    agent, world = Agent(bundle, provider="cpu", checks=trial.checks), workers.world(rig)
    others = [name for name in cameras_of(bundle) if name != trial.camera]
    for seed in seeds:
        other = others[seed % len(others)]
        world.plugged = [
            *rig.required,
            trial.camera,
            *([other] if trial.alone_with_one else others),
        ]
        spoil = spoiler(trial.kind, bundle, trial.camera, other, seed)
        tick, found = -int(np.random.default_rng([seed, 2]).integers(LATEST_ONSET + 1)), None
        agent.reset()
        readings, info = world.reset(seed=seed)
        ended = truncated = False
        while not (ended or truncated):
            if tick >= 0:
                readings = readings | {trial.camera: spoil(readings, tick / rig.rate)}
            step = agent.step(readings)
            if tick >= 0 and found is None and step.health[trial.camera] in alarms.ALARMS:
                found = tick
            readings, _, ended, truncated, info = world.step(step.action)
            tick += 1
        outcomes.append((info["success"], found))
    return outcomes


def cameras_of(bundle: Bundle) -> list[str]:
    """The rig's cameras."""
    return [name for name, sensor in bundle.rig.sensors.items() if sensor.kind == "camera"]


def fault_table(bundle: Bundle, kinds: tuple[str, ...], seeds: range, fewer: range) -> str:
    """Successes for each camera, with all and with two present. `fewer` run without the checks."""
    places = [(camera, two) for two in (False, True) for camera in cameras_of(bundle)]
    trials = [Trial(kind, *place) for kind in (UNPLUGGED, *kinds) for place in places]
    trials += [Trial(kind, *place, checks=False) for kind in kinds for place in places]
    jobs = [partial(play, bundle, trial, seeds if trial.checks else fewer) for trial in trials]
    results = dict(zip(trials, workers.spread("Spoiling cameras", jobs), strict=True))

    def success(outcomes: list[Outcome]) -> str:
        return f"{statistics.mean(won for won, _ in outcomes):.0%}" if outcomes else "-"

    heads = [f"{camera} of {2 if two else len(places) // 2}" for camera, two in places]
    rows = [("fault", *heads, "mean", "checks off", "flagged", "ticks: median", "most")]
    for kind in (UNPLUGGED, *kinds):
        cells = [results[Trial(kind, *place)] for place in places]
        off = [x for place in places for x in results.get(Trial(kind, *place, checks=False), [])]
        every = [outcome for cell in cells for outcome in cell]
        ticks = [found for _, found in every if found is not None]
        speed = (f"{statistics.median(ticks):g}", str(max(ticks))) if ticks else ("-", "-")
        flagged = f"{len(ticks)}/{len(every)}" if kind != UNPLUGGED else "-"
        rows.append((kind, *map(success, (*cells, every, off)), flagged, *speed))
    return f"{len(seeds)} episodes a cell, and {len(fewer)} with the checks off\n{table(rows)}"


def watch(bundle: Bundle, condition: str, first_seed: int, ticks: int) -> list[int]:
    """Healthy running for so many ticks: [ticks, alarms, ticks with one, episodes, successes]."""
    rig, tally = bundle.rig, np.zeros(5, int)
    agent, world, limits = Agent(bundle, provider="cpu"), workers.world(rig), Limits(rig)
    world.plugged = tuple(rig.sensors)
    while tally[0] < ticks:
        seed = first_seed + int(tally[3])
        rng = np.random.default_rng([seed, 2])
        changed = condition == "changed light"
        perturb = faults.perturbation(cameras_of(bundle) if changed and seed % 2 else (), rng)
        rests_from = rng.integers(1, 2 * LATEST_ONSET) if condition == "at rest" else np.inf
        phase, sent, flagged, tick = rng.uniform(0, 2 * np.pi), limits.rest, set[str](), 0
        agent.reset()
        readings, info = world.reset(seed=seed)
        ended = truncated = False
        while not (ended or truncated) or tick < REST_SECONDS * rig.rate * (condition == "at rest"):
            seen = perturb(readings)
            if changed and not seed % 2:  # 30% up and down, and a colour cast
                light = (1 + 0.3 * np.sin(phase + tick / 10)) * (
                    1 + 0.05 * np.sin(phase * np.r_[1:4])
                )
                for name in cameras_of(bundle):
                    seen[name] = (seen[name] * light).clip(0, 255).astype(np.uint8)
            step = agent.step(seen, sent=sent)
            before, flagged = flagged, {n for n, s in step.health.items() if s in alarms.ALARMS}
            tally[:3] += 1, len(flagged - before), bool(flagged)
            sent = limits.stop(sent) if tick >= rests_from else step.action
            if not (ended or truncated):
                readings, _, ended, truncated, info = world.step(sent)
            tick += 1
        tally[3:] += 1, info["success"]
    return tally.tolist()


def alarm_table(bundle: Bundle, first_seed: int, minutes: float) -> str:
    """False alarms. At rest the robot is stopped somewhere along its way.

    In changed light, half of the episodes are `perturbed`; in the rest the light swings.
    """
    conditions = "running", "at rest", "changed light"
    ticks = round(minutes * 60 * bundle.rig.rate)
    jobs = [partial(watch, bundle, condition, first_seed, ticks) for condition in conditions]
    rows = [("healthy", "minutes", "alarms", "ticks with one", "successes")]
    for condition, found in zip(conditions, workers.spread("Watching", jobs), strict=True):
        count, raised, alarmed, episodes, successes = found
        won = "-" if condition == "at rest" else f"{successes}/{episodes}"
        rows.append(
            (condition, f"{count / bundle.rig.rate / 60:.1f}", str(raised), str(alarmed), won)
        )
    return table(rows)


def cost(bundle: Bundle, seed: int) -> str:
    """The CPU time of `Agent.step`, on one episode's readings."""
    agent, world = Agent(bundle, provider="cpu"), workers.world(bundle.rig)
    world.plugged = tuple(bundle.rig.sensors)
    episode, ended, truncated = [world.reset(seed=seed)[0]], False, False
    while not (ended or truncated):
        readings, _, ended, truncated, _ = world.step(agent.step(episode[-1]).action)
        episode.append(readings)
    times = []
    for checks in True, False:
        agent, began = Agent(bundle, provider="cpu", checks=checks), time.process_time()
        for readings in episode * 20:
            if readings is episode[0]:
                agent.reset()
            agent.step(readings)
        times.append((time.process_time() - began) / (20 * len(episode)) * 1e3)
    return "A tick takes {:.2f} ms with the checks, and {:.2f} ms without.".format(*times)


def held_out(bundle: Bundle, data: Path) -> str:
    """Alarms on the episodes of `data` that training held out."""
    with tempfile.TemporaryDirectory() as folder:
        paths = replay.replay(open_recording(data), bundle.rig, Path(folder))
        _, episodes = replay.split(paths, bundle.rig)
    return f"Alarms on held-out episodes: {alarms.count(bundle, episodes)}"


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bundle", default="metaworld")
    parser.add_argument("--data", type=Path, help="the recordings that the bundle was trained on")
    parser.add_argument("--episodes", type=int, default=18, help="for each fault and camera")
    parser.add_argument("--minutes", type=float, default=5, help="for each healthy condition")
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--parts", default="faults,untuned,alarms,cost")
    given = parser.parse_args()
    bundle, seeds = Bundle.load(given.bundle), range(given.seed, given.seed + given.episodes)
    if given.data:
        print(held_out(bundle, given.data))
        return
    third, sixth, twelfth = (seeds[: max(len(seeds) // share, 1)] for share in (3, 6, 12))
    parts = {
        "faults": lambda: fault_table(bundle, TARGETED, seeds, sixth),
        "untuned": lambda: fault_table(bundle, tuple(UNTUNED), third, twelfth),
        "alarms": lambda: alarm_table(bundle, given.seed, given.minutes),
        "cost": lambda: cost(bundle, given.seed),
    }
    for part in given.parts.split(","):
        print(parts[part](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
