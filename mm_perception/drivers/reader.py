"""The child process in which a driver touches its device. Only a kill ends a hung read.

Standard input is a socket to the driver. From it comes one line of JSON: the sensor's keys. Back
go events, each a line of JSON; that of a reading is followed by the array's bytes.
"""

import ctypes
import json
import signal
import socket
import time
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from typing import Any, NoReturn

from mm_perception.drivers.device import Device, DeviceError

DEVICES = {  # sensor kind: module and class, imported only when asked for
    "camera": ("mm_perception.drivers.camera", "OpenCamera"),
    "microphone": ("mm_perception.drivers.microphone", "OpenMicrophone"),
}
RETRY = 0.25  # seconds between attempts to open
STALE = 0.5  # seconds, after which what has queued in a device is not worth reading
PR_SET_PDEATHSIG = 1

Send = Callable[..., None]


def attempt(asked: dict[str, Any], send: Send) -> None:
    """Open the device, and send its readings until it fails. Then send why."""
    module, name = DEVICES[asked["kind"]]
    try:
        device: Device = getattr(import_module(module), name)(asked)
        with closing(device):
            asked["last"] = device.granted["device"]
            silent = f"{asked['last']} opens but yields nothing. {device.no_readings}"
            send("opened", granted=device.granted, warnings=device.warnings, silent=silent)
            trouble = silent
            while (reading := device.read()) is not None:
                trouble = f"{asked['last']} has stopped. Check its cable and its power."
                now = time.monotonic()
                send("reading", reading, time=now, overflowed=device.overflowed)
                if time.monotonic() - now > STALE:
                    trouble = "The driver was held up, so it starts afresh. Free some CPU."
                    break
            send("failed", trouble=trouble)  # before closing, which may hang too
    except DeviceError as error:
        send("failed", trouble=str(error))


def main() -> NoReturn:
    """Serve the driver until it, or its end, kills this process."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    driver = socket.socket(fileno=0)
    asked = json.loads(driver.makefile().readline())

    def send(event: str, reading: Any = None, **fields: Any) -> None:
        if reading is not None:
            fields |= {"shape": reading.shape, "dtype": reading.dtype.str}
        driver.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")
        if reading is not None:
            driver.sendall(reading.data)

    while True:
        try:
            send("opening")
            attempt(asked, send)
        except Exception as error:  # nobody reads this process's standard error
            cause = " ".join(repr(error).replace(str(asked["device"]), "the device").split())
            send("failed", trouble=f"Reading it raised {cause:.300}. Check `device`.")
            raise
        time.sleep(RETRY)


if __name__ == "__main__":
    main()
