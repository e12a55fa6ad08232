"""Binding a bundle to another rig than the one that it was trained with."""

from mm_perception.errors import InputError
from mm_perception.rig import Rig


def bind(rig: Rig, trained: Rig, source: str) -> Rig:
    """A rig in the order of `trained`, once it is seen to fit what was trained there.

    Topics, devices, limits, ages and trust may differ. Whatever the networks rest on may not,
    and is taken from `trained` where the rig is silent.
    """

    def same(what: str, ours: object, theirs: object) -> None:
        if ours != theirs:
            raise InputError(
                f"{source} does not fit the bundle: {what} is {ours}, but the bundle was "
                f"trained with {theirs}. Change the rig, or train a bundle for it."
            )

    same("the rate", rig.rate, trained.rate)
    if rig.world:
        same("the world", rig.world, trained.world)
    same("the list of sensors", sorted(rig.sensors), sorted(trained.sensors))
    same("the list of actions", sorted(rig.actions), sorted(trained.actions))
    sensors = {}
    for name, theirs in trained.sensors.items():
        ours = rig.sensors[name]
        same(f"sensors.{name}.kind", ours.kind, theirs.kind)
        learnt = {key: getattr(theirs, key) for key in (*theirs.LEARNT, "history")}
        learnt["required"] = name in trained.required
        for key, value in learnt.items():
            if getattr(ours, key) is not None:
                same(f"sensors.{name}.{key}", getattr(ours, key), value)
        sensors[name] = ours.model_copy(update=learnt | {"rate": ours.rate or theirs.rate})
    for name, group in trained.actions.items():
        mine = rig.actions[name]
        same(f"actions.{name}.names", mine.fields, group.fields)
        same(f"actions.{name}.choices", mine.choices, group.choices)
        if (mine.is_velocity, mine.is_position) != (group.is_velocity, group.is_position):
            same(f"actions.{name}.kind", mine.kind, group.kind)
    actions = {name: rig.actions[name] for name in trained.actions}
    return rig.model_copy(update={"sensors": sensors, "actions": actions})
