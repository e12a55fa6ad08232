"""The sections of a recipe, with each key's default and range."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mm_perception.communication import Communication
from mm_perception.documents import Section

MAX_EPISODES = 20_000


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
    trunk: bool = False  # the actor and the critic share their hidden layers
    critic: float = Field(default=0.5, gt=0)  # its loss's weight, in the layers that both share
    entropy: float = Field(default=0.01, ge=0)  # its weight, for a discrete action
    # A team's errors of value count as squared up to this. Less is more exact where little is left
    # to chance, but learns a median, which overlooks rare rewards.
    huber: float = Field(default=1.0, gt=0)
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
