"""Training in a simulated world: by imitating its expert, or a person."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from mm_control import collection
from mm_control.learn import baselines, world_evidence
from mm_control.learn.imitation import Pupil
from mm_control.recipe import Recipe
from mm_control.recipe_sections import MAX_EPISODES
from mm_perception.bundle import Bundle
from mm_perception.data import stepped
from mm_perception.data.episodes import Episodes


def train(recipe: Recipe, work: Path) -> tuple[Bundle, Episodes]:
    """The bundle with its evidence, and the episodes that it learnt from."""
    rig, rounds, sensors = recipe.rig, recipe.data.rounds, list(recipe.rig.sensors)
    first = world_evidence.first_training_seed(recipe)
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
    fitted = partial(baselines.fitted, episodes=episodes, work=work)
    return replace(bundle, evidence=world_evidence.measure(recipe, bundle, work, fitted)), episodes
