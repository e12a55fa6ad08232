"""Simulated worlds, as Gymnasium environments whose observations are named sensors."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig

if TYPE_CHECKING:
    from mm_sim.world import World

WORLDS = {  # name: module and class, imported only when asked for
    "metaworld": ("mm_sim.metaworld", "Metaworld"),
}


def make(rig: Rig | str | Path) -> "World":
    """The world of a rig, which may be given by its file or its shipped name."""
    if not isinstance(rig, Rig):
        rig = Rig.load(rig)
    if not rig.world:
        raise InputError("This rig is a robot's: it names no `world` to simulate.")
    check_known("world", rig.world.name, WORLDS)
    module, name = WORLDS[rig.world.name]
    world: World = getattr(import_module(module), name)(rig)
    return world
