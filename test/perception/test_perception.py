import numpy as np
import pytest

from mm_control import Agent
from mm_perception import Perception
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
    shapes, run = set(), Graph.__call__

    def noting(graph, inputs):
        shapes.add((id(graph), *((name, x.shape, x.dtype) for name, x in sorted(inputs.items()))))
        return run(graph, inputs)

    monkeypatch.setattr(Graph, "__call__", noting)
    agent = Agent.load("metaworld")
    warmed = set(shapes)
    for subset in subsets(agent.rig.optional):
        agent.step({name: readings[name] for name in (*subset, "hand")})
    assert shapes == warmed


def test_f23_cuda_really_runs_or_is_refused():
    if Perception.load("metaworld").provider == CPU:
        with pytest.raises(InputError, match="cuda cannot run here"):
            Perception.load("metaworld", "cuda")
    else:
        assert Perception.load("metaworld", "cuda").provider == CUDA
    assert Perception.load("metaworld", "cpu").provider == CPU
