"""Colour cameras. A reading is uint8 RGB, height x width x 3."""

import array
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds.images import DEFAULT_SIZE, ImageSensor, decompress, raw_pixels
from mm_perception.kinds.sensor import Decoder

# ROS encoding: sample type, samples a pixel, and OpenCV's conversion. OpenCV names a Bayer
# pattern after its second row.
ENCODINGS = {
    "rgb8": ("u1", 3, ""),
    "rgba8": ("u1", 4, "RGBA2RGB"),
    "bgr8": ("u1", 3, "BGR2RGB"),
    "8UC3": ("u1", 3, "BGR2RGB"),  # what cv_bridge calls OpenCV's own order
    "bgra8": ("u1", 4, "BGRA2RGB"),
    "rgb16": ("u2", 3, ""),
    "bgr16": ("u2", 3, "BGR2RGB"),
    "mono8": ("u1", 1, "GRAY2RGB"),
    "8UC1": ("u1", 1, "GRAY2RGB"),
    "mono16": ("u2", 1, "GRAY2RGB"),
    "yuv422": ("u1", 2, "YUV2RGB_UYVY"),
    "uyvy": ("u1", 2, "YUV2RGB_UYVY"),
    "yuv422_yuy2": ("u1", 2, "YUV2RGB_YUY2"),
    "yuyv": ("u1", 2, "YUV2RGB_YUY2"),
    "bayer_rggb8": ("u1", 1, "BayerBG2RGB"),
    "bayer_bggr8": ("u1", 1, "BayerRG2RGB"),
    "bayer_gbrg8": ("u1", 1, "BayerGR2RGB"),
    "bayer_grbg8": ("u1", 1, "BayerGB2RGB"),
}


class Camera(ImageSensor):
    """A camera on someone else's topic, or on a `device` that our driver reads."""

    DTYPE = np.uint8
    LEARNT = ("size", "pool")

    # Blocks of this width and height, whose mean grey is all that is kept. That suits plain scenes.
    pool: tuple[PositiveInt, PositiveInt] | None = None
    device: str | int | None = None  # a device's path or index, a video file, or a stream's URL
    resolution: tuple[int, int] | None = None  # width and height to ask of the device
    format: str | None = Field(default=None, pattern="^[ -~]{4}$")  # to ask of it, such as MJPG

    @model_validator(mode="after")
    def _check_device(self) -> Self:
        if self.device is None and (self.resolution or self.format):
            raise InputError("`resolution` and `format` are asked of a `device`. Remove them.")
        if self.pool and (
            not self.size
            or np.any(np.mod(self.size, self.pool) | (self.size < 4 * np.r_[self.pool]))
        ):
            raise InputError("`pool` must cut `size` into whole blocks, 4 or more each way.")
        return self

    @property
    def has_driver(self) -> bool:
        """Whether it has a device."""
        return self.device is not None

    @property
    def layout(self) -> tuple[int, ...]:
        """Height, width, 3; or the blocks down, those across, 1."""
        width, height = self.size or DEFAULT_SIZE
        return (
            (height // self.pool[1], width // self.pool[0], 1) if self.pool else (height, width, 3)
        )

    def quick_decoder(self) -> Decoder:
        """A JPEG is unpacked at a half, a quarter or an eighth of its size, if that is enough."""
        return lambda message, _: self.decode(message, least=self.size)

    def decode(self, message: Any, least: tuple[int, int] | None = None) -> np.ndarray:
        """The picture in an Image or a CompressedImage. See `decompress`."""
        if not hasattr(message, "encoding"):
            if "compressedDepth" in message.format:
                raise InvalidReadingError("it is compressedDepth; give the sensor `kind: depth`")
            import cv2

            data = np.frombuffer(message.data, np.uint8)
            return cv2.cvtColor(decompress(data, cv2.IMREAD_COLOR, least), cv2.COLOR_BGR2RGB)
        if message.encoding not in ENCODINGS:
            raise InvalidReadingError(
                f"its encoding {message.encoding!r:.40} is none of {', '.join(ENCODINGS)}; "
                "have the driver publish one of those"
            )
        dtype, channels, conversion = ENCODINGS[message.encoding]
        pixels = raw_pixels(message, dtype, channels)
        if dtype == "u2":
            pixels = (pixels >> 8).astype(np.uint8)
        if not conversion:
            return pixels
        import cv2

        try:
            return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_{conversion}"))
        except cv2.error:
            raise InvalidReadingError(
                f"{message.encoding} has no {message.width}x{message.height} pictures"
            ) from None

    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Make an rgb8 Image, or a 32FC3 one, which no reader takes, of what is not bytes."""
        message.height, message.width = reading.shape[:2]
        if reading.dtype != np.uint8:
            reading = reading.astype(np.float32)
        message.encoding = "rgb8" if reading.dtype == np.uint8 else "32FC3"
        message.step = 3 * message.width * reading.itemsize
        message.data = array.array("B", reading.tobytes())

    def preprocess(self, reading: Any) -> np.ndarray:
        """The picture at `size`."""
        if not isinstance(reading, np.ndarray):
            raise InvalidReadingError(f"a picture is a numpy array, not a {type(reading).__name__}")
        if reading.dtype != np.uint8 or reading.shape[2:] != (3,):
            raise InvalidReadingError(
                f"a picture is uint8, height x width x 3, not {reading.dtype} {reading.shape}"
            )
        picture = self.shrink(reading)
        return self._pooled(picture) if self.pool else picture

    def preprocess_many(self, readings: np.ndarray) -> np.ndarray:
        """Pictures that are at `size` already are pooled as one tall picture."""
        if not self.pool or readings.shape[2:0:-1] != self.size:
            return super().preprocess_many(readings)
        return self._pooled(readings.reshape(-1, *readings.shape[2:])).reshape(-1, *self.layout)

    def _pooled(self, picture: np.ndarray) -> np.ndarray:
        import cv2

        blocks = (picture.shape[1::-1] // np.r_[self.pool]).tolist()
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, blocks, interpolation=cv2.INTER_AREA)[..., None]

    def restore(self, ready: np.ndarray) -> np.ndarray:
        """The picture as bytes."""
        if self.pool:
            ready = np.kron(ready, np.ones((*self.pool[::-1], 3)))
        return ready.round().astype(np.uint8)
