"""The recipe: how to make a bundle."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field

from mm_perception import documents, shipped
from mm_perception.documents import Section
from mm_perception.errors import InputError
from mm_perception.rig import Rig

MAX_SEED = 2**31 - 1
MAX_EPISODES = 20_000


class Data(Section):
    """How much to collect from the world."""

    demonstrations: int = Field(
        default=400, ge=1, le=MAX_EPISODES
    )  # episodes by the expert, with noise
    rounds: int = Field(
        default=2, ge=0, le=20
    )  # in which the policy acts and the expert corrects (DAgger)
    corrections: int = Field(default=200, ge=1, le=MAX_EPISODES)  # episodes in each of those rounds


class Learner(Section):
    """How the policy, and the fusion with it, is fitted."""

    learner: Literal["imitation"] = "imitation"
    steps: int = Field(default=16_000, ge=1)
    batch: int = Field(default=48, ge=8, le=4096)  # ticks
    learning_rate: float = Field(default=3e-3, gt=0)
    state_weight: float = Field(
        default=1.0, ge=0
    )  # of the loss that sees the simulator's true state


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

    @classmethod
    def load(cls, name: str, overrides: Sequence[str] = ()) -> Self:
        """Read a recipe's file or a shipped one, and apply `dotted.key=value` overrides."""
        path = shipped.find("recipe", name)
        document = documents.read(path)
        if isinstance(rig := document.get("rig"), str) and (path.parent / rig).is_file():
            document["rig"] = str(path.parent / rig)
        settings = _settings(overrides)
        if "rig" in settings:
            document["rig"] = settings.pop("rig")
        if isinstance(document.get("rig"), str):
            document["rig"] = Rig.load(document["rig"]).model_dump(exclude_defaults=True)
        for key, value in settings.items():
            _assign(document, key, value)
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
