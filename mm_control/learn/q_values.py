"""What a team's choices are worth: each robot's values, and IQL's and QMIX's loss on them.

    L = huber(Q(h_t, a_t) - G_t)     G_t = r_t + discount * [(1 - lambda) Q'(t+1) + lambda G_{t+1}]

Q' is a slow copy's value of the best choices (double Q). IQL has such a term for each robot, and
QMIX (Rashid et al.) one for a monotonic mix of them, which may see every observation.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mm_perception.fusion.batch import where
from mm_perception.fusion.layers import mlp
from mm_perception.fusion.maro import Maro, Memory

LAMBDA = 0.6
MIXED, HYPER = 32, 64
ADVANTAGE = 0.1  # one choice changes little of a value, so that part begins small


class Replay(NamedTuple):
    """Episodes [step, episode, ...]. The first two have one step more."""

    given: list[Tensor]  # to each robot's memory
    joint: Tensor  # all observations, standardised
    choices: Tensor
    rewards: Tensor
    played: Tensor
    ended: Tensor

    def of(self, episodes: Tensor) -> "Replay":
        """Some of them."""
        return Replay([its[:, episodes] for its in self.given], *(x[:, episodes] for x in self[1:]))


class Head(nn.Module):
    """From a latent to the value of each choice."""

    def __init__(self, robot: Maro, width: int) -> None:
        super().__init__()
        self.network = mlp(robot.latent_size, width, width, 1 + len(robot.rig.choices))

    def forward(self, latent: Tensor) -> Tensor:
        """A common value, plus each choice's advantage."""
        made = self.network(latent)
        values: Tensor = made[..., :1] + ADVANTAGE * (made[..., 1:] - made[..., 1:].mean(-1, True))
        return values


class Mixer(nn.Module):
    """QMIX's: it never falls as a robot's value rises, so each can choose by itself."""

    def __init__(self, robots: int, joint: int) -> None:
        super().__init__()
        self._sizes = [robots * MIXED, MIXED, MIXED, 1]
        self.hyper = mlp(joint, HYPER, sum(self._sizes))

    def forward(self, values: Tensor, joint: Tensor) -> Tensor:
        """[..., 1] of values [..., robot]."""
        first, bias, second, offset = self.hyper(joint).split(self._sizes, -1)
        hidden = (first.abs().unflatten(-1, (-1, MIXED)) * values[..., None]).sum(-2) + bias
        mixed: Tensor = (functional.elu(hidden) * second.abs()).sum(-1, True) + offset
        return mixed


class Values(nn.Module):
    """All that the loss trains."""

    def __init__(self, robots: Sequence[Maro], width: int, *, mixed: bool) -> None:
        super().__init__()
        self.memories: Sequence[Memory] = nn.ModuleList(r.memory for r in robots)  # type: ignore[assignment]
        self.heads = nn.ModuleList(Head(robot, width) for robot in robots)
        joint = robots[0].context_size + sum(robots[0].feature_sizes)
        self.mixer = Mixer(len(robots), joint) if mixed else None

    def forward(self, replay: Replay) -> list[Tensor]:
        """Each robot's values [step, episode, choice]."""
        parts = zip(self.memories, self.heads, replay.given, strict=True)
        return [head(torch.cat([memory(given), given], -1)) for memory, head, given in parts]

    def of(self, values: Sequence[Tensor], choices: Tensor, joint: Tensor) -> Tensor:
        """Those of choices [..., robot]: each robot's, or their mix."""
        pairs = zip(values, choices.split(1, -1), strict=True)
        chosen = torch.cat([its.gather(-1, choice) for its, choice in pairs], -1)
        return self.mixer(chosen, joint) if self.mixer else chosen


class Learner(nn.Module):
    """The values and their slow copy. Rewards are scaled so that values are about 1."""

    def __init__(self, values: Values, discount: float, huber: float, rewards: Tensor) -> None:
        super().__init__()
        self.values, self.slow = values, copy.deepcopy(values).requires_grad_(False)
        self._discount, self._huber, self._mean = discount, huber, float(rewards.mean())
        self._scale = (1 - discount) ** 0.5 / (float(rewards.std(correction=0)) or 1)

    def follow(self) -> None:
        """Bring the slow copy up to date."""
        self.slow.load_state_dict(self.values.state_dict())

    def loss(self, replay: Replay) -> Tensor:
        """See the module's docstring."""
        values, discount = self.values(replay), self._discount
        with torch.no_grad():
            best = torch.stack([its.argmax(-1) for its in values], -1)
            later = self.slow.of(self.slow(replay), best, replay.joint)[1:]
            # With the mean reward taken from every step, an end is worth as much less for good.
            nothing = -self._mean * self._scale / (1 - discount)
            later = later.where(~replay.ended[..., None], nothing)
            goes_on = LAMBDA * replay.played.roll(-1, 0)[..., None]
            goes_on[-1] = 0
            rewards = (replay.rewards[..., None] - self._mean) * self._scale
            targets, kept = rewards + discount * (1 - goes_on) * later, discount * goes_on
            for step in reversed(range(len(targets) - 1)):
                targets[step].addcmul_(kept[step], targets[step + 1])
        made = self.values.of([its[:-1] for its in values], replay.choices, replay.joint[:-1])
        errors = functional.smooth_l1_loss(made, targets, reduction="none", beta=self._huber)
        return where(replay.played[..., None], errors.mean(-1))
