"""The evidence of a bundle that was trained in a world: closed-loop, beside its baselines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import mm_sim
from mm_control import evaluation
from mm_control.arena import FIRST_TRAINING_SEED
from mm_control.conditions import Condition, conditions
from mm_control.learn import baselines
from mm_control.learn.work import kept
from mm_control.recipe import Recipe
from mm_control.recipe_sections import MAX_EPISODES
from mm_perception.bundle import Bundle
from mm_perception.evidence import Evidence, Score, deserving_trust

FIRST_EVIDENCE_SEED = 10**10  # above those of `mm eval` and `mm run`, and below training's
SEEDS_A_RUN = 10**6

Scores = dict[str, Score]


def first_training_seed(recipe: Recipe) -> int:
    """Where the seeds of the episodes that a run collects begin."""
    return FIRST_TRAINING_SEED + recipe.seed * SEEDS_A_RUN


def seeds(recipe: Recipe) -> range:
    """Those of the evidence's episodes."""
    first = FIRST_EVIDENCE_SEED + recipe.seed * MAX_EPISODES
    return range(first, first + recipe.evidence.episodes)


def measure(
    recipe: Recipe, bundle: Bundle, work: Path, fitted: Callable[[str, Recipe], Bundle]
) -> Evidence:
    """`fitted` trains the baseline of a name and a recipe, as the bundle was trained."""
    rig, fresh, tried = recipe.rig, seeds(recipe), conditions(recipe.rig)
    score = partial(evaluation.score, seeds=fresh, guard=False)

    def baseline(name: str, its: Recipe, chosen: list[Condition]) -> Scores:
        return score(fitted(name, its), chosen, what=f"Evaluating the {name} baseline")

    measures: dict[str, Callable[[], Scores]] = {
        "model": partial(score, bundle, tried),
        "still": lambda: {"none": evaluation.score_holding_still(rig, fresh)},
    }
    measures |= {its[0]: partial(baseline, *its) for its in baselines.wanted(recipe, tried)}
    others = {n: kept(work / f"scores-{n}.json", Scores, make) for n, make in measures.items()}
    scores = others.pop("model")
    by_subset = {c.sensors: scores[c.name] for c in tried if c.is_subset}
    floors = [others[name]["none"] for name in ("blind", "still") if name in others]
    trusted = deserving_trust(by_subset, floors)
    return Evidence(
        metric=mm_sim.kind(rig).METRIC,
        first_seed=fresh.start,
        episodes=len(fresh),
        scores=scores,
        baselines=others,
        trusted=tuple(trusted),
        untrusted=tuple(subset for subset in by_subset if subset not in trusted),
    )
