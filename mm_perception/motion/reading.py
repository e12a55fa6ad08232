"""Reading a motion file, whichever format it has."""

from pathlib import Path

from mm_perception.errors import InputError
from mm_perception.motion.demonstration import Demonstration
from mm_perception.motion.table import read_table

BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".yaml", ".bag")


def read(path: str | Path) -> Demonstration:
    """The motion in a CSV, a Quest recording or a ROS 2 bag. Every error names the file."""
    path = Path(path).expanduser()
    try:
        if path.is_dir() or path.suffix.lower() in BAG_SUFFIXES:
            from mm_perception.motion.bag import read_bag  # slow to import

            return read_bag(path)
        return read_table(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a CSV or a bag.") from None
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
