"""The one training loop. It can be killed at any moment, and resumes to the same result."""

import copy
import ctypes
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn

from mm_perception.errors import InputError
from mm_perception.files import replacing

WEIGHT_DECAY = 0.02
WARM_UP = 0.02  # of all steps
LARGEST_GRADIENT = 2.0
SAVE_EVERY = 20.0  # seconds
MAX_THREADS = 8
MALLOC = {-1: 2**29, -3: 2**25}  # glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD


def best_device() -> torch.device:
    """The GPU if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Resident:
    """Arrays to draw batches from. They stay on the GPU if they leave half its memory free."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._device, size = best_device(), sum(its.nbytes for its in arrays.values())
        fits = self._device.type == "cuda" and 2 * size < torch.cuda.mem_get_info()[0]
        self._home = self._device if fits else torch.device("cpu")
        self._tensors = {n: torch.from_numpy(its).to(self._home) for n, its in arrays.items()}

    def __getitem__(self, rows: Tensor | np.ndarray) -> dict[str, Tensor]:
        """Those rows of each, on the device that trains."""
        index = torch.as_tensor(rows, device=self._home)
        return {
            name: its.index_select(0, index.flatten()).unflatten(0, index.shape).to(self._device)
            for name, its in self._tensors.items()
        }


def tune_process() -> None:
    """Leave half the cores free, and keep freed memory for the next step.

    Torch's threads spin while they wait. With one on every core, any other busy process makes
    training ten times slower. Mapping each large tensor anew takes a fifth of a step.
    """
    torch.set_num_threads(min(max(joblib.cpu_count() // 2, 1), MAX_THREADS))
    for setting, size in MALLOC.items():
        ctypes.CDLL(None).mallopt(setting, size)


def _seed(seed: int) -> None:
    """`torch.manual_seed` takes milliseconds over the devices that are not there."""
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)


class Fit:
    """Minimises a model's named losses with AdamW, on one cosine schedule of `steps` steps.

    If `checkpoint` exists, the model and the optimiser go on from there.
    """

    def __init__(
        self, model: nn.Module, checkpoint: Path, *, steps: int, learning_rate: float, seed: int
    ) -> None:
        self._model = model.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.checkpoint = checkpoint
        self._steps, self._rate, self._seed = steps, learning_rate, seed
        self._optimiser = torch.optim.AdamW(
            model.parameters(), weight_decay=WEIGHT_DECAY, fused=True
        )
        self.step = 0
        if checkpoint.exists():
            saved = torch.load(checkpoint, best_device(), weights_only=True)
            model.load_state_dict(saved["model"])
            self._optimiser.load_state_dict(saved["optimiser"])
            self.step = saved["step"]

    def run(
        self, until: int, losses: Callable[[], dict[str, Tensor]], advance: Callable[[int], None]
    ) -> None:
        """Train up to step `until`. `losses` draws a batch, with torch's random numbers."""
        tune_process()
        parameters = list(self._model.train().parameters())
        saved_at, unproven = time.monotonic(), None if self.step else self._snapshot()
        while self.step < until:
            _seed(int(np.random.default_rng([self._seed, self.step]).integers(2**62)))
            done = (self.step + 1) / self._steps
            scale = min(done / WARM_UP, 1) * (1 + math.cos(math.pi * self.step / self._steps)) / 2
            self._optimiser.param_groups[0]["lr"] = self._rate * scale
            terms = losses()
            self._optimiser.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            gradients = [its.grad for its in parameters if its.grad is not None]
            if not (norm := nn.utils.get_total_norm(gradients, foreach=True)).isfinite():
                raise self._divergence(terms)
            if norm > LARGEST_GRADIENT:
                nn.utils.clip_grads_with_norm_(parameters, LARGEST_GRADIENT, norm, foreach=True)
            if unproven:  # only now is it known to give a finite loss
                self._save(unproven)
                unproven = None
            self._optimiser.step()
            self.step += 1
            advance(1)
            if self.step == until:
                self._save(self._snapshot())
            elif time.monotonic() - saved_at > SAVE_EVERY:
                saved_at, unproven = time.monotonic(), self._snapshot()

    @property
    def progress(self) -> float:
        """The share of all steps that is done."""
        return self.step / self._steps

    def _divergence(self, terms: dict[str, Tensor]) -> InputError:
        lost = [f"the {name} loss is {x.item()}" for name, x in terms.items() if not x.isfinite()]
        cause = ", ".join(lost) or "a gradient is not finite"
        kept = f" The last good checkpoint is {self.checkpoint}." * self.checkpoint.exists()
        return InputError(
            f"Training diverged at step {self.step}: {cause}. Lower policy.learning_rate.{kept}"
        )

    def _snapshot(self) -> dict[str, Any]:
        state = {"model": self._model.state_dict(), "optimiser": self._optimiser.state_dict()}
        return copy.deepcopy(state) | {"step": self.step}

    def _save(self, snapshot: dict[str, Any]) -> None:
        with replacing(self.checkpoint) as file:
            torch.save(snapshot, file)
