"""An untrained model, both as a bundle and in plain torch, for timing the one against the other."""

import timeit
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np
import torch

from mm_perception.bundle import Bundle
from mm_perception.fusion import METHODS, checked_options
from mm_perception.fusion.export import export
from mm_perception.fusion.fit import best_device
from mm_perception.fusion.layers import HIDDEN, mlp
from mm_perception.rig import Rig

THREADS = {1, torch.get_num_threads()}


class Eager:
    """Acts as a tutorial would: with no health and no guard."""

    def __init__(self, rig: Rig, method: str, encoder: str) -> None:
        torch.manual_seed(0)
        options = checked_options({"method": method, "encoder": encoder, "weight": 0})
        self._rig, self._method = rig, METHODS[method](rig, options)
        self._policy = mlp(self._method.latent_size, HIDDEN, HIDDEN, rig.action_size)
        self._model = torch.nn.ModuleList([self._method, self._policy]).eval()

    def export(self, ready: Mapping[str, np.ndarray], weights: Path) -> Bundle:
        """Settle it on preprocessed readings, save its weights, and return it as a bundle."""
        for module in self._model.modules():
            if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                module.momentum = 1.0
        with torch.no_grad():
            for name, encoder in zip(self._rig.sensors, self._method.encoders, strict=True):
                encoder.train()(torch.from_numpy(ready[name][::4].copy()))
        torch.save(self._model.eval().state_dict(), weights)
        sent = np.zeros((2, self._rig.action_size), np.float32)
        return export(self._method, {"policy": self._policy}, ready, sent)

    def load(self, weights: Path) -> None:
        """Get ready to act, on the device and with as many threads as are quickest."""
        self._model.load_state_dict(torch.load(weights, weights_only=True))
        blank = {name: np.zeros(its.shape, its.DTYPE) for name, its in self._rig.sensors.items()}

        def seconds(way: tuple[torch.device, int]) -> float:
            self._use(*way)
            return min(timeit.repeat(lambda: self.act(self.fuse(blank)), number=3))

        self._use(*min(product({torch.device("cpu"), best_device()}, THREADS), key=seconds))

    def _use(self, device: torch.device, threads: int) -> None:
        torch.set_num_threads(threads)
        self._model.to(device)
        self._device, self._sent = device, torch.zeros(1, self._rig.action_size, device=device)
        self._carry = torch.zeros(1, self._method.whole_carry_size, device=device)

    @torch.inference_mode()
    def fuse(self, ready: Mapping[str, np.ndarray]) -> np.ndarray:
        """The latent of one tick's readings, which have the encoders' sizes."""
        features = [
            encoder(torch.from_numpy(ready[name])[None].to(self._device))
            if name in ready
            else torch.zeros(1, encoder.size, device=self._device)
            for name, encoder in zip(self._rig.sensors, self._method.encoders, strict=True)
        ]
        mask = torch.tensor([[float(n in ready) for n in self._rig.sensors]], device=self._device)
        latent, self._carry = self._method.tick(features, mask, self._carry, self._sent)
        return latent[0].cpu().numpy()

    @torch.inference_mode()
    def act(self, latent: np.ndarray) -> np.ndarray:
        """The action for it."""
        self._sent = self._policy(torch.from_numpy(latent)[None].to(self._device))
        return self._sent[0].cpu().numpy()
