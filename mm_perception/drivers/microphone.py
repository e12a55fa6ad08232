"""A microphone through sounddevice, that is, PortAudio."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mm_perception.drivers.device import Device, DeviceError, refusals

BLOCK = 0.02  # seconds of sound in a reading, or one tick if that is shorter
BUFFER = 0.2  # seconds that the device keeps for a late read; it adds no delay
USUAL_RATES = (48_000, 44_100, 16_000)
FOLLOW_THE_DESKTOP = ("default", "sysdefault", "pulse", "pipewire")


class OpenMicrophone(Device):
    """Readings are float32 [samples, channels], at the granted `sample_rate`.

    `asked["last"]` is the name of the device that it was before, and it will be no other.
    """

    no_readings = "Check that it is not suspended or used by another program."

    def __init__(self, asked: Mapping[str, Any]) -> None:
        try:
            import sounddevice
        except OSError:
            raise DeviceError(
                "PortAudio is missing. On Debian or Ubuntu: apt-get install libportaudio2."
            ) from None
        self._error = sounddevice.PortAudioError
        # PortAudio lists devices only as it starts. This process has no other stream to lose.
        sounddevice._terminate()
        sounddevice._initialize()
        found = choose(sounddevice.query_devices(), asked["device"], asked.get("last"))
        rates = asked.get("sample_rate"), int(found["default_samplerate"]), *USUAL_RATES
        counts = asked.get("channels"), 1, 2, found["max_input_channels"]
        failure = None
        for rate, channels in itertools.product(filter(None, rates), filter(None, counts)):
            self._block = round(rate * min(BLOCK, 1 / asked["tick_rate"]))
            try:
                self._stream = sounddevice.InputStream(
                    rate, self._block, found["index"], channels, "float32", BUFFER
                )
                break
            except self._error as error:
                failure = error.args[0]
        else:
            raise DeviceError(
                f"Cannot open {found['name']!r}: {failure}. Close other programs that use it."
            )
        self.granted = {"device": found["name"], "sample_rate": rate, "channels": channels}
        self.warnings = refusals(asked, self.granted)
        if isinstance(asked["device"], int) or found["name"] in FOLLOW_THE_DESKTOP:
            self.warnings.append(
                f"`device: {asked['device']}` may be another microphone after a reboot or a "
                "replug. Name it as `python -m sounddevice` lists it."
            )

    def read(self) -> np.ndarray | None:
        """The next block."""
        try:
            if self._stream.stopped:
                self._stream.start()
            block, self.overflowed = self._stream.read(self._block)
        except self._error:
            return None
        return block

    def close(self) -> None:
        """Close the stream."""
        self._stream.close(ignore_errors=True)


def choose(
    devices: Sequence[Mapping[str, Any]], wanted: str | int, last: str | None = None
) -> Mapping[str, Any]:
    """The one input that `wanted` means: its index, its whole name, or else a part of that."""
    inputs = [device for device in devices if device["max_input_channels"]]
    if isinstance(wanted, int):
        matches = [device for device in inputs if last or device["index"] == wanted]
    else:
        matches = [device for device in inputs if wanted.casefold() in device["name"].casefold()]
        matches = [device for device in matches if device["name"] == wanted] or matches
    if last:
        matches = [device for device in matches if _model(device["name"]) == _model(last)]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(device["name"]) for device in matches or inputs) or "none"
    if matches:
        raise DeviceError(f"{wanted!r} fits several microphones: {names}. Give more of the name.")
    raise DeviceError(
        f"No microphone {last or wanted!r}. Plug it in, close other programs that use it, or "
        f"correct `device`. Free inputs here: {names}."
    )


def _model(name: str) -> str:
    """A name without the card's number, which changes with a replug."""
    return re.sub(r" \(hw:\d+,", " (", name)
