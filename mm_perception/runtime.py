"""Running a bundle's graphs with ONNX Runtime, on a GPU where that really works."""

import ctypes
from collections.abc import Mapping

import numpy as np
import onnxruntime

from mm_perception.errors import InputError, check_known

PROVIDERS = ("auto", "cpu", "cuda")
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

onnxruntime.set_default_logger_severity(4)  # what fails is raised or reported by this module


class Graph:
    """One ONNX graph. Each input and output has the batch as its first axis."""

    def __init__(self, graph: bytes, provider: str = "cpu") -> None:
        check_known("provider", provider, PROVIDERS)
        session = _on_cuda(graph) if provider != "cpu" else "not asked for"
        if isinstance(session, str):
            if provider == "cuda":
                raise InputError(f"The provider cuda cannot run here: {session}. Use cpu or auto.")
            try:
                session = _open(graph, [CPU])
            except Exception as error:  # ONNX Runtime's errors share no narrower class
                raise InputError(
                    f"ONNX Runtime cannot load a graph of the bundle: {error}. "
                    "Upgrade onnxruntime, or train the bundle again."
                ) from None
        self._session = session
        self.provider: str = session.get_providers()[0]
        self.shapes = {given.name: tuple(given.shape[1:]) for given in session.get_inputs()}

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The outputs, in order."""
        outputs: list[np.ndarray] = self._session.run(None, inputs)
        return outputs


def _open(graph: bytes, providers: list[object]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # more would spin between ticks and starve the other nodes
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)


def _on_cuda(graph: bytes) -> "onnxruntime.InferenceSession | str":
    """A session that is confirmed to run on the GPU, or why there is none."""
    if CUDA not in onnxruntime.get_available_providers():
        return "this onnxruntime was built without CUDA (install onnxruntime-gpu in its place)"
    try:
        if ctypes.CDLL("libcuda.so.1").cuInit(0):
            return "the NVIDIA driver finds no GPU"
    except OSError:
        return "there is no NVIDIA driver"
    onnxruntime.preload_dlls()  # finds the CUDA and cuDNN that pip installed
    try:
        # TF32 would make the result differ from the CPU's, on which the evidence was measured.
        session = _open(graph, [(CUDA, {"use_tf32": 0}), CPU])
    except Exception as error:
        return str(error)
    if session.get_providers()[0] != CUDA:  # it falls back with no more than a log line
        return "CUDA or cuDNN is missing (pip install 'onnxruntime-gpu[cuda,cudnn]')"
    return session
