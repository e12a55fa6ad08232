"""The recipe: how to make a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

import mm_sim
from mm_perception import documents, shipped
from mm_perception.batches import LABEL
from mm_perception.communication import EPISODE, Communication, check_fits
from mm_perception.data.inferred_rig import infer
from mm_perception.data.npz import Npz
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig

MAX_SEED = 2**31 - 1
MAX_EPISODES = 20_000
WORLD_STEPS, RECORDING_STEPS = 8000, 3000
TICKS, SAMPLES = 48, 64  # in a batch
IMITATION_RATE, REWARD_RATE = 3e-3, 1e-3
# For each learner from rewards: its steps in the world, and the ticks in a batch.
BY_REWARD = {"ppo": (2_000_000, 1024), "td3": (200_000, 256), "dqn": (500_000, 256)}
BY_REWARD |= dict.fromkeys(("qmix", "iql"), (1_200_000, 32))  # a team's batch is of episodes
TEAM_BASELINES, ROBOT_BASELINES = ("own", "shared", "message-dropout"), ("concat", "concat-dropout")
NOT_FOR_TEAMS = ("sensors", "unplugged", "dropout", "noise", "rollout", "epochs", "entropy")
MAX_ROLLOUT_BYTES = 2**30  # several copies of a rollout are held at once
REWARD_KEYS = (
    *("worlds", "unplugged", "dropout", "width", "discount", "noise"),
    *("rollout", "epochs", "entropy"),
)
RECORDING_JITTER, ARRAY_JITTER = 0.02, 0.15


def _listed(given: Any) -> Any:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


def _span(given: Any) -> Any:
    return sorted(given) if isinstance(given, list | tuple) else (given, given)


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, le=1)]


class Data(Section):
    """A robot's recordings, a file of arrays, or how much to collect from a simulated world."""

    path: Path | None = None
    test: Path | None = None  # arrays to score on; by default a fifth is held out
    sensors: Names | None = None  # arrays to use
    label: Literal["target", "sensor", "unseen"] = "target"  # its part in training the fusion
    demonstrations: int = Field(default=400, ge=1, le=MAX_EPISODES)  # by the expert, with noise
    rounds: int = Field(default=2, ge=0, le=20)  # where the policy acts and the expert corrects
    corrections: int = Field(default=200, ge=1, le=MAX_EPISODES)  # episodes in each of those


class Learner(Section):
    """How the policy, and the fusion with it, is fitted."""

    learner: Literal["imitation", "ppo", "td3", "dqn", "qmix", "iql"] = "imitation"
    sensors: Names | None = Field(default=None, min_length=1)  # that it may use in training
    steps: int | None = Field(default=None, ge=1)
    batch: int | None = Field(default=None, ge=8, le=4096)  # ticks or samples
    learning_rate: float | None = Field(default=None, gt=0)
    state_weight: float = Field(default=1.0, ge=0)  # of the loss that sees a world's true state
    jitter: float | None = Field(default=None, ge=0)  # on numbers, in standard deviations
    augment: bool = True
    # From rewards:
    worlds: int | None = Field(default=None, ge=2, le=4096)  # that play at once
    unplugged: Share = 0.0  # of the episodes, in which only some of its sensors are there
    # The chance that each is missing at a tick. Every episode draws its own between these two.
    dropout: Annotated[tuple[Share, Share], BeforeValidator(_span)] = (0.0, 0.0)
    width: int = Field(default=128, ge=8, le=2048)  # of each of two hidden layers
    discount: float = Field(default=0.99, gt=0, lt=1)
    noise: float = Field(default=0.6, gt=0, le=2)  # that explores, as a share of an action's reach
    # By PPO:
    rollout: int = Field(default=32, ge=8, le=4096)  # ticks of each world between updates
    epochs: int = Field(default=4, ge=1, le=100)  # passes over them
    entropy: float = Field(default=0.01, ge=0)  # its weight, for a discrete action
    communication: Communication | None = None  # within a team; by default drawn for each episode


class Pretraining(Section):
    """How the fusion learns from random play, before a policy learns from rewards."""

    ticks: int = Field(default=100_000, ge=100, le=10**7)
    steps: int = Field(default=2000, ge=0)
    batch: int = Field(default=256, ge=8, le=4096)
    learning_rate: float = Field(default=2e-3, gt=0)


class Measurement(Section):
    """How the evidence is measured. The blind baseline and holding still always are."""

    episodes: int = Field(default=200, ge=1, le=MAX_EPISODES)  # for each condition
    baselines: tuple[str, ...] = ()


