"""Simulated worlds, as Gymnasium environments whose observations are named sensors."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig

if TYPE_CHECKING:
    from mm_sim.batch import Batch
    from mm_sim.world import World

WORLDS = {  # name: module and class, imported only when asked for
    "metaworld": ("mm_sim.metaworld", "Metaworld"),
    "pendulum": ("mm_sim.pendulum", "Pendulum"),
    "hyperhot": ("mm_sim.hyperhot", "Hyperhot"),
    "gymnasium": ("mm_sim.views", "Views"),
}


def make(rig: Rig | str | Path) -> "World":
    """The world of a rig, which may be given by its file or its shipped name."""
    rig = rig if isinstance(rig, Rig) else Rig.load(rig)
    return kind(rig)(rig)


def make_batch(rig: Rig | str | Path, count: int) -> "Batch":
    """So many of them, which step together."""
    rig = rig if isinstance(rig, Rig) else Rig.load(rig)
    return kind(rig).batch(rig, count)


def kind(rig: Rig) -> "type[World]":
    """The class of a rig's world."""
    if not rig.world:
        raise InputError("This rig is a robot's: it names no `world` to simulate.")
    check_known("world", rig.world.name, WORLDS)
    module, name = WORLDS[rig.world.name]
    found: type[World] = getattr(import_module(module), name)
    for key in rig.world.model_dump(exclude_none=True).keys() - {"name", *found.KEYS}:
        raise InputError(f"The world {rig.world.name} takes no `{key}`. Remove it from the rig.")
    return found
