"""What cameras and depth cameras share: the pixels of Image and CompressedImage, and their size.

OpenCV and Pillow are imported where they are used, so that the guard starts without them.
"""

import io
import math
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.sensor import Sensor

Side = Annotated[int, Field(ge=16, le=1024)]
MAX_PIXELS = 4096 * 4096
DEFAULT_SIZE = (64, 64)
TRAINED_PIXELS = 80 * 60  # about as many, unless the rig gives a size
ASPECT_TOLERANCE = 0.03


class ImageSensor(Sensor):
    """A sensor whose pictures are shrunk to `size` for the encoder."""

    TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
    TOPIC = "/image_raw"
    LEARNT: ClassVar[tuple[str, ...]] = ("size",)

    size: tuple[Side, Side] | None = None  # width, height

    @property
    def shape(self) -> tuple[int, ...]:
        """Its layout."""
        return self.layout

    def settled(self, reading: np.ndarray) -> Self:
        """A small size in the picture's proportions."""
        return self.model_copy(update={"size": self.size or small_size(*reading.shape[:2])})

    def shrink(self, picture: np.ndarray) -> np.ndarray:
        """The picture at `size`. One that is smaller, or of other proportions, is refused."""
        (height, width), (our_width, our_height) = picture.shape[:2], self.size or DEFAULT_SIZE
        if (height, width) == (our_height, our_width):
            return picture
        check_size(width, height)
        if not _fits((width, height), (our_width, our_height)):
            raise InvalidReadingError(
                f"a {width}x{height} picture does not shrink to the rig's {our_width}x{our_height}"
            )
        import cv2

        # Halving has a fast path that makes the whole three times as quick.
        while height % (2 * our_height) == 0 and width % (2 * our_width) == 0:
            height, width = height // 2, width // 2
            picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        return cv2.resize(picture, (our_width, our_height), interpolation=cv2.INTER_AREA)


def small_size(height: int, width: int) -> tuple[int, int]:
    """The width and height at which to train on such pictures."""
    scale = min(math.sqrt(TRAINED_PIXELS / (height * width)), 1)
    return max(round(width * scale), 16), max(round(height * scale), 16)


def check_size(width: int, height: int) -> None:
    """Refuse an empty picture, and one too large to handle in time."""
    if not 0 < width * height <= MAX_PIXELS:
        raise InvalidReadingError(f"a {width}x{height} picture is empty or over 4096x4096 pixels")


def raw_pixels(message: Any, dtype: str, channels: int) -> np.ndarray:
    """An Image's [height, width, channels], whatever its row padding and byte order."""
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    kind = np.dtype(dtype).newbyteorder(">" if message.is_bigendian else "<")
    row = width * channels * kind.itemsize
    if step < row or len(message.data) != height * step:
        raise InvalidReadingError(
            f"{len(message.data)} bytes in rows of {step} are no {width}x{height} picture"
        )
    rows = np.frombuffer(message.data, np.uint8).reshape(height, step)[:, :row]
    return rows.view(kind).reshape(height, width, channels)


def _fits(size: tuple[int, int], smaller: tuple[int, int]) -> bool:
    """Whether a picture of one width and height shrinks to the other."""
    aspect = size[0] / size[1] * smaller[1] / smaller[0]
    return size[1] >= smaller[1] and abs(aspect - 1) <= ASPECT_TOLERANCE


def decompress(data: np.ndarray, flags: int, least: tuple[int, int] | None = None) -> np.ndarray:
    """The pixels of a JPEG or PNG, as `cv2.imdecode` gives them.

    A colour JPEG that is to be shrunk to the size `least` may come out smaller already.
    """
    import cv2
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data.tobytes()), formats=["JPEG", "PNG"]) as header:
            check_size(*header.size)  # before a few bytes unpack to gigabytes
            is_cut = header.format == "JPEG" and b"\xff\xd9" not in data[-4096:].tobytes()
            for times in (8, 4, 2) if header.format == "JPEG" else ():
                (width, right), (height, below) = (divmod(side, times) for side in header.size)
                if least and height and not (right or below) and _fits((width, height), least):
                    flags = getattr(cv2, f"IMREAD_REDUCED_COLOR_{times}")
                    break
        picture = None if is_cut else cv2.imdecode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except (OSError, Image.DecompressionBombError, cv2.error):
        picture = None
    if picture is None:
        raise InvalidReadingError("its compressed picture is no whole JPEG or PNG")
    return picture
