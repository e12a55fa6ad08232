"""Simulated worlds: Gymnasium environments with named sensors, and PettingZoo ones for teams."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mm_perception import documents, shipped
from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig
from mm_perception.rig import World as Settings

if TYPE_CHECKING:
    from mm_sim.batch import Batch
    from mm_sim.team import TeamWorld
    from mm_sim.world import World

WORLDS = {  # name: module and class, imported only when asked for
    "metaworld": ("mm_sim.metaworld", "Metaworld"),
    "pendulum": ("mm_sim.pendulum", "Pendulum"),
    "hyperhot": ("mm_sim.hyperhot", "Hyperhot"),
    "gymnasium": ("mm_sim.views", "Views"),
    "spread-xy": ("mm_sim.particles", "ParticleWorld"),
    "spread-blindfold": ("mm_sim.particles", "ParticleWorld"),
    "hear-see": ("mm_sim.particles", "ParticleWorld"),
    "speaker-listener": ("mm_sim.particles", "ParticleWorld"),
    "pettingzoo": ("mm_sim.zoo", "Zoo"),
}


def make(rig: Rig | str | Path) -> Any:
    """The environment of a rig, which may be given by its file or its shipped name.

    It is a `World`, or, for a team or one of its robots, a `Team`.
    """
    if not (rig := _loaded(rig)).team:
        return make_world(rig)
    from mm_sim.team import Team

    return Team(team_kind(rig)(rig))


def make_world(rig: Rig) -> "World":
    """A rig's world. A team's takes all its robots' choices as one action."""
    return kind(rig)(rig)


def make_batch(rig: Rig | str | Path, count: int) -> "Batch":
    """So many of them, which step together."""
    rig = _loaded(rig)
    return kind(rig).batch(rig, count)


def kind(rig: Rig) -> "type[World]":
    """The class of a rig's world."""
    if not rig.world:
        raise InputError("This rig is a robot's: it names no `world` to simulate.")
    found = _kind(rig.world)
    if bool(rig.team) != found.TEAM:
        remedy = "Add `team: true` to" if found.TEAM else "Remove `team` from"
        raise InputError(f"{remedy} the rig, to fit the world {rig.world.name}.")
    return found


def team_kind(rig: Rig) -> "type[TeamWorld]":
    """The same, of a team."""
    return cast("type[TeamWorld]", kind(rig))


def load_rig(name: str | Path) -> Rig:
    """As `Rig.load`, but a team's rig may leave its robots for its world to tell."""
    path = shipped.find("rig", name)
    return completed(documents.read(path), str(path))


def completed(rig: dict[str, Any], source: str) -> Rig:
    """The rig of a document, which may be a team's with no `sensors` and no `actions`."""
    if "world" in rig and not rig.keys() & {"sensors", "actions"}:
        found: Any = _kind(documents.validate(Settings, rig["world"], f"{source}, world"))
        rig = rig | (found.described(rig["world"]) if found.TEAM else {})
    return documents.validate(Rig, rig, source)


def _loaded(rig: Rig | str | Path) -> Rig:
    if not isinstance(rig, Rig):
        return load_rig(rig)
    if rig.teammates:
        return completed(rig.model_dump(include={"rate", "world", "communication"}), "The rig")
    return rig


def _kind(settings: Settings) -> "type[World]":
    check_known("world", settings.name, WORLDS)
    module, name = WORLDS[settings.name]
    found: type[World] = getattr(import_module(module), name)
    for key in settings.model_dump(exclude_none=True).keys() - {"name", *found.KEYS}:
        raise InputError(f"The world {settings.name} takes no `{key}`. Remove it from the rig.")
    return found
