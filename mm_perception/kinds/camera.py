"""Colour cameras. A reading is uint8 RGB, height x width x 3."""

import array
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Sensor

Side = Annotated[int, Field(ge=16, le=1024)]
ASPECT_TOLERANCE = 0.02


class Camera(Sensor):
    """A camera, whose pictures are shrunk to `size` for the encoder."""

    MESSAGE = "sensor_msgs/msg/Image"
    TOPIC = "/image_raw"
    LEARNT = ("size",)
    DTYPE = np.uint8

    size: tuple[Side, Side] = (64, 64)  # width, height

    @property
    def shape(self) -> tuple[int, ...]:
        """Height, width, 3."""
        return (self.size[1], self.size[0], 3)

    def decode(self, message: Any) -> np.ndarray:
        """The picture in an Image, whose rows may be padded."""
        if message.encoding != "rgb8":
            raise InvalidReadingError(f"its encoding is {message.encoding!r:.40}, not 'rgb8'")
        height, width, step = message.height, message.width, message.step
        if step < 3 * width or len(message.data) != height * step:
            raise InvalidReadingError(
                f"{len(message.data)} bytes in rows of {step} are no {width}x{height} picture"
            )
        rows = np.frombuffer(message.data, np.uint8).reshape(height, step)
        return rows[:, : 3 * width].reshape(height, width, 3)

    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Make an rgb8 Image."""
        message.height, message.width = reading.shape[:2]
        message.encoding, message.step = "rgb8", 3 * message.width
        message.data = array.array("B", reading.tobytes())

    def preprocess(self, reading: Any) -> np.ndarray:
        """Shrink a larger picture. One that is smaller, or of other proportions, is refused."""
        if not isinstance(reading, np.ndarray):
            raise InvalidReadingError(f"a picture is a numpy array, not a {type(reading).__name__}")
        if reading.dtype != np.uint8 or reading.shape[2:] != (3,):
            raise InvalidReadingError(
                f"a picture is uint8, height x width x 3, not {reading.dtype} {reading.shape}"
            )
        if reading.shape == self.shape:
            return reading
        (height, width, _), (our_width, our_height) = reading.shape, self.size
        if (
            height < our_height
            or abs(width / height * our_height / our_width - 1) > ASPECT_TOLERANCE
        ):
            raise InvalidReadingError(
                f"a {width}x{height} picture does not shrink to the rig's {our_width}x{our_height}"
            )
        import cv2  # here, so that the guard, which only reads rigs, starts without it

        return cv2.resize(reading, self.size, interpolation=cv2.INTER_AREA)
