"""The recipe: how to make a bundle."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

import mm_sim
from mm_control.recipe_document import assembled, is_arrays
from mm_control.recipe_sections import Data, Learner, Measurement, Pretraining
from mm_perception import documents
from mm_perception.communication import EPISODE, Communication, check_fits
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig

MAX_SEED = 2**31 - 1
WORLD_STEPS, RECORDING_STEPS = 8000, 3000
TICKS, SAMPLES = 48, 64  # in a batch
IMITATION_RATE, REWARD_RATE = 3e-3, 1e-3
# For each learner from rewards: its steps in the world, and the ticks in a batch.
BY_REWARD = {"ppo": (2_000_000, 1024), "td3": (200_000, 256), "dqn": (500_000, 256)}
BY_REWARD |= dict.fromkeys(("qmix", "iql"), (1_200_000, 32))  # a team's batch is of episodes
TEAM_BASELINES, ROBOT_BASELINES = ("own", "shared", "message-dropout"), ("concat", "concat-dropout")
PPO_KEYS = "rollout", "epochs", "trunk", "critic", "entropy"
NOT_FOR_TEAMS = "sensors", "unplugged", "dropout", "noise", *PPO_KEYS
OFF_POLICY_WORLDS, HEAVY_WORLDS = 16, 16  # by default; at most
MAX_HELD = 2**31  # bytes of readings, of which training makes a few copies
REWARD_KEYS = "worlds", "unplugged", "dropout", "width", "discount", "noise", *PPO_KEYS
RECORDING_JITTER, ARRAY_JITTER = 0.02, 0.15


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
        if is_arrays(self.data.path):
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
            for key in "communication", "huber":
                if getattr(policy, key) != getattr(Learner(), key):
                    raise InputError(f"policy.{key} is for a team. Leave it out.")
            return self
        if rig.teammates:
            raise InputError("A team trains together. Give the rig an action for every robot.")
        keys = [f"policy.{k}" for k in NOT_FOR_TEAMS if getattr(policy, k) != getattr(Learner(), k)]
        for key in keys + ["pretraining"] * (self.pretraining != Pretraining()):
            raise InputError(f"{key} is not for a team. Leave it out.")
        check_fits(policy.communication, len(rig.robots))
        return self

    @property
    def worlds(self) -> int:
        """How many play at once."""
        usual = mm_sim.kind(self.rig).AT_ONCE
        off_policy = self.policy.learner in ("td3", "dqn")
        return self.policy.worlds or (min(usual, OFF_POLICY_WORLDS) if off_policy else usual)

    def check_memory(self) -> None:
        """Refuse to learn from rewards in more than about 8 GB."""
        sensors, kind = self.rig.sensors.values(), mm_sim.kind(self.rig)
        sizes = [math.prod(its.shape) * np.dtype(its.DTYPE).itemsize for its in sensors]
        remembered = sum(4 * math.prod(its.shape) * ((its.history or 1) - 1) for its in sensors)
        rollout = mm_sim.team_kind(self.rig).LONGEST if self.rig.team else self.policy.rollout
        held = {
            "policy.worlds or policy.rollout": self.worlds * rollout * (sum(sizes) + remembered)
        }
        held["pretraining.ticks"] = self.pretraining.ticks * sum(sizes) * (not self.rig.team)
        for keys, size in held.items():
            if size > MAX_HELD:
                raise InputError(
                    f"Training would hold {size / 1e9:.1f} GB of readings, and the limit is "
                    f"{MAX_HELD / 1e9:.1f}. Lower {keys}."
                )
        if not kind.LIGHT and self.worlds > HEAVY_WORLDS:
            raise InputError(f"Each world takes 0.3 GB. Lower policy.worlds to {HEAVY_WORLDS}.")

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
        return documents.validate(cls, assembled(name, overrides, data), f"Recipe {name}")
