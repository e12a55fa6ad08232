"""A camera through OpenCV: a V4L2 device, a video file or a network stream."""

import os
import stat
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mm_perception.drivers.device import Device, DeviceError, refusals, shown
from mm_perception.errors import InvalidReadingError
from mm_perception.kinds.images import check_size

LINKS = Path("/dev/v4l/by-id")
DEFAULT_FORMAT = "MJPG"  # OpenCV would pick YUYV, of which one USB bus carries about two cameras
FILE_RATE = 30.0  # of a file that states none
# Left alone, FFmpeg studies a stream for seconds, and then hands over those old pictures.
STREAM_OPTIONS = "rtsp_flags;prefer_tcp|flags;low_delay|fpsprobesize;0|analyzeduration;100000"
ONE_THREAD = [cv2.CAP_PROP_N_THREADS, 1]  # each further decoding thread holds back one picture

BANDWIDTH = (
    "Its USB bus may be out of bandwidth: give each camera on it `format: MJPG`, a lower "
    "`resolution` or `rate`, or move one to another USB controller. "
    "Also close other programs that use it."
)


class OpenCamera(Device):
    """Readings are uint8 RGB. A file plays at its own rate, and starts again at its end."""

    def __init__(self, asked: Mapping[str, Any]) -> None:
        device = str(asked["device"])
        self.warnings = []
        self._path: Path | None = None
        self._period, self._due = 0.0, 0.0  # of a file
        if "://" in device:
            self._open_stream(device)
        else:
            if device.isdecimal():
                self.warnings.append(
                    f"Camera {device} may be another camera after a reboot or a replug. "
                    f"Name it by its link in {LINKS} or {LINKS.with_name('by-path')}."
                )
                device = f"/dev/video{device}"
            self._open_path(Path(device).expanduser(), asked)
        sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        self.granted["resolution"] = [int(self._capture.get(side)) for side in sides]
        code = (int(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little")
        if code.isascii() and code.decode().isprintable():
            self.granted["format"] = code.decode()
        self.warnings += refusals(asked, self.granted)

    def _open_stream(self, url: str) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", STREAM_OPTIONS)
        self._source, self._capture = url, cv2.VideoCapture(url, cv2.CAP_FFMPEG, ONE_THREAD)
        if not self._capture.isOpened():
            raise DeviceError(
                f"Cannot open the stream {shown(url)}. Check that the camera is on, and the "
                "URL's address, path and password."
            )
        self.granted = {"device": shown(url)}  # a stream's stated rate is FFmpeg's guess
        self.no_readings = "Check the network's bandwidth, and that the camera is sending."
        is_download = url.startswith(("http", "file"))
        if is_download and self._capture.get(cv2.CAP_PROP_FRAME_COUNT) > 1:
            self._pace()

    def _open_path(self, path: Path, asked: Mapping[str, Any]) -> None:
        self._path, self._source = path, os.path.realpath(path)
        try:
            self._found = path.stat()
        except OSError as error:
            present = ", ".join(map(str, sorted(LINKS.glob("*")))) or "none"
            raise DeviceError(
                f"Cannot open {path}: {error.strerror}. Plug the camera in, or correct `device`. "
                f"Cameras here: {present}."
            ) from None
        if not os.access(path, os.R_OK):
            raise DeviceError(f"No permission to read {path}. For a camera, join the group video.")
        self.granted = {"device": self._source}
        if stat.S_ISCHR(self._found.st_mode):
            self._open_v4l2(asked)
            return
        self._capture = cv2.VideoCapture(self._source, cv2.CAP_FFMPEG, ONE_THREAD)
        self.no_readings = "Give a whole video, such as H.264 in MP4."
        if not self._capture.isOpened():
            raise DeviceError(f"{path} is no video that OpenCV reads. {self.no_readings}")
        if stat.S_ISREG(self._found.st_mode):
            self._pace()

    def _open_v4l2(self, asked: Mapping[str, Any]) -> None:
        capture = self._capture = cv2.VideoCapture(self._source, cv2.CAP_V4L2)
        if not capture.isOpened():
            raise DeviceError(
                f"{self._path} does not open as a camera. Close other programs that use it. Of a "
                "camera's several links, take the one that ends in index0."
            )
        # In this order, since the format decides the sizes on offer, and the size the rates.
        code = asked.get("format") or DEFAULT_FORMAT
        capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(code.encode(), "little"))
        if resolution := asked.get("resolution"):
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, resolution[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, resolution[1])
        if asked.get("rate"):
            capture.set(cv2.CAP_PROP_FPS, asked["rate"])
        if (rate := capture.get(cv2.CAP_PROP_FPS)) > 0:
            self.granted["rate"] = round(rate, 2)
        self.no_readings = BANDWIDTH

    def _pace(self) -> None:
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (rate if 0 < rate <= 1000 else FILE_RATE)
        self._due = time.monotonic()
        self.granted["rate"] = round(1 / self._period, 2)

    def read(self) -> np.ndarray | None:
        """The next picture."""
        whole, picture = self._capture.read()
        if not whole and self._period:
            self._capture.open(self._source, cv2.CAP_FFMPEG, ONE_THREAD)  # not every file seeks
            whole, picture = self._capture.read()
        if not whole or self._is_gone():
            return None
        try:
            check_size(picture.shape[1], picture.shape[0])
        except InvalidReadingError as error:
            raise DeviceError(f"It cannot be used: {error}. Lower its resolution.") from None
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
        if self._period:
            now = time.monotonic()
            self._due = max(self._due + self._period, now - self._period)  # no long catching up
            time.sleep(max(self._due - now, 0))
        return picture

    def _is_gone(self) -> bool:
        # Reads can go on succeeding after an unplug, and a link can come to mean another device.
        try:
            return self._path is not None and not os.path.samestat(self._path.stat(), self._found)
        except OSError:
            return True

    def close(self) -> None:
        """Release it."""
        self._capture.release()
