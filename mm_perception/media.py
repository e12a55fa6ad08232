"""Readings as files that people can look at and listen to."""

import math
import wave
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mm_perception.errors import InputError
from mm_perception.kinds.microphone import FULL_SCALE, Microphone
from mm_perception.kinds.sensor import Sensor
from mm_perception.rig import Rig

ARRAYS = "generated.npz"
WIDEST = 480  # pixels


def write(
    folder: Path, rig: Rig, readings: Mapping[str, np.ndarray], numbers: Sequence[int]
) -> None:
    """NAME-NUMBER.png or .wav for each picture, clip and sound, and everything in one .npz."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
        np.savez(folder / ARRAYS, allow_pickle=False, **readings)
        for name, batch in readings.items():
            sensor = rig.sensors[name]
            if isinstance(sensor, Microphone):
                for number, sound in zip(numbers, batch, strict=True):
                    _write_sound(folder / f"{name}-{number}.wav", sound, sensor.hertz)
            elif len(sensor.layout) > 2:
                for number, picture in zip(numbers, pictures(sensor, batch), strict=True):
                    Image.fromarray(picture).save(folder / f"{name}-{number}.png")
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Choose another.") from None


def pictures(sensor: Sensor, batch: np.ndarray) -> np.ndarray:
    """RGB bytes [sample, height, width, 3] over the batch's range. A clip's frames lie in a row."""
    if sensor.kind == "camera":
        return batch
    height, width, channels = sensor.layout[-3:]
    values = np.stack([sensor.preprocess(x) for x in batch])
    values = values.reshape(len(batch), -1, height, width, channels).swapaxes(1, 2)
    values = values.reshape(len(batch), height, -1, channels)[
        ..., [0, 1, 2] if channels > 2 else [0] * 3
    ]
    return (255 * (values - values.min()) / (np.ptp(values) or 1)).round().astype(np.uint8)


def jpeg(picture: np.ndarray) -> bytes:
    """An RGB picture for a web page, small enough to send many times a second."""
    import cv2

    every = math.ceil(picture.shape[1] / WIDEST)
    quality = [cv2.IMWRITE_JPEG_QUALITY, 95 if picture.shape[1] <= 128 else 75]
    return cv2.imencode(".jpg", picture[::every, ::every, ::-1], quality)[1].tobytes()


def _write_sound(path: Path, sound: np.ndarray, rate: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((sound * (FULL_SCALE - 1)).astype("<i2").tobytes())
