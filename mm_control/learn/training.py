"""A recipe in, a bundle out: collect, fit, export, measure, write.

Each finished piece of work is a file in a folder beside the bundle, so the same command resumes.
"""

import fcntl
import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from mm_control import collection, evaluation, workers
from mm_control.learn.imitation import Pupil, fusion_options
from mm_control.recipe import MAX_EPISODES, Recipe
from mm_perception.bundle import Bundle, check_destination
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence, Score, deserving_trust
from mm_perception.files import replacing
from mm_perception.fusion.fit import best_device

# The episodes of `mm eval` and `mm run` have seeds below both of these.
FIRST_EVIDENCE_SEED = 10**10
FIRST_TRAINING_SEED = 10**15
SEEDS_A_RUN = 10**6
BLIND_STEPS = 4000  # at most; it has no pictures to learn
BASELINES = {
    "concat": {"method": "concat", "dropout": False},
    "concat-dropout": {"method": "concat", "dropout": True},
}

Scores = dict[str, Score]


def train(recipe: Recipe, out: Path) -> Bundle:
    """Make the recipe's bundle in the folder `out`, which is untouched until all is done."""
    fusion_options(recipe)
    check_destination(out)
    workers.world(recipe.rig)  # refuses a rig that its world cannot serve
    with _work_folder(recipe, out) as work:
        print(f"Training on the {best_device().type.upper()}.", file=sys.stderr)
        bundle, data = _learn(recipe, work)
        bundle = replace(bundle, evidence=_measure(recipe, bundle, data, work))
        bundle.save(out)
    return bundle


def _learn(recipe: Recipe, work: Path) -> tuple[Bundle, list[Path]]:
    rig, rounds, sensors = recipe.rig, recipe.data.rounds, list(recipe.rig.sensors)
    first = FIRST_TRAINING_SEED + recipe.seed * SEEDS_A_RUN
    data = collection.files(work, range(first, first + recipe.data.demonstrations))
    collection.collect(rig, data, None, "Collecting demonstrations")
    episodes = Episodes.load(list(data), sensors)
    pupil = Pupil(recipe, episodes, work / "model.pt")
    for done in range(rounds + 1):
        # The last stage, which has all the data, is twice as long as the others.
        until = recipe.policy.steps * (done + 1 + (done == rounds)) // (rounds + 2)
        if pupil.step < until:
            pupil.learn(episodes, until, f"Fitting, stage {done + 1} of {rounds + 1}")
        if done < rounds:
            start = first + (done + 1) * MAX_EPISODES
            more = collection.files(work, range(start, start + recipe.data.corrections))
            if not all(path.exists() for path in more):
                what = f"Collecting corrections, round {done + 1} of {rounds}"
                collection.collect(rig, more, pupil.bundle(episodes), what)
            data |= more
            del episodes
            episodes = Episodes.load(list(data), sensors)
    return pupil.bundle(episodes), list(data)


def _measure(recipe: Recipe, bundle: Bundle, data: Sequence[Path], work: Path) -> Evidence:
    rig, first = recipe.rig, FIRST_EVIDENCE_SEED + recipe.seed * MAX_EPISODES
    seeds, tried = range(first, first + recipe.evidence.episodes), evaluation.conditions(rig)

    def kept(name: str, measure: Callable[[], Scores]) -> Scores:
        path, adapter = work / f"scores-{name}.json", TypeAdapter(Scores)
        if not path.exists():
            scores = measure()
            with replacing(path) as file:
                file.write(adapter.dump_json(scores))
        return adapter.validate_json(path.read_bytes())

    def baseline(name: str, its: Recipe, conditions: Sequence[evaluation.Condition]) -> Scores:
        def measure() -> Scores:
            episodes = Episodes.load(data, list(its.rig.sensors))
            pupil = Pupil(its, episodes, work / f"{name}.pt")
            pupil.learn(episodes, its.policy.steps, f"Fitting the {name} baseline")
            what = f"Evaluating the {name} baseline"
            return evaluation.score(
                pupil.bundle(episodes), conditions, seeds, guard=False, what=what
            )

        return kept(name, measure)

    scores = kept("model", lambda: evaluation.score(bundle, tried, seeds, guard=False))
    baselines = {}
    if rig.required:
        baselines["blind"] = baseline("blind", _blind(recipe), [evaluation.Condition("none", ())])
    baselines["still"] = kept("still", lambda: {"none": evaluation.score_holding_still(rig, seeds)})
    floors = [floor["none"] for floor in baselines.values()]
    for name in recipe.evidence.baselines:
        fusion = BASELINES[name] | {"latent": fusion_options(recipe).latent}
        headline = [c for c in tried if len(c.sensors) in (1, len(rig.optional))]
        baselines[name] = baseline(name, recipe.model_copy(update={"fusion": fusion}), headline)
    by_subset = {c.sensors: scores[c.name] for c in tried if c.is_subset}
    trusted = deserving_trust(by_subset, floors)
    return Evidence(
        first_seed=first,
        episodes=len(seeds),
        scores=scores,
        baselines=baselines,
        trusted=tuple(trusted),
        untrusted=tuple(subset for subset in by_subset if subset not in trusted),
    )


def _blind(recipe: Recipe) -> Recipe:
    """The recipe of a policy that has the required sensors alone."""
    rig = recipe.rig
    sensors = {name: rig.sensors[name] for name in rig.required}
    steps = min(recipe.policy.steps, BLIND_STEPS)
    return recipe.model_copy(
        update={
            "rig": rig.model_copy(update={"sensors": sensors, "trust": type(rig.trust)()}),
            "fusion": BASELINES["concat"],
            "policy": recipe.policy.model_copy(update={"steps": steps, "batch": 256}),
        }
    )


@contextmanager
def _work_folder(recipe: Recipe, out: Path) -> Iterator[Path]:
    """A folder for this recipe and this process alone. It is removed once the block succeeds."""
    out = out.resolve()
    # Adding a baseline to an interrupted run keeps what that run has done.
    identity = recipe.model_dump_json(exclude={"evidence": {"baselines"}})
    work = out.with_name(f"{out.name}.work") / hashlib.sha256(identity.encode()).hexdigest()[:12]
    if work.exists():
        print(f"Resuming from {work}.", file=sys.stderr)
    try:
        work.mkdir(parents=True, exist_ok=True)
        lock = (work / "lock").open("w")
    except OSError as error:
        raise InputError(f"Cannot write {work}: {error.strerror}. Choose another --out.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"This recipe is already being trained into {out}.") from None
        yield work
        shutil.rmtree(work)
    with suppress(OSError):  # it may hold another recipe's work
        work.parent.rmdir()
