"""Running a bundle's graphs with ONNX Runtime, on a GPU where that works and is quicker."""

import ctypes
import io
import os
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import cache

import numpy as np
import onnxruntime

from mm_perception.errors import InputError, check_known

PROVIDERS = ("auto", "cpu", "cuda")
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
DTYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}
TOLERANCE = 2e-3  # of the largest output, or of 1
TRIALS = 15
HEAVY_BYTES, MAX_THREADS = 2 * 2**20, 4  # a smaller graph is done before other threads have woken

Inputs = Mapping[str, np.ndarray]
Run = Callable[[Inputs], list[np.ndarray]]

onnxruntime.set_default_logger_severity(4)  # what fails is raised or reported by this module


class Graph:
    """One ONNX graph, warmed up for each batch up to `batch`, the first axis of all its arrays."""

    def __init__(self, graph: bytes, provider: str = "cpu", batch: int = 2) -> None:
        check_known("provider", provider, PROVIDERS)
        try:
            session = open_session(graph, [CPU])
            self.shapes = {its.name: tuple(its.shape[1:]) for its in session.get_inputs()}
            self._run = _by_batch(_plain(open_session(graph, [CPU], batch=1)), _plain(session))
            trials = [_trial(session, size) for size in range(1, max(batch, 2) + 1)]
            wanted, trial = [self._run(inputs) for inputs in trials], trials[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise InputError(
                f"ONNX Runtime cannot load a graph of the bundle: {error}. "
                "Upgrade onnxruntime, or train the bundle again."
            ) from None
        self.provider = CPU
        if provider == "cpu":
            return
        try:
            on_gpu = _checked(_on_cuda(graph, trial), trials, wanted)
        except Exception as error:
            if provider == "cuda":
                raise InputError(
                    f"The provider cuda cannot run here: {error}. Use cpu or auto."
                ) from None
        else:
            if provider == "cuda" or _seconds(on_gpu, trial) < _seconds(self._run, trial):
                self._run, self.provider = on_gpu, CUDA

    def __call__(self, inputs: Inputs) -> list[np.ndarray]:
        """The outputs, in order."""
        return self._run(inputs)


class Bound:
    """Runs a batch of one in buffers that stay on the device, so that a tick allocates nothing."""

    def __init__(self, session: onnxruntime.InferenceSession, device: str, like: Inputs) -> None:
        self._session, self._binding = session, session.io_binding()

        def buffer(values: np.ndarray) -> onnxruntime.OrtValue:
            return onnxruntime.OrtValue.ortvalue_from_numpy(values.copy(), device, 0)

        self._inputs = {name: buffer(values) for name, values in like.items()}
        self._outputs = [buffer(values) for values in _plain(session)(like)]
        for name, value in self._inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for output, value in zip(session.get_outputs(), self._outputs, strict=True):
            self._binding.bind_ortvalue_output(output.name, value)

    def __call__(self, inputs: Inputs) -> list[np.ndarray]:
        """The outputs, in order."""
        for name, value in self._inputs.items():
            value.update_inplace(np.ascontiguousarray(inputs[name]))
        self._session.run_with_iobinding(self._binding)
        return [np.array(value.numpy()) for value in self._outputs]


def open_session(
    graph: bytes, providers: list[object], batch: int = 0
) -> onnxruntime.InferenceSession:
    """One whose threads never spin between ticks, which would starve the other nodes.

    With a fixed `batch`, all arithmetic on shapes is done ahead: a third of a fusion's steps.
    """
    options, allowed = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    cores = int(allowed) if allowed.isdecimal() else len(os.sched_getaffinity(0))
    options.intra_op_num_threads = min(cores, MAX_THREADS) if len(graph) > HEAVY_BYTES else 1
    if batch:
        options.add_free_dimension_override_by_name("batch", batch)
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)


def _plain(session: onnxruntime.InferenceSession) -> Run:
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: session.run(names, inputs)


def _by_batch(one: Run, many: Run) -> Run:
    return lambda inputs: (one if len(next(iter(inputs.values()))) == 1 else many)(inputs)


def _trial(session: onnxruntime.InferenceSession, batch: int) -> Inputs:
    """Made-up inputs, in which every sensor is present."""
    rng, inputs = np.random.default_rng(0), {}
    for its in session.get_inputs():
        most = 255 if DTYPES[its.type] is np.uint8 else 1
        shape = [size if isinstance(size, int) else batch for size in its.shape]
        values = rng.uniform(its.name == "mask", most, shape)
        inputs[its.name] = values.astype(DTYPES[its.type])
    return inputs


def difference(got: np.ndarray, wanted: np.ndarray) -> float:
    """The largest between two results, or 0 if rounding explains it."""
    apart = float(np.abs(got - wanted).max(initial=0))
    return 0 if apart <= TOLERANCE * np.abs(wanted).max(initial=1) else apart


def _checked(run: Run, trials: list[Inputs], on_cpu: list[list[np.ndarray]]) -> Run:
    """The evidence was measured on a CPU, and holds only for what gives the same."""
    for inputs, outputs in zip(trials, on_cpu, strict=True):
        for got, wanted in zip(run(inputs), outputs, strict=True):
            if apart := difference(got, wanted):
                raise RuntimeError(f"its result differs from the CPU's by {apart:.3g}")
    return run


def _seconds(run: Run, trial: Inputs) -> float:
    times = []
    for _ in range(TRIALS):
        began = time.perf_counter()
        run(trial)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


@cache
def _preload() -> None:
    """Find the CUDA and cuDNN that pip installed. It prints each library that it does not find."""
    with redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()


def _on_cuda(graph: bytes, trial: Inputs) -> Run:
    """Raises an error that says why, unless the graph is confirmed to run on the GPU."""
    if CUDA not in onnxruntime.get_available_providers():
        raise RuntimeError(
            "this onnxruntime was built without CUDA (install onnxruntime-gpu in its place)"
        )
    try:
        failed = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        raise RuntimeError("there is no NVIDIA driver") from None
    if failed:
        raise RuntimeError("the NVIDIA driver finds no GPU")
    _preload()
    with redirect_stdout(io.StringIO()):  # as it falls back
        session = open_session(graph, [(CUDA, {"use_tf32": 0}), CPU])  # TF32 would fail the check
    if session.get_providers()[0] != CUDA:  # it falls back with no more than a log line
        raise RuntimeError("CUDA or cuDNN is missing (pip install 'onnxruntime-gpu[cuda,cudnn]')")
    if not all(values.size for values in trial.values()):  # there is no empty buffer on a GPU
        return _plain(session)
    return _by_batch(Bound(session, "cuda", trial), _plain(session))
