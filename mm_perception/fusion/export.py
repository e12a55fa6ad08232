"""The one exporter: any method and its heads to ONNX graphs, checked against torch."""

import copy
import io
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mm_perception import evidence
from mm_perception.bundle import Bundle, decoder, encoder
from mm_perception.evidence import Evidence
from mm_perception.fusion.method import Method
from mm_perception.networks import Networks
from mm_perception.runtime import Graph, difference

OPSET = 18
CHECKED_TICKS = 12

Heads = Mapping[str, nn.Module]  # graph's name: what it makes of a latent
Readings = Mapping[str, np.ndarray]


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
        latent, carry = self.method.tick(features, mask, *(memory or (mask[:, :0], mask[:, :0])))
        return (latent, carry) if memory else (latent,)


class _Generator(nn.Module):
    """From a latent to one optional sensor's preprocessed reading."""

    def __init__(self, method: Method, index: int) -> None:
        super().__init__()
        self.method, self._index = method, index

    def forward(self, latent: Tensor) -> Tensor:
        code = self.method.code(self._index, latent[:, : self.method.options.latent])
        reading: Tensor = self.method.decoders[self._index](code)
        return reading


def export(method: Method, heads: Heads, readings: Readings, sent: np.ndarray) -> Bundle:
    """A bundle with no evidence yet, whose graphs agree with torch on the first of the readings."""
    method = copy.deepcopy(method).cpu().eval()
    heads = {name: copy.deepcopy(head).cpu().eval() for name, head in heads.items()} | {
        decoder(method.optional[index]): _Generator(method, index).eval()
        for index in range(len(method.decoders))
    }
    rig, graphs, inputs = method.rig, {}, {}
    for name, module in zip(rig.sensors, method.encoders, strict=True):
        reading = torch.from_numpy(readings[name][[0, 0]])
        graphs[encoder(name)] = _graph(module, {"reading": reading}, ["feature"])
        inputs[f"feature-{name}"] = torch.zeros(2, module.size)
    inputs["mask"], outputs = torch.ones(2, len(rig.sensors)), ["latent"]
    if method.looks_back:
        inputs |= {
            "carry": torch.zeros(2, method.whole_carry_size),
            "sent": torch.zeros(2, rig.action_size),
        }
        outputs.append("next_carry")
    graphs["fusion"] = _graph(_Fusion(method).eval(), inputs, outputs)
    graphs |= {name: head_graph(head, method.latent_size) for name, head in heads.items()}
    bundle = Bundle(rig, graphs, Evidence(), {})
    check(bundle, method, heads, readings, sent)
    return bundle


def head_graph(head: nn.Module, latent_size: int) -> bytes:
    """The graph of a module on the CPU that takes latents."""
    return _graph(head, {"latent": torch.zeros(2, latent_size)}, ["output"])


@torch.no_grad()
def check(
    bundle: Bundle, method: Method, heads: Heads, readings: Readings, sent: np.ndarray
) -> None:
    """Compare the deployed path with torch over a run of ticks, on each sensor subset."""
    rig, networks, count = bundle.rig, Networks(bundle), min(CHECKED_TICKS, len(sent))
    ready = {name: np.ascontiguousarray(readings[name][:count]) for name in rig.sensors}
    pairs = zip(method.encoders, ready.values(), strict=True)
    features = [module(torch.from_numpy(its)) for module, its in pairs]
    encoded = {name: networks.encode(name, its) for name, its in ready.items()}
    graphs = {name: Graph(bundle.graphs[name]) for name in heads}
    # Without memory the ticks are independent, and make one batch.
    steps = np.arange(count).reshape((-1, 1) if method.looks_back else (1, -1))
    for subset in evidence.subsets(method.optional, every_up_to=evidence.CHEAP_SUBSETS_UP_TO):
        present = [name for name in rig.sensors if name in subset or name not in method.optional]
        mask = torch.tensor([[float(name in present) for name in rig.sensors]] * steps.shape[1])
        carry, our_carry = torch.zeros(len(mask), method.whole_carry_size), None
        for rows in steps:
            given = [x[rows] for x in features]
            latent, carry = method.tick(given, mask, carry, torch.from_numpy(sent[rows]))
            ours, our_carry = networks.fuse(
                {n: encoded[n][rows] for n in present}, our_carry, sent[rows[0]]
            )
            results = {"latent": (ours, latent)}
            results |= {
                n: (graphs[n]({"latent": ours})[0], head(latent)) for n, head in heads.items()
            }
            for what, (got, wanted) in results.items():
                if apart := difference(got, wanted.numpy()):
                    raise ExportError(
                        f"With the sensors {present}, the exported {what} differs from torch's by "
                        f"{apart:.3g}. No bundle was written."
                    )


def _graph(module: nn.Module, inputs: Mapping[str, Tensor], outputs: list[str]) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*inputs, *outputs)},
            opset_version=OPSET,
            dynamo=False,  # tracing takes a thirtieth of the time
        )
    model = onnx.load_from_string(file.getvalue())
    # Tracing drops an input that the result does not depend on, yet every one will be fed.
    for name in sorted(inputs.keys() - {given.name for given in model.graph.input}):
        shape = ["batch", *inputs[name].shape[1:]]
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        )
    graph: bytes = model.SerializeToString()
    return graph
