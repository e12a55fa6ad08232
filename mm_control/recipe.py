"""The recipe: how to make a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from mm_perception import documents, shipped
from mm_perception.documents import Section
from mm_perception.errors import InputError
from mm_perception.rig import Rig

MAX_SEED = 2**31 - 1
MAX_EPISODES = 20_000
WORLD_STEPS, RECORDING_STEPS = 8000, 3000


class Data(Section):
    """A robot's recordings, or how much to collect from a simulated world."""

    path: Path | None = None
    demonstrations: int = Field(default=400, ge=1, le=MAX_EPISODES)  # by the expert, with noise
    rounds: int = Field(default=2, ge=0, le=20)  # where the policy acts and the expert corrects
    corrections: int = Field(default=200, ge=1, le=MAX_EPISODES)  # episodes in each of those


class Learner(Section):
    """How the policy, and the fusion with it, is fitted."""

    learner: Literal["imitation"] = "imitation"
    steps: int | None = Field(default=None, ge=1)
    batch: int = Field(default=48, ge=8, le=4096)  # ticks
    learning_rate: float = Field(default=3e-3, gt=0)
    state_weight: float = Field(default=1.0, ge=0)  # of the loss that sees a world's true state
    jitter: float = Field(default=0.02, ge=0)  # on recorded numbers, in standard deviations


class Measurement(Section):
    """How the evidence is measured. The blind baseline and holding still always are."""

    episodes: int = Field(default=200, ge=1, le=MAX_EPISODES)  # for each condition
    baselines: tuple[Literal["concat", "concat-dropout"], ...] = ()


class Recipe(Section):
    """A recipe's file states only what differs from these defaults."""

    rig: Rig
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    data: Data = Data()
    fusion: dict[str, Any] = {"method": "f2c"}  # noqa: RUF012 (its method checks the rest)
    policy: Learner = Learner()
    evidence: Measurement = Measurement()

    @model_validator(mode="after")
    def _check_data(self) -> Self:
        if not (self.rig.world or self.data.path):
            raise InputError("A robot learns from recordings. Give --data PATH.")
        return self

    @property
    def steps(self) -> int:
        """Of fitting. Recordings are small, so by default they get fewer."""
        return self.policy.steps or (WORLD_STEPS if self.rig.world else RECORDING_STEPS)

    @classmethod
    def load(cls, name: str, overrides: Sequence[str] = (), data: Path | None = None) -> Self:
        """Read a recipe's file or a shipped one, and apply `dotted.key=value` overrides.

        Paths in the file are relative to it; those given here, to the working folder.
        """
        path = shipped.find("recipe", name)
        document = documents.read(path)
        if isinstance(rig := document.get("rig"), str) and (path.parent / rig).is_file():
            document["rig"] = str(path.parent / rig)
        if isinstance(its := document.get("data"), dict) and isinstance(its.get("path"), str):
            its["path"] = path.parent / Path(its["path"]).expanduser()
        settings = _settings(overrides) | ({"data.path": data} if data else {})
        if "rig" in settings:
            document["rig"] = settings.pop("rig")
        if isinstance(document.get("rig"), str):
            document["rig"] = Rig.load(document["rig"]).model_dump(exclude_defaults=True)
        for key, value in settings.items():
            _assign(document, key, value)
        if isinstance(its := document.get("data"), dict) and its.get("path"):
            its["path"] = Path(str(its["path"])).expanduser().resolve()
        if isinstance(fusion := document.get("fusion"), dict):
            fusion.setdefault("method", "f2c")
        return documents.validate(cls, document, f"Recipe {name}")


def _settings(overrides: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key or key.endswith(":"):
            raise InputError(f"Write {override!r} as key=value, for example fusion.method=concat.")
        if key in settings:
            raise InputError(f"The key {key!r} is given twice. Keep one.")
        settings[key] = documents.parse(text, f"The value of {key}")
    return settings


def _assign(document: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        document = document.setdefault(parent, {})
        if not isinstance(document, dict):
            raise InputError(f"No key {key!r}: {parent!r} has no keys below it.")
    document[last] = value
