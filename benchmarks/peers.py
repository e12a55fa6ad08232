"""Training beside the peers' own code, on one core.

    python benchmarks/peers.py gmc FOLDER    # a checkout of github.com/miguelsvasco/gmc
    python benchmarks/peers.py multivae      # after: pip install multivae

The data is random, which does not change the time.
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch
from torch import Tensor, nn

from mm_control.tables import table
from mm_perception.fusion import METHODS, checked_options
from mm_perception.fusion.fit import Fit, Resident
from mm_perception.fusion.method import Method
from mm_perception.rig import Rig

# The authors' settings for Pendulum.
EPOCHS, PAIRS, BATCH, FRAMES, BEFORE_UPDATES = 500, 20_000, 128, 150_000, 25_000
SAMPLES, SMALL_BATCH, LATENT, TURNS = 1536, 64, 32, 4
SETS = {
    "six vectors": {
        f"view{size}": {"kind": "vector", "names": list(map(str, range(size)))}
        for size in (76, 216, 64, 240, 47, 6)
    },
    "two pictures": {name: {"kind": "picture", "dimensions": (28, 28)} for name in "ab"},
}


def seconds(work: Callable[[], object], count: int = 1) -> float:
    """Of processor time, for each call."""
    began = time.process_time()
    for _ in range(count):
        work()
    return (time.process_time() - began) / count


def gmc(folder: Path, updates: int) -> None:
    """Their updates of GMC and of DDPG, extrapolated. Their world and loaders are left out."""
    sys.path.insert(0, str(folder))
    # Only a base class is taken from Lightning, and nothing that is timed from these others.
    lightning = SimpleNamespace(LightningModule=nn.Module)
    sys.modules |= dict.fromkeys(
        ["pytorch_lightning", "pytorch_lightning.core.lightning"], lightning
    )
    for name in "gym.wrappers.time_limit", "gmc_code.rl.data_modules.MultiAtari_dataset":
        sys.modules[name] = MagicMock()
    from gmc_code.rl.architectures.downstream.buffers import PendulumReplayMemory
    from gmc_code.rl.architectures.downstream.ddpg import DDPG
    from gmc_code.rl.architectures.models.gmc import PendulumGMC
    from gmc_code.rl.modules.trainers.controller_trainer import DDPGLearner

    model, controller = PendulumGMC("gmc", 64, 10), DDPG(10, 1, [[256, 256]] * 2)
    adam, batch = torch.optim.Adam(model.parameters()), [torch.rand(BATCH, 2, 60, 60)]
    batch.append(torch.rand(BATCH, 2, 3, 2))

    def update() -> None:
        adam.zero_grad()
        model.training_step(batch, {"temperature": 0.1})[0].backward()
        adam.step()

    memory = PendulumReplayMemory(BEFORE_UPDATES)
    for _ in range(1000):
        memory.push(torch.rand(1, 10), torch.rand(1), torch.rand(1, 10), torch.rand(1), False)
    learner = DDPGLearner.__new__(DDPGLearner)
    nn.Module.__init__(learner)
    vars(learner).update(controller=controller, memory=memory, batch_size=BATCH, device="cpu")
    vars(learner).update(gamma=0.99, tau=0.001)
    learner.actor_optim = torch.optim.Adam(controller.actor.parameters())
    learner.critic_optim = torch.optim.Adam(controller.critic.parameters())
    parts = {
        "GMC's updates": (update, EPOCHS * PAIRS // BATCH),
        "DDPG's updates": (learner.optimize_model, FRAMES - BEFORE_UPDATES),
        "Encoding each frame": (lambda: model.encode([its[:1] for its in batch]), FRAMES),
    }
    rows = [["", "ms each", "times", "minutes"]]
    for name, (work, count) in parts.items():
        each = seconds(work) and seconds(work, updates)
        rows.append([name, f"{1000 * each:.1f}", str(count), f"{each * count / 60:.1f}"])
    print(table(rows))


def _our_epoch(method: Method, data: dict[str, np.ndarray], folder: Path) -> Callable[[], None]:
    steps, readings = SAMPLES // SMALL_BATCH, Resident(data)
    fit = Fit(method, folder / "ours.pt", steps=10**4, learning_rate=1e-3, seed=0)
    present, sent = (
        torch.ones(1, SMALL_BATCH, len(data), dtype=bool),
        torch.zeros(1, SMALL_BATCH, 0),
    )
    fit._save = fit._snapshot = lambda *_: None  # their epoch writes no checkpoint either

    def losses() -> dict[str, Tensor]:
        batch = readings[torch.randint(SAMPLES, (1, SMALL_BATCH))]
        return method.unroll(batch, present, sent, None, fit.progress, only_losses=True)[1]

    return lambda: fit.run(fit.step + steps, losses, lambda _: None)


def _their_epoch(method: Method, data: dict[str, np.ndarray], folder: Path) -> Callable[[], None]:
    from multivae import models
    from multivae.data.datasets.base import MultimodalBaseDataset
    from multivae.models.base import BaseDecoder, BaseEncoder, ModelOutput
    from multivae.trainers import BaseTrainer, BaseTrainerConfig

    class Encoder(BaseEncoder):
        def __init__(self, *parts: nn.Module) -> None:
            super().__init__()
            self.parts, self.latent_dim = nn.Sequential(*parts), LATENT

        def forward(self, readings: Tensor) -> ModelOutput:
            mean, log_variance = self.parts(readings).chunk(2, -1)
            return ModelOutput(embedding=mean, log_covariance=log_variance)

    class Decoder(BaseDecoder):
        def __init__(self, network: nn.Module) -> None:
            super().__init__()
            self.network = network

        def forward(self, code: Tensor) -> ModelOutput:
            return ModelOutput(reconstruction=self.network(code))

    kind, least = type(method).__name__, {}
    if kind == "MMVAE":  # one sample of a Gaussian, as ours takes; its default of 10 is slower
        least = {"K": 1, "prior_and_posterior_dist": "normal", "loss": "iwae_looser"}
    sizes = {name: its.shape[1:] for name, its in data.items()}
    settings = getattr(models, f"{kind}Config")(len(data), LATENT, input_dims=sizes, **least)
    pairs = zip(data, method.encoders, method.experts, strict=True)
    model = getattr(models, kind)(
        settings,
        {name: Encoder(encoder, expert.network) for name, encoder, expert in pairs},
        {name: Decoder(its.network) for name, its in zip(data, method.decoders, strict=True)},
    )
    trainer = BaseTrainer(
        model,
        MultimodalBaseDataset({name: torch.from_numpy(its) for name, its in data.items()}),
        training_config=BaseTrainerConfig(str(folder), per_device_train_batch_size=SMALL_BATCH),
    )
    trainer.prepare_training()
    return partial(trainer.train_step, 1)


def multivae() -> None:
    """An epoch with the same networks, samples and batches, in turns."""
    rows = [["", "", "ours, s", "MultiVae, s", ""]]
    for (name, sensors), kind in itertools.product(SETS.items(), ("mvae", "mmvae")):
        rig, rng = Rig(rate=1, sensors=sensors), np.random.default_rng(0)
        data = {n: rng.random((SAMPLES, *s.shape), np.float32) for n, s in rig.sensors.items()}
        options = checked_options({"method": kind, "faithful": True, "latent": LATENT})
        with tempfile.TemporaryDirectory() as folder:
            makers = _our_epoch, _their_epoch
            sides = [make(METHODS[kind](rig, options), data, Path(folder)) for make in makers]
            turns = [[seconds(side) for side in sides] for _ in range(TURNS)]
        ours, theirs = map(median, zip(*turns[1:], strict=True))
        rows.append([name, kind, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"])
    print(table(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", choices=["gmc", "multivae"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    parser.add_argument("--updates", type=int, default=200)
    given = parser.parse_args()
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    torch.set_num_threads(1)
    gmc(given.folder, given.updates) if given.peer == "gmc" else multivae()
