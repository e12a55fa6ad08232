"""The one exporter: any method and policy to ONNX graphs, checked against torch."""

import copy
import logging
import warnings
from collections.abc import Mapping

import numpy as np
import torch
from onnxscript import ir
from torch import Tensor, nn

from mm_perception import evidence
from mm_perception.bundle import Bundle, encoder
from mm_perception.data.episodes import Episodes
from mm_perception.evidence import Evidence
from mm_perception.fusion.method import Method
from mm_perception.networks import Networks
from mm_perception.runtime import Graph

OPSET = 18
CHECKED_TICKS = 12
TOLERANCE = 2e-3


class ExportError(RuntimeError):
    """The exported graphs do not compute what was trained."""


class _Fusion(nn.Module):
    """A method's tick with flat arguments: the features, the mask, then any carry and command."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        count = len(self.method.encoders)
        features, mask, memory = inputs[:count], inputs[count], inputs[count + 1 :]
        latent, fused = self.method(features, mask, *(memory or (mask[:, :0], mask[:, :0])))
        return (latent, fused.carry) if memory else (latent,)


def export(method: Method, policy: nn.Module, episodes: Episodes) -> Bundle:
    """A bundle with no evidence yet, whose graphs agree with torch on the first of `episodes`."""
    method, policy = copy.deepcopy(method).cpu().eval(), copy.deepcopy(policy).cpu().eval()
    rig, graphs, inputs = method.rig, {}, {}
    for name, module in zip(rig.sensors, method.encoders, strict=True):
        reading = torch.from_numpy(episodes.readings[name][[0, 0]])
        graphs[encoder(name)] = _graph(module, {"reading": reading}, ["feature"])
        inputs[f"feature-{name}"] = torch.zeros(2, module.size)
    inputs["mask"], outputs = torch.ones(2, len(rig.sensors)), ["latent"]
    if method.carry_size:
        inputs |= {
            "carry": torch.zeros(2, method.carry_size),
            "sent": torch.zeros(2, rig.action_size),
        }
        outputs.append("next_carry")
    graphs["fusion"] = _graph(_Fusion(method).eval(), inputs, outputs)
    graphs["policy"] = _graph(policy, {"latent": torch.zeros(2, method.latent_size)}, ["action"])
    bundle = Bundle(rig, graphs, Evidence(), {})
    check(bundle, method, policy, episodes)
    return bundle


@torch.no_grad()
def check(bundle: Bundle, method: Method, policy: nn.Module, episodes: Episodes) -> None:
    """Compare the deployed path with torch over a run of ticks, on each sensor subset."""
    rig, ticks = bundle.rig, range(min(CHECKED_TICKS, len(episodes)))
    networks, exported_policy = Networks(bundle), Graph(bundle.graphs["policy"])
    features = [
        module(torch.from_numpy(episodes.readings[name][ticks]))
        for name, module in zip(rig.sensors, method.encoders, strict=True)
    ]
    for subset in evidence.subsets(rig.optional):
        present = [name for name in rig.sensors if name in subset or name in rig.required]
        mask = torch.tensor([[name in present for name in rig.sensors]], dtype=torch.float32)
        carry = torch.zeros(1, method.carry_size)
        our_carry = None
        for tick in ticks:
            sent = episodes.sent[tick]
            latent, fused = method(
                [x[[tick]] for x in features], mask, carry, torch.tensor(sent[None])
            )
            carry = fused.carry
            encoded = {n: networks.encode(n, episodes.readings[n][[tick]]) for n in present}
            ours, our_carry = networks.fuse(encoded, our_carry, sent)
            action = exported_policy({"latent": ours})[0]
            for what, got, wanted in ("latent", ours, latent), ("action", action, policy(latent)):
                if np.abs(got - wanted.numpy()).max() <= TOLERANCE * max(wanted.abs().max(), 1):
                    continue
                raise ExportError(
                    f"With the sensors {present}, the exported {what} differs from torch's by "
                    f"{np.abs(got - wanted.numpy()).max():.3g}. No bundle was written."
                )


def _graph(module: nn.Module, inputs: Mapping[str, Tensor], outputs: list[str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    batched = torch.export.ShapesCollection()
    for example in inputs.values():
        batched[example] = {0: torch.export.Dim.DYNAMIC}
    arguments = tuple(inputs.values())
    with warnings.catch_warnings(action="ignore"):
        shapes = batched.dynamic_shapes(module, arguments)
        traced = torch.export.export(module, arguments, dynamic_shapes=shapes, strict=False)
        program = torch.onnx.export(
            traced,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    # Its notes hold stack traces, with the paths of the machine that trained it.
    ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    graph: bytes = program.model_proto.SerializeToString()
    return graph