class Recipe(Section):
    """A recipe's file states only what differs from these defaults."""

    rig: Rig
    seed: int = Field(default=0, ge=0, le=MAX_SEED)
    data: Data = Data()
    fusion: dict[str, Any] = {"method": "f2c"}  # noqa: RUF012 (its method checks the rest)
    pretraining: Pretraining = Pretraining()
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
        if not (self.rig.world or self.data.path or self.by_reward):
            raise InputError("A robot learns from recordings. Give --data PATH.")
        return self

    @model_validator(mode="after")
    def _check_learner(self) -> Self:
        rig, policy, learner = self.rig, self.policy, self.policy.learner
        rig.check_sensors(policy.sensors or ())
        if policy.sensors and not rig.actions:
            raise InputError("Arrays have no policy. Choose among them with data.sensors.")
        what, *fitting = (
            ("team's", "qmix", "iql")
            if rig.team
            else ("discrete", "ppo", "dqn")
            if rig.choices
            else ("continuous", "imitation", "ppo", "td3")
        )
        if learner not in fitting:
            raise InputError(
                f"policy.learner={learner} cannot learn a {what} action. "
                f"Use {' or '.join(fitting)}."
            )
        if not self.by_reward:
            keys = [
                f"policy.{k}" for k in REWARD_KEYS if getattr(policy, k) != getattr(Learner(), k)
            ]
            for key in keys + ["pretraining"] * (self.pretraining != Pretraining()):
                raise InputError(f"{key} is for learning from rewards. Leave it out, or use ppo.")
        elif not rig.world or self.data != Data():
            raise InputError(
                f"policy.learner={learner} learns from a world's rewards, and takes no `data`. "
                "Use a simulated rig without it, or policy.learner=imitation."
            )
        return self

    @model_validator(mode="after")
    def _check_team(self) -> Self:
        rig, policy = self.rig, self.policy
        for name in self.evidence.baselines:
            check_known("baseline", name, TEAM_BASELINES if rig.team else ROBOT_BASELINES)
        if not rig.team:
            if policy.communication is not None:
                raise InputError("policy.communication is for a team. Leave it out.")
            return self
        if rig.teammates:
            raise InputError("A team trains together. Give the rig an action for every robot.")
        keys = [f"policy.{k}" for k in NOT_FOR_TEAMS if getattr(policy, k) != getattr(Learner(), k)]
        for key in keys + ["pretraining"] * (self.pretraining != Pretraining()):
            raise InputError(f"{key} is not for a team. Leave it out.")
        check_fits(policy.communication, len(rig.robots))
        return self

    @property
    def links(self) -> Communication:
        """A team's communication in training."""
        return EPISODE if self.policy.communication is None else self.policy.communication

    def told(self, options: Section) -> dict[str, Any]:
        """What a bundle keeps of it, with the fusion's options as they were resolved."""
        resolved = self.model_copy(update={"fusion": options.model_dump()})
        return resolved.model_dump(mode="json", exclude={"rig"})

    @property
    def by_reward(self) -> bool:
        """Whether the policy learns from rewards, and not from a teacher."""
        return self.policy.learner in BY_REWARD

    @property
    def learning_rate(self) -> float:
        """The policy's largest."""
        return self.policy.learning_rate or (REWARD_RATE if self.by_reward else IMITATION_RATE)

    @property
    def batch(self) -> int:
        """Ticks or samples in a step of fitting."""
        if self.by_reward:
            return self.policy.batch or BY_REWARD[self.policy.learner][1]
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
        """In the world, from rewards; or else of fitting. Recordings are small, and get fewer."""
        if self.by_reward:
            return self.policy.steps or BY_REWARD[self.policy.learner][0]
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
            document["rig"] = mm_sim.load_rig(document["rig"]).model_dump(exclude_defaults=True)
        for key, value in settings.items():
            _assign(document, key, value)
        _resolve_data(document, Path())
        if isinstance(rig := document.setdefault("rig", {}), dict) and not rig.keys() & {
            "actions",
            "world",
        }:
            its = documents.validate(Data, document.get("data", {}), f"Recipe {name}, data")
            document["rig"] = _rig_of_arrays(its, rig)
        elif isinstance(rig, dict) and not rig.keys() & {"sensors", "actions"}:
            rig = document["rig"] = mm_sim.completed(rig, f"Recipe {name}, rig").model_dump()
        if isinstance(fusion := document.setdefault("fusion", {}), dict):
            fusion.setdefault(
                "method", "maro" if isinstance(rig, dict) and rig.get("team") else "f2c"
            )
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
