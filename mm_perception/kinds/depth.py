"""Depth cameras. A reading is metres, height x width, with 0, NaN or infinity where unknown."""

from typing import Any

import numpy as np

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.images import DEFAULT_SIZE, ImageSensor, decompress, raw_pixels
from mm_perception.kinds.sensor import numbers

ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}  # REP 118
HEADER = 12  # bytes before the PNG of compressedDepth: a format, and two floats
NEAR = 1.0  # metres, at which closeness is a half


class Depth(ImageSensor):
    """The encoder gets each pixel's closeness, from 0 (far or unknown) to 255."""

    @property
    def layout(self) -> tuple[int, ...]:
        """Height, width, 1."""
        width, height = self.size or DEFAULT_SIZE
        return (height, width, 1)

    def decode(self, message: Any) -> np.ndarray:
        """The depths in an Image, a compressedDepth or a 16-bit PNG."""
        if hasattr(message, "encoding"):
            if message.encoding not in ENCODINGS:
                raise InvalidReadingError(
                    f"its encoding {message.encoding!r:.40} is none of {', '.join(ENCODINGS)}; "
                    "have the driver publish one of those"
                )
            dtype, metres = ENCODINGS[message.encoding]
            return raw_pixels(message, dtype, 1)[..., 0].astype(np.float32) * np.float32(metres)
        if "rvl" in message.format:
            raise InvalidReadingError("it is compressedDepth rvl; set the driver's format to png")
        import cv2

        data = np.frombuffer(message.data, np.uint8)
        has_header = "compressedDepth" in message.format
        pixels = decompress(data[HEADER * has_header :], cv2.IMREAD_ANYDEPTH)
        if pixels.dtype != np.uint16:
            raise InvalidReadingError(f"its format {message.format!r:.40} has no 16-bit depths")
        if not (has_header and message.format.startswith("32FC1")):
            return pixels * np.float32(0.001)
        scale, offset = data[4:HEADER].view("<f4")  # the PNG holds quantised inverse depths
        with np.errstate(all="ignore"):
            return np.where(pixels > 0, scale / (pixels - offset), np.float32(0))

    def preprocess(self, reading: Any) -> np.ndarray:
        """Closeness at `size`. Holes are legal, so they count as far."""
        depths = numbers(reading, axes=2).astype(np.float32)
        if np.isnan(depths).all():
            raise InvalidReadingError("every depth is NaN")
        closeness = 255 * NEAR / (NEAR + np.where(depths > 0, depths, np.inf))
        return self.shrink(closeness.astype(np.float32))[..., None]

    def restore(self, ready: np.ndarray) -> np.ndarray:
        """Metres, with 0 for what is too far to tell."""
        closeness = ready[..., 0]
        return np.where(closeness > 1, NEAR * (255 / np.maximum(closeness, 1) - 1), 0)
