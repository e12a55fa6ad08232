"""Training in a simulated world: from its expert, with closed-loop evidence."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from mm_control import collection, evaluation
from mm_control.learn import baselines
from mm_control.learn.imitation import Pupil
from mm_control.learn.work import kept
from mm_control.recipe import MAX_EPISODES, Recipe
from mm_perception.bundle import Bundle
from mm_perception.data import stepped
from mm_perception.data.episodes import Episodes
from mm_perception.evidence import Evidence, Score, deserving_trust

# The episodes of `mm eval` and `mm run` have seeds below both of these.
FIRST_EVIDENCE_SEED = 10**10
FIRST_TRAINING_SEED = 10**15
SEEDS_A_RUN = 10**6

Scores = dict[str, Score]


def train(recipe: Recipe, work: Path) -> tuple[Bundle, Episodes]:
    """The bundle with its evidence, and the episodes that it learnt from."""
    rig, rounds, sensors = recipe.rig, recipe.data.rounds, list(recipe.rig.sensors)
    first = FIRST_TRAINING_SEED + recipe.seed * SEEDS_A_RUN
    if recipe.data.path:  # a person's demonstrations, with no expert to correct the policy
        data, rounds = dict.fromkeys(stepped.replay(recipe.data.path, rig, work), range(0)), 0
    else:
        data = collection.files(work, range(first, first + recipe.data.demonstrations))
        collection.collect(rig, data, None, "Collecting demonstrations")
    episodes = Episodes.load(list(data), sensors)
    pupil = Pupil(recipe, episodes, work / "model.pt")
    for done in range(rounds + 1):
        # The last stage, which has all the data, is twice as long as the others.
        until = recipe.steps * (done + 1 + (done == rounds)) // (rounds + 2)
        if pupil.step < until:
            pupil.learn(episodes, until, f"Fitting, stage {done + 1} of {rounds + 1}")
        if done < rounds:
            start = first + (done + 1) * MAX_EPISODES
            more = collection.files(work, range(start, start + recipe.data.corrections))
            if not all(path.exists() for path in more):
                what = f"Collecting corrections, round {done + 1} of {rounds}"
                collection.collect(rig, more, pupil.bundle(episodes), what)
            data |= more
            episodes = Episodes.load(list(data), sensors)
    bundle = pupil.bundle(episodes)
    return replace(bundle, evidence=_measure(recipe, bundle, episodes, work)), episodes


def _measure(recipe: Recipe, bundle: Bundle, episodes: Episodes, work: Path) -> Evidence:
    rig, first = recipe.rig, FIRST_EVIDENCE_SEED + recipe.seed * MAX_EPISODES
    seeds, tried = range(first, first + recipe.evidence.episodes), evaluation.conditions(rig)
    score = partial(evaluation.score, seeds=seeds, guard=False)

    def baseline(name: str, its: Recipe, conditions: list[evaluation.Condition]) -> Scores:
        fitted = baselines.fitted(name, its, episodes, work)
        return score(fitted, conditions, what=f"Evaluating the {name} baseline")

    measures: dict[str, Callable[[], Scores]] = {
        "model": partial(score, bundle, tried),
        "still": lambda: {"none": evaluation.score_holding_still(rig, seeds)},
    }
    measures |= {its[0]: partial(baseline, *its) for its in baselines.wanted(recipe, tried)}
    others = {n: kept(work / f"scores-{n}.json", Scores, make) for n, make in measures.items()}
    scores = others.pop("model")
    by_subset = {c.sensors: scores[c.name] for c in tried if c.is_subset}
    floors = [others[name]["none"] for name in ("blind", "still") if name in others]
    trusted = deserving_trust(by_subset, floors)
    return Evidence(
        first_seed=first,
        episodes=len(seeds),
        scores=scores,
        baselines=others,
        trusted=tuple(trusted),
        untrusted=tuple(subset for subset in by_subset if subset not in trusted),
    )
