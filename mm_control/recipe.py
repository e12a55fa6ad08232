"""The recipe: how to make a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mm_perception import documents, shipped
from mm_perception.batches import LABEL
from mm_perception.data.inferred_rig import infer
from mm_perception.data.npz import Npz
from mm_perception.documents import Section
from mm_perception.errors import InputError
from mm_perception.rig import Rig

MAX_SEED = 2**31 - 1
MAX_EPISODES = 20_000
WORLD_STEPS, RECORDING_STEPS = 8000, 3000
TICKS, SAMPLES = 48, 64  # in a batch
RECORDING_JITTER, ARRAY_JITTER = 0.02, 0.15


def _listed(given: Any) -> Any:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


class Data(Section):
    """A robot's recordings, a file of arrays, or how much to collect from a simulated world."""

    path: Path | None = None
    test: Path | None = None  # arrays to score on; by default a fifth is held out
    sensors: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None  # arrays to use
    label: Literal["target", "sensor", "unseen"] = "target"  # its part in training the fusion
    demonstrations: int = Field(default=400, ge=1, le=MAX_EPISODES)  # by the expert, with noise
    rounds: int = Field(default=2, ge=0, le=20)  # where the policy acts and the expert corrects
    corrections: int = Field(default=200, ge=1, le=MAX_EPISODES)  # episodes in each of those


class Learner(Section):
    """How the policy, and the fusion with it, is fitted."""

    learner: Literal["imitation"] = "imitation"
    steps: int | None = Field(default=None, ge=1)
    batch: int | None = Field(default=None, ge=8, le=4096)  # ticks or samples
    learning_rate: float = Field(default=3e-3, gt=0)
    state_weight: float = Field(default=1.0, ge=0)  # of the loss that sees a world's true state
    jitter: float | None = Field(default=None, ge=0)  # on numbers, in standard deviations
    augment: bool = True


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
        if not self.rig.actions:
            if self.rig.required:
                raise InputError("Any array may be missing. Remove `required` from the rig.")
            return self
        for key in "test", "sensors", "label":
            if getattr(self.data, key) != getattr(Data(), key):
                raise InputError(f"data.{key} is for the recipe `arrays`. Leave it out.")
        if _is_arrays(self.data.path):
            raise InputError(
                "Arrays have no actions to learn. Use: mm train arrays --data FILE.npz"
            )
        if not (self.rig.world or self.data.path):
            raise InputError("A robot learns from recordings. Give --data PATH.")
        return self

    @property
    def batch(self) -> int:
        """Ticks or samples in a step of fitting."""
        return self.policy.batch or (TICKS if self.rig.actions else SAMPLES)

    @property
    def jitter(self) -> float | None:
        """The noise on numeric readings in training, or None if no reading is augmented."""
        if not self.policy.augment:
            return None
        if self.rig.world:
            return 0.0
        usual = RECORDING_JITTER if self.rig.actions else ARRAY_JITTER
        return usual if self.policy.jitter is None else self.policy.jitter

    @property
    def steps(self) -> int:
        """Of fitting a policy. Recordings are small, so by default they get fewer."""
        return self.policy.steps or (WORLD_STEPS if self.rig.world else RECORDING_STEPS)

    @classmethod
    def load(cls, name: str, overrides: Sequence[str] = (), data: Path | None = None) -> Self:
        """Read a recipe's file or a shipped one, and apply `dotted.key=value` overrides.

        Paths in the file are relative to it; those given here, to the working folder.
        """
        if _is_arrays(Path(name)):
            raise InputError(f"{name} is data, not a recipe. Use: mm train arrays --data {name}")
        path = shipped.find("recipe", name)
        document = documents.read(path)
        if isinstance(rig := document.get("rig"), str) and (path.parent / rig).is_file():
            document["rig"] = str(path.parent / rig)
        _resolve_data(document, path.parent)
        settings = _settings(overrides) | ({"data.path": data} if data else {})
        if "rig" in settings:
            document["rig"] = settings.pop("rig")
        if isinstance(document.get("rig"), str):
            document["rig"] = Rig.load(document["rig"]).model_dump(exclude_defaults=True)
        for key, value in settings.items():
            _assign(document, key, value)
        _resolve_data(document, Path())
        if isinstance(rig := document.setdefault("rig", {}), dict) and not rig.keys() & {
            "actions",
            "world",
        }:
            its = documents.validate(Data, document.get("data", {}), f"Recipe {name}, data")
            document["rig"] = _rig_of_arrays(its, rig)
        if isinstance(fusion := document.get("fusion"), dict):
            fusion.setdefault("method", "f2c")
        return documents.validate(cls, document, f"Recipe {name}")


def _is_arrays(path: Path | None) -> bool:
    return bool(path and path.suffix.lower() == ".npz")


def _resolve_data(document: dict[str, Any], folder: Path) -> None:
    for key in "path", "test":
        if isinstance(its := document.get("data"), dict) and its.get(key):
            its[key] = (folder / Path(str(its[key])).expanduser()).resolve()


def _rig_of_arrays(data: Data, stated: dict[str, Any]) -> dict[str, Any]:
    if not (data.path and _is_arrays(data.path)):
        raise InputError(
            "A recipe with no rig, or whose rig has no `actions`, learns from arrays. Give "
            "--data FILE.npz, or a rig with actions."
        )
    file = Npz(data.path)
    names = [name for name in data.sensors or file.sensors if name != LABEL]
    return infer(file, names + [LABEL] * (bool(names) and data.label == "sensor"), stated)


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
