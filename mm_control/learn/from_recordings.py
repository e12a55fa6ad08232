"""Training from demonstrations, with no expert to ask and evidence from held-out episodes."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from mm_control import recorded_evaluation, workers
from mm_control.learn import baselines
from mm_control.learn.imitation import Pupil
from mm_control.learn.work import kept
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle
from mm_perception.data import replay
from mm_perception.data.episodes import Episodes
from mm_perception.data.opening import open_recording
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence, Score
from mm_perception.limits import Limits
from mm_perception.poses import Poses
from mm_perception.rig import Rig

FEWEST_SECONDS = 4.0
CLIPPED = 0.02  # the share of demonstrated values outside the limits that draws a warning


def train(recipe: Recipe, work: Path) -> tuple[Bundle, Episodes]:
    """The bundle with its evidence, and the episodes that it learnt from."""
    recording = open_recording(Path(str(recipe.data.path)))
    rig = replay.settle(recording, recipe.rig)
    if rig.without_secrets() != rig:
        rig = rig.without_secrets()
        print("The bundle gets no stream's password, so run it with rig:=FILE.", file=sys.stderr)
    recipe = recipe.model_copy(update={"rig": rig})

    def read() -> list[str]:
        with workers.progress("Reading episodes", recording.episodes) as advance:
            return [path.name for path in replay.replay(recording, rig, work, advance=advance)]

    paths = [work / name for name in kept(work / "replayed.json", list[str], read)]
    episodes, held_out = replay.split(paths, rig)
    for problem in recording.problems + _clipped(rig, episodes):
        print(f"Warning: {problem}", file=sys.stderr)
    if len(episodes) < FEWEST_SECONDS * rig.rate or not len(held_out):
        raise InputError(
            f"{recipe.data.path} has {len(episodes) / rig.rate:.1f} s to learn from. Record "
            f"{FEWEST_SECONDS:g} s at the very least, and better a few dozen demonstrations."
        )
    for name, present in episodes.present.items():
        if not present.any():
            raise InputError(f"{name} is in none of the training episodes. Remove it from the rig.")
    pupil = Pupil(recipe, episodes, work / "model.pt")
    pupil.learn(episodes, recipe.steps, "Fitting")
    bundle = pupil.bundle(episodes)
    evidence = _measure(recipe, bundle, episodes, held_out, work)
    return replace(bundle, evidence=evidence, poses=_poses(rig, episodes)), episodes


def _measure(
    recipe: Recipe, bundle: Bundle, episodes: Episodes, held_out: Episodes, work: Path
) -> Evidence:
    rig, tried = recipe.rig, recorded_evaluation.replayable(recipe.rig)
    scale = recorded_evaluation.motion_scale(rig, episodes)
    ours = {c.name: recorded_evaluation.errors(bundle, c, held_out, scale) for c in tried}
    others = {"still": {"none": recorded_evaluation.errors_holding_still(rig, held_out, scale)}}
    for name, its, conditions in baselines.wanted(recipe, tried):
        fitted = baselines.fitted(name, its, episodes, work)
        others[name] = {
            c.name: recorded_evaluation.errors(fitted, c, held_out, scale) for c in conditions
        }
    by_subset = {c.sensors: ours[c.name] for c in tried if c.is_subset}
    floor = others.get("blind", others["still"])["none"]
    trusted = recorded_evaluation.deserving_trust(rig, by_subset, floor)
    return Evidence(
        metric="error",
        episodes=int((held_out.ticks == 0).sum()),
        scale=tuple(scale.tolist()),
        scores={name: Score.of_values(found) for name, found in ours.items()},
        baselines={
            baseline: {name: Score.of_values(found) for name, found in its.items()}
            for baseline, its in others.items()
        },
        trusted=tuple(trusted),
        untrusted=tuple(subset for subset in by_subset if subset not in trusted),
    )


def _poses(rig: Rig, episodes: Episodes) -> Poses | None:
    limits = Limits(rig)
    sources = [
        s for s, driven in zip(rig.measured_by(), limits.is_position, strict=True) if s and driven
    ]
    if not sources:
        return None
    known = np.all([episodes.present[sensor] for sensor, _ in sources], axis=0)
    positions = np.stack([episodes.readings[sensor][known, place] for sensor, place in sources], 1)
    return Poses.covering(positions, (limits.high - limits.low)[limits.is_position])


def _clipped(rig: Rig, episodes: Episodes) -> list[str]:
    limits = Limits(rig)
    slack = 0.01 * (limits.high - limits.low)
    outside = (episodes.actions < limits.low - slack) | (episodes.actions > limits.high + slack)
    return [
        f"{share:.0%} of the demonstrated values of {name} are outside its limits, where the guard "
        "will not follow. Widen `low` and `high` if that is safe."
        for name, share in zip(limits.names, outside.mean(0), strict=True)
        if share > CLIPPED
    ]
