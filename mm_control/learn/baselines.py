"""The policies that a bundle is compared with. Each learns from the same data in the same way."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mm_control.conditions import Condition
from mm_control.learn.imitation import Pupil
from mm_control.recipe import Recipe
from mm_perception.bundle import Bundle
from mm_perception.data.episodes import Episodes
from mm_perception.fusion import checked_options
from mm_perception.rig import Trust

BLIND_STEPS = 4000  # at most; it has no pictures to learn
UNPLUGGED = 0.5  # of the episodes in which `concat-dropout` learns from rewards
FUSIONS = {
    "concat": {"method": "concat", "dropout": False},
    "concat-dropout": {"method": "concat", "dropout": True},
}


def wanted(recipe: Recipe, tried: list[Condition]) -> Iterator[tuple[str, Recipe, list[Condition]]]:
    """Each baseline's name, its recipe, and those of the conditions to score it on."""
    rig, policy = recipe.rig, recipe.policy
    if rig.required:
        sensors = {name: rig.sensors[name] for name in rig.required}
        steps = recipe.steps if recipe.by_reward else min(recipe.steps, BLIND_STEPS)
        blind = {
            "rig": rig.model_copy(update={"sensors": sensors, "trust": Trust()}),
            "fusion": FUSIONS["concat"],
            "policy": policy.model_copy(update={"steps": steps, "sensors": None}),
        }
        yield "blind", recipe.model_copy(update=blind), [Condition("none", ())]
    shared = checked_options(recipe.fusion).model_dump(include={"latent", "encoder", "command"})
    headline = [c for c in tried if len(c.sensors) in (1, len(rig.optional))]
    for name in recipe.evidence.baselines:
        its = policy
        if name == "concat":
            its = policy.model_copy(update={"unplugged": 0.0, "dropout": (0.0, 0.0)})
        elif recipe.by_reward and not (policy.unplugged or policy.dropout[1]):
            its = policy.model_copy(update={"unplugged": UNPLUGGED})
        update = {"fusion": FUSIONS[name] | shared, "policy": its}
        yield name, recipe.model_copy(update=update), headline


def fitted(name: str, recipe: Recipe, episodes: Episodes, work: Path) -> Bundle:
    """Train and export one."""
    episodes = replace(episodes, readings={n: episodes.readings[n] for n in recipe.rig.sensors})
    pupil = Pupil(recipe, episodes, work / f"{name}.pt")
    pupil.learn(episodes, recipe.steps, f"Fitting the {name} baseline")
    return pupil.bundle(episodes)
