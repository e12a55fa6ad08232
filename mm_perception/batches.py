"""A caller's batches of raw readings: checked, and preprocessed."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds.sensor import Sensor
from mm_perception.rig import Rig

LABEL = "label"
PRESENT = "_present"  # NAME_present says which samples have NAME


def checked(given: Any, rig: Rig) -> dict[str, tuple[Any, np.ndarray]]:
    """Each sensor's batch, and which of its samples are present. A label is no sensor's concern."""
    if not isinstance(given, Mapping):
        raise InputError(f"Give {{sensor name: batch of readings}}, not a {type(given).__name__}.")
    given = dict(given)  # an open .npz would read an array anew at each use
    others = {LABEL, *(f"{name}{PRESENT}" for name in given)}.difference(rig.sensors)
    names = [name for name in given if name not in others]
    rig.check_sensors(names)
    if lacking := [name for name in rig.required if name not in names]:
        raise InputError(f"This rig requires {', '.join(lacking)}. Add those readings.")
    for name, batch in given.items():
        if isinstance(batch, str) or not isinstance(batch, Sized) or getattr(batch, "ndim", 1) < 1:
            raise InputError(
                f"{name!r} is no batch. Give a list or array with a row for each sample."
            )
    counts = {name: len(batch) for name, batch in given.items()}
    if not names or len(set(counts.values())) != 1 or 0 in counts.values():
        raise InputError(f"Give each sensor the same number of samples, 1 or more: {counts}.")
    everywhere = np.ones(counts[names[0]], bool)
    masks = {
        name: np.asarray(given.get(name + PRESENT, everywhere), bool).ravel() for name in names
    }
    if not np.any([*masks.values()], 0).all() or not all(masks[n].all() for n in rig.required):
        raise InputError("A sample has no sensor present, or lacks a required one. Leave it out.")
    return {name: (given[name], masks[name]) for name in names}


def preprocessed(sensor: Sensor, batch: Any, present: np.ndarray, first: int = 0) -> np.ndarray:
    """[samples, *sensor.shape], with zeros in the gaps. Errors count the samples from `first`."""
    ready = np.zeros((len(present), *sensor.shape), sensor.DTYPE)
    for row in np.flatnonzero(present):
        try:
            ready[row] = sensor.preprocess(batch[first + row])
        except InvalidReadingError as error:
            raise InvalidReadingError(f"in sample {first + row}, {error}") from None
    return ready
