"""What a driver needs of an open camera or microphone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

RATE_TOLERANCE = 0.1


class DeviceError(Exception):
    """A device does not deliver. The message names the cause and the remedy, and no password."""


class Device(ABC):
    """Making one opens it, or raises DeviceError. Any call may hang for good."""

    granted: dict[str, Any]  # `device`, and the settings in force under the rig's keys
    warnings: list[str]
    no_readings: str  # the likely cause and its remedy, should it never yield a reading
    overflowed = False  # whether the device dropped data before the last reading

    @abstractmethod
    def read(self) -> np.ndarray | None:
        """Wait for the next reading. None, or DeviceError, means that it must be reopened."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the device."""


def refusals(asked: Mapping[str, Any], granted: Mapping[str, Any]) -> list[str]:
    """A warning for each of the rig's settings that the device has replaced with its own."""
    return [
        f"The rig asks for `{key}: {asked[key]}`, but the device gives {value}. "
        "Ask for what it offers."
        for key, value in granted.items()
        if key != "device"
        and asked.get(key) not in (None, value)
        and not (key == "rate" and abs(value / asked[key] - 1) < RATE_TOLERANCE)
    ]


def shown(device: str | int) -> str:
    """A device as logs may name it. A URL can hold a password anywhere but in its host."""
    scheme, is_url, rest = str(device).partition("://")
    if not is_url:
        return str(device)
    authority = rest.replace("?", "/").replace("#", "/").partition("/")[0]
    if "@" in rest[len(authority) :]:  # nothing tells where an unescaped password ends
        return f"{scheme}://..."
    return f"{scheme}://{authority.rpartition('@')[2]}"
