"""MARO (Vasco's thesis, chapter 8): one robot's way of fusing its teammates' observations.

A recurrent predictor gives a Gaussian over the change in every robot's observation,

    L = -log N(o_{t+1} - o_t | mean_t, deviation_t)        (mean_t, deviation_t) = f(o_0 ... o_t)

on complete episodes. Each robot runs its own copy. It fills a gap with its last estimate plus the
predicted change, and feeds that back. With `commands`, which the thesis lacks, f also gets that
robot's own choices.

A second LSTM, the policy's memory, reads the result.
"""

from itertools import accumulate
from typing import Any, Literal

import torch
from pydantic import Field, StrictBool
from torch import Tensor, nn

from mm_perception.documents import Section
from mm_perception.fusion import method
from mm_perception.fusion.batch import Batch, where
from mm_perception.fusion.method import Fused, Losses, Method
from mm_perception.rig import Rig

LOG_DEVIATION = 4.0  # its largest magnitude
WILD = 50.0  # deviations, beyond which a teammate's observation counts as lost


class Options(Section):
    """What a team's recipe may say under `fusion`."""

    method: Literal["maro"] = "maro"
    teammates: StrictBool = True  # without them, a robot acts on its own observation alone
    predict: StrictBool = True  # or else a gap is filled with zeros
    commands: StrictBool = True  # the predictor knows what its own robot chose
    flags: StrictBool = True  # the policy is told who was heard
    memory: int = Field(default=48, ge=8, le=1024)  # the width of each LSTM


class Memory(nn.Module):
    """A linear layer and an LSTM."""

    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        self.entry, self.lstm = nn.Linear(given, width), nn.LSTM(width, width)

    def forward(self, inputs: Tensor) -> Tensor:
        """The outputs of whole episodes [time, batch, given]."""
        outputs: Tensor = self.lstm(self.entry(inputs).relu())[0]
        return outputs

    def tick(self, inputs: Tensor, state: Tensor) -> Tensor:
        """The next state [batch, 2 * width], whose first half is the output."""
        weights: Any = self.lstm.all_weights[0]
        return torch.cat(
            torch.lstm_cell(self.entry(inputs).relu(), state.chunk(2, -1), *weights), -1
        )


class Predictor(nn.Module):
    """The one that a team shares. Observations are standardised, and side by side."""

    moves: Tensor  # false for what never changed within an episode, such as a landmark

    def __init__(self, team: Rig, options: Options) -> None:
        super().__init__()
        size, width = sum(sensor.shape[0] for sensor in team.sensors.values()), options.memory
        counts = [len(group.choices or ()) for group in team.actions.values()]
        self._firsts = list(accumulate(counts, initial=0))  # of each robot's flags for its choices
        self._flags = options.commands * self._firsts[-1]
        given = size + self._flags
        self.memory, self.head = Memory(given, width), nn.Linear(width + given, 2 * size)
        self.register_buffer("moves", torch.ones(size, dtype=torch.bool))

    def given(self, observations: Tensor, robot: int, chosen: Tensor) -> Tensor:
        """What the memory reads, for a robot's choices [..., 1]."""
        flags = chosen + self._firsts[robot] == torch.arange(self._flags, device=chosen.device)
        return torch.cat([observations, flags.float()], -1)

    def change(self, output: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log deviation, from what the memory gave and was given."""
        mean, raw = self.head(torch.cat([output, given], -1)).chunk(2, -1)
        return mean * self.moves, LOG_DEVIATION * (raw / LOG_DEVIATION).tanh()

    def loss(self, observations: Tensor, choices: Tensor, played: Tensor) -> Tensor:
        """On episodes [time + 1, batch, size], where `played`. Each robot tells of a share."""
        changes = observations.diff(dim=0)
        self.moves |= (changes[played] != 0).any(0)
        count = choices.shape[-1]
        parts = zip(
            observations[:-1].tensor_split(count, 1), choices.tensor_split(count, 1), strict=True
        )
        given = torch.cat(
            [self.given(o, r, c[..., r : r + 1]) for r, (o, c) in enumerate(parts)], 1
        )
        mean, spread = self.change(self.memory(given), given)
        surprise = spread + ((changes - mean) / spread.exp()).square() / 2
        return where(played[..., None], (surprise * self.moves).mean(-1))


class Maro(Method):
    """The state is the policy's memory, and then what that was given.

    That is each teammate's observation or its estimate, any flags, and the last choice. The carry
    is the policy's memory; the predictor's; the last estimates; and a flag for a past tick.
    """

    def __init__(self, rig: Rig, options: Options, predictor: Predictor) -> None:
        sizes = [rig.sensors[name].shape[0] for name in rig.optional]
        told = sum(sizes) + options.flags * len(sizes) + len(rig.choices)
        super().__init__(rig, method.Options(method="maro", latent=options.memory + told))
        self.settings, self.predictor = options, predictor
        self.memory = Memory(told + self.context_size, options.memory)
        self._own = list(rig.sensors).index(rig.required[0])
        self._parts = [2 * options.memory, 2 * options.memory, sum(self._sizes), 1]
        self.carry_size = sum(self._parts)

    def fuse(
        self,
        features: list[Tensor],
        present: list[Tensor],
        context: Tensor,
        carry: Tensor,
        sent: Tensor,
    ) -> Fused:
        """See the module's docstring."""
        settings = self.settings
        remembered, predicting, joint, begun = carry.split(self._parts, -1)
        heard = [
            here & (feature.abs().amax(-1, keepdim=True) < (WILD if settings.teammates else 0))
            for feature, here in zip(features, present, strict=True)
        ]
        expected = torch.zeros_like(joint)
        if settings.predict:
            given = self.predictor.given(joint, self._own, sent)
            predicting = begun * self.predictor.memory.tick(given, predicting)
            change, _ = self.predictor.change(predicting.chunk(2, -1)[0], given)
            expected = begun * (joint + change).clamp(-WILD, WILD)
        others = (expected.split(self._sizes, -1)[index] for index in self._optional)
        estimates = list(map(torch.where, heard, features, others))
        joint = torch.cat([*estimates[: self._own], context, *estimates[self._own :]], -1)
        flags = [here.float() for here in heard if settings.flags]
        told = torch.cat([*estimates, *flags, self.spelt_out(sent) * begun], -1)
        remembered = self.memory.tick(torch.cat([told, context], -1), remembered)
        carry = torch.cat([remembered, predicting, joint, torch.ones_like(begun)], -1)
        return Fused(torch.cat([remembered.chunk(2, -1)[0], told], -1), carry)

    def losses(self, batch: Batch) -> Losses:
        """A robot has none. The team's is `Predictor.loss`."""
        return {}


class Belief(nn.Module):
    """From a robot's latent to what it takes a teammate's observation to be."""

    def __init__(self, robot: Maro, teammate: str) -> None:
        super().__init__()
        index = robot.optional.index(teammate)
        start = robot.settings.memory + sum(robot.feature_sizes[:index])
        self._span = slice(start, start + robot.feature_sizes[index])
        self.standardise: Any = robot.encoders[list(robot.rig.sensors).index(teammate)].standardise

    def forward(self, latent: Tensor) -> Tensor:
        """In the observation's own units."""
        made: Tensor = self.standardise.mean + self.standardise.deviation * latent[:, self._span]
        return made
