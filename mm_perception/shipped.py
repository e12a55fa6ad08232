"""Where the rigs, recipes, timelines and DDS profile that ship with the project are."""

from functools import cache
from pathlib import Path

from mm_perception.errors import InputError


@cache
def config_folder() -> Path:
    """`config/` of the checkout, or of the prefix that pip or colcon installed into."""
    parents = Path(__file__).resolve().parents
    places = [parents[1] / "config", *(p / "share/mm_control/config" for p in parents)]
    for place in places:
        if (place / "recipes").is_dir():
            return place
    raise InputError("This installation lacks share/mm_control/config. Install mm_control again.")


def find(kind: str, name: str | Path) -> Path:
    """The file of a `rig`, `recipe` or `timeline`, given its path or the name of a shipped one."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    shipped = {file.stem: file for file in sorted(config_folder().glob(f"{kind}s/*.yaml"))}
    if str(name) not in shipped:
        raise InputError(f"No {kind} '{name}'. Give a YAML file or one of: {', '.join(shipped)}.")
    return shipped[str(name)]
