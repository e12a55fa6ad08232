import numpy as np
import onnxruntime
import pytest

from mm_control import Agent
from mm_perception import Perception, runtime
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.evidence import subsets
from mm_perception.runtime import CPU, CUDA, Graph


def test_a_batch_encodes_like_the_agents_ticks(agent, world):
    samples = [world.reset(seed=seed)[0] for seed in range(3)]
    batch = {name: np.stack([sample[name] for sample in samples]) for name in ("wrist", "hand")}
    ticks = [agent.step({name: sample[name] for name in batch}).latent for sample in samples]
    np.testing.assert_allclose(Perception.load("metaworld").encode(batch), ticks, atol=1e-3)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"left": np.zeros((1, 64, 64, 3), np.uint8)}, "requires hand"),
        ({"hand": np.zeros((2, 4)), "left": np.zeros((1, 64, 64, 3))}, "same number of samples"),
        ({"hand": np.full((1, 4), np.nan)}, "'hand' is invalid: in sample 0, x is nan"),
        ({"hnad": np.zeros((1, 4))}, "No sensor 'hnad'"),
    ],
)
def test_a_bad_batch_is_named(batch, message):
    with pytest.raises(InputError, match=message):
        Perception.load("metaworld").encode(batch)


def test_f24_every_graph_has_run_before_the_first_tick_and_no_subset_needs_another(
    monkeypatch, readings
):
    shapes, run = set(), onnxruntime.InferenceSession.run

    def noting(session, names, inputs):
        shapes.add((session, *((name, x.shape, x.dtype) for name, x in sorted(inputs.items()))))
        return run(session, names, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", noting)
    agent = Agent.load("metaworld", provider="cpu")
    warmed = set(shapes)
    for subset in subsets(agent.rig.optional):
        agent.step({name: readings[name] for name in (*subset, "hand")})
    assert shapes == warmed


def test_bound_buffers_give_what_a_plain_run_gives(readings):
    graph = Bundle.load("metaworld").graphs["encoder-left"]
    given = [{"reading": readings[name][None]} for name in ("left", "right")]
    bound = runtime.Bound(runtime.open_session(graph, [CPU]), "cpu", given[0])
    got = [bound(inputs) for inputs in given]  # the second must not overwrite the first
    np.testing.assert_allclose(got, [Graph(graph)(inputs) for inputs in given], atol=1e-5)


@pytest.mark.parametrize(
    ("seconds", "error", "chosen"), [(1, 0, CUDA), (3, 0, CPU), (1, 0.1, CPU), (1, np.nan, CPU)]
)
def test_auto_takes_a_gpu_only_if_it_is_quicker_and_agrees(monkeypatch, seconds, error, chosen):
    graph = Bundle.load("metaworld").graphs["policy"]
    on_cpu = Graph(graph)

    def stand_in(inputs):
        return [output + error for output in on_cpu(inputs)]

    monkeypatch.setattr(runtime, "_on_cuda", lambda *_: stand_in)
    monkeypatch.setattr(runtime, "_seconds", lambda run, _: seconds if run is stand_in else 2)
    assert Graph(graph, "auto").provider == chosen
    if error:
        with pytest.raises(InputError, match="differs from the CPU's"):
            Graph(graph, "cuda")
    else:
        assert Graph(graph, "cuda").provider == CUDA


def test_f23_cuda_really_runs_or_is_refused():
    try:
        said = Perception.load("metaworld", "cuda").provider
    except InputError as error:
        said = str(error)
    assert said == CUDA or "cuda cannot run here" in said
    assert Perception.load("metaworld", "cpu").provider == CPU
