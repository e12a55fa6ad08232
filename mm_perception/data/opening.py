"""Opening a recording, whichever format it has."""

from pathlib import Path

from mm_perception.data.recording import Recording
from mm_perception.errors import InputError

_CHOICES = "Give a ROS 2 bag, a folder of bags, or a LeRobot data set (with meta/info.json)."


def open_recording(path: str | Path) -> Recording:
    """A bag's folder or file, a folder of bags, or a LeRobot data set. Nothing in it is changed."""
    path = Path(path).expanduser()
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. {_CHOICES}")
        if path.suffix.lower() == ".npz":
            raise InputError(
                f"{path} is arrays, not a recording. Use: mm train arrays --data {path}"
            )
        if (path / "meta" / "info.json").exists():
            from mm_perception.data.lerobot import LeRobot

            return LeRobot(path)
        from mm_perception.data.bags import METADATA, Bags, find_bags

        path = path.parent if path.name == METADATA else path
        if bags := find_bags(path):
            return Bags(path, bags)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    raise InputError(f"{path} holds no recording. {_CHOICES}")
