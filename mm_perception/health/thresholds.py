"""What `bundle.json` holds under `health`. The guard loads this file, so it needs no OpenCV."""

import base64
import math
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, model_validator

from mm_perception.documents import Section
from mm_perception.errors import InputError


class Packed(Section):
    """An array in base64, which is a tenth of its size as indented JSON."""

    dtype: Literal["u1", "<f2", "<f4"]
    shape: tuple[NonNegativeInt, ...]
    data: str

    @classmethod
    def of(cls, values: np.ndarray, dtype: Literal["u1", "<f2", "<f4"] = "<f4") -> Self:
        """Pack an array, rounded to this type."""
        data = base64.b64encode(values.astype(dtype).tobytes()).decode()
        return cls(dtype=dtype, shape=values.shape, data=data)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(base64.b64decode(self.data)) != math.prod(self.shape) * int(self.dtype[-1]):
            raise InputError(f"Its data is not an array of the shape {self.shape}.")
        return self

    def unpack(self) -> np.ndarray:
        """The array, as float32."""
        values = np.frombuffer(base64.b64decode(self.data), self.dtype)
        return values.reshape(self.shape).astype(np.float32)


class Range(Section):
    """Where the robot went, in each channel of `motion.Motion`."""

    low: Packed
    high: Packed
    stride: Packed  # the most that one tick's change of each command counts for


class Stillness(Section):
    """How long, and through how much motion, a healthy sensor's reading stays as it is."""

    seconds: PositiveFloat | None = None  # None if it may repeat for good while nothing moves
    travel: Packed  # in each channel of the motion; infinite where that tells nothing
    lag: float  # seconds by which it may trail the motion
    needs_witness: bool = False  # commands count only while a camera sees something move


class Picture(Section):
    """What a camera's or a depth camera's healthy pictures look like. See `pictures.Measures`."""

    template: Packed  # the edges that stay in place
    palette: Packed  # [colours, channels, cells]: what each cell has shown, the median first
    texture: Packed  # [cells]: below this, a cell is flatter than it has been
    reach: NonNegativeInt  # pixels by which the view may move
    least_contrast: float
    least_detail: float
    least_match: float
    most_grain: float
    most_moved: float
    most_foreign: float
    most_white: float = 1.0


class Signal(Section):
    """What healthy vectors, scans and sounds look like. None turns a check off."""

    never_empty: bool
    most_size: float | None = None  # of any value
    most_jitter: Packed | None = None  # for each channel
    most_level: float | None = None  # of a sound's loudness, or of a scan's blocked share


class Features(Section):
    """A Gaussian over an encoder's features, whose mean depends on the robot's pose."""

    whitening: Packed  # [features, components]
    mean: Packed  # [terms of the pose, components]
    most: PositiveFloat


class Agreement(Section):
    """How the sensors that see the world relate to the robot's pose, and to each other."""

    projection: Packed  # [1 + positions, components]: the pose in a few standardised numbers
    poses: Packed  # a spread-out sample of those
    pose_reach: float
    features: dict[str, tuple[Features, ...]]
    whitening: Packed  # [latent, components], of the differences between latents
    most_apart: Packed  # [sensors, sensors], in the order of `features`


class Thresholds(Section):
    """All that calibration found. A sensor with no entry in a table is spared that check."""

    ticks: NonNegativeInt  # how many it had
    range: Range
    repeats: dict[str, Stillness]  # for identical readings
    stills: dict[str, Stillness]  # for pictures that differ by noise alone
    pictures: dict[str, Picture]
    signals: dict[str, Signal]
    agreement: Agreement | None = None
