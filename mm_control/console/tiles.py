"""What the console shows of each sensor: its newest reading, and its weight in the fusion."""

import base64
import math
from typing import Any

import numpy as np

from mm_perception.bundle import Bundle
from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Sensor
from mm_perception.media import jpeg, pictures
from mm_perception.networks import Networks

MOST_LINES, MOST_BANDS = 12, 128


class Tiles:
    """It runs the bundle's graphs itself, so that the control loop need not."""

    def __init__(self, bundle: Bundle) -> None:
        self._rig = bundle.rig
        self._networks = None if bundle.rig.team else Networks(bundle)
        self._features: dict[str, np.ndarray] = {}

    def look(self, name: str, reading: np.ndarray) -> dict[str, Any]:
        """A `picture`, the newest `column` of a spectrogram, a `curve`, or the ends of `lines`."""
        sensor = self._rig.sensors[name]
        try:
            ready = sensor.preprocess(reading)
        except InvalidReadingError:
            self._features.pop(name, None)
            return {}
        if self._networks:
            self._features[name] = self._networks.encode(name, ready[None])
        return _drawn(sensor, reading, ready)

    def weights(self, fused: list[str]) -> dict[str, float]:
        """Each optional sensor's share of how far the latent moves when one is left out."""
        features = {name: self._features[name] for name in fused if name in self._features}
        optional = [name for name in self._rig.optional if name in features]
        if not (self._networks and optional):
            return {}
        whole = self._networks.fuse(features)[0]
        without = ({n: x for n, x in features.items() if n != name} for name in optional)
        moves = np.array([np.linalg.norm(self._networks.fuse(its)[0] - whole) for its in without])
        moves = np.nan_to_num(moves) + 1e-12
        return dict(zip(optional, (moves / moves.sum()).tolist(), strict=True))


def _drawn(sensor: Sensor, reading: np.ndarray, ready: np.ndarray) -> dict[str, Any]:
    if len(sensor.layout) > 2:
        picture = jpeg(pictures(sensor, reading[None])[0])
        return {"picture": f"data:image/jpeg;base64,{base64.b64encode(picture).decode()}"}
    if len(sensor.layout) == 2 and not getattr(sensor, "tones", None):
        ready = ready.reshape(sensor.layout)[-1]
    form = "lines" if len(ready) <= MOST_LINES else "curve"
    values = ready[:: math.ceil(len(ready) / MOST_BANDS)].astype(float).round(4).tolist()
    return {"column" if sensor.kind == "microphone" else form: values}
