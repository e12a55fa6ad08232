"""Fusion that learns together with a policy."""

import numpy as np
import pytest
import torch

from mm_control import Agent
from mm_control.learn.imitation import Pupil
from mm_control.recipe import Recipe
from mm_perception.data.episodes import Episodes
from mm_perception.errors import InputError
from mm_perception.fusion import METHODS, export, f2c
from mm_perception.fusion.augment import augment_pictures
from mm_perception.kinds import KINDS
from mm_perception.rig import Rig

TOY = Rig(
    rate=10,
    world={"name": "toy"},
    sensors={
        "a": {"kind": "vector", "names": ["x", "constant"]},
        "b": {"kind": "vector", "names": ["x"]},
    },
    actions={"arm": {"kind": "twist", "names": ["x"], "low": [-2], "high": [2]}},
)
FUSIONS = [{"method": name, "dropout": True} for name in METHODS]
STEPS = 200
MEMORY = {"method": "f2c", "memory": True}


def toy_episodes():
    """Either sensor tells the action, which stays the same through an episode."""
    x = np.random.default_rng(0).uniform(-1, 1, (100, 1)).repeat(6, 0).astype(np.float32)
    readings = {"a": np.hstack([5 * x + 3, np.ones_like(x)]), "b": -x}
    present = {name: np.ones(len(x), bool) for name in readings}
    return Episodes(readings, present, x, np.zeros_like(x), x, np.tile(np.arange(6), 100))


def pupil(folder, fusion, **policy):
    folder.mkdir(exist_ok=True)
    recipe = Recipe(rig=TOY, fusion=fusion, policy={"steps": STEPS} | policy)
    return Pupil(recipe, toy_episodes(), folder / "model.pt")


def trained_agent(folder, fusion):
    learner = pupil(folder, fusion)
    learner.learn(toy_episodes(), STEPS, "")
    return Agent(learner.bundle(toy_episodes()), guard=False)


@pytest.mark.parametrize("fusion", FUSIONS, ids=str)
def test_it_learns_to_act_on_either_sensor(tmp_path, fusion):
    agent = trained_agent(tmp_path, fusion)
    for x in -0.6, 0.5:
        for readings in {"a": [5 * x + 3, 1]}, {"b": [-x]}:
            agent.reset()
            assert agent.step(readings).action == pytest.approx([x], abs=0.1)


def test_imitation_with_one_sensor_acts_with_another_that_only_the_fusion_has_seen(tmp_path):
    learner = pupil(tmp_path, {"method": "gmc"}, sensors="a")
    learner.learn(toy_episodes(), STEPS, "")
    agent = Agent(learner.bundle(toy_episodes()), guard=False)
    for x in -0.6, 0.5:
        assert agent.step({"b": [-x]}).action == pytest.approx([x], abs=0.2)


@pytest.mark.parametrize("fusion", [MEMORY, MEMORY | {"weight": 1}], ids=str)
def test_memory_bridges_a_gap_and_a_reset_clears_it(tmp_path, fusion):
    agent = trained_agent(tmp_path, fusion)
    blank = agent.step({}).latent
    for x in -0.6, 0.5:
        agent.reset()
        agent.step({"b": [-x]}, sent=np.zeros(1))
        assert agent.step({}, sent=np.zeros(1)).action == pytest.approx([x], abs=0.15)
    agent.reset()
    np.testing.assert_array_equal(agent.step({}).latent, blank)
    assert not np.allclose(agent.step({}, sent=np.ones(1)).latent, blank)


def test_a_resumed_fit_ends_as_an_unbroken_one(tmp_path):
    pupil(tmp_path / "whole", MEMORY).learn(toy_episodes(), 20, "")
    pupil(tmp_path / "cut", MEMORY).learn(toy_episodes(), 7, "")
    resumed = pupil(tmp_path / "cut", MEMORY)
    assert resumed.step == 7
    resumed.learn(toy_episodes(), 20, "")
    whole, cut = (torch.load(tmp_path / name / "model.pt")["model"] for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, rtol=0, atol=0)


def test_an_export_that_differs_from_torch_is_caught():
    method = f2c.F2C(TOY, f2c.F2C.Options(method="f2c")).eval()
    policy = torch.nn.Linear(method.latent_size, 1)
    given = {"policy": policy}, toy_episodes().readings, toy_episodes().sent
    bundle = export.export(method, *given)
    method.experts[1].network[-1].bias.data += 0.1
    with pytest.raises(export.ExportError, match="latent differs"):
        export.check(bundle, method, *given)


def test_augmentation_moves_a_window_as_one_and_by_three_pixels_at_most():
    torch.manual_seed(0)
    pictures = torch.zeros(2, 200, 64, 64, 3, dtype=torch.uint8)
    pictures[:, :, 30, 20, 1] = 200
    brightest = augment_pictures(pictures).flatten(2).argmax(2)
    assert torch.equal(brightest[0], brightest[1])
    rows, columns, colours = np.unravel_index(brightest[0].numpy(), (64, 64, 3))
    assert (set(rows), set(columns), set(colours)) == (set(range(27, 34)), set(range(17, 24)), {1})


@pytest.mark.parametrize("encoder", ["small", "resnet18"])
def test_every_kind_of_sensor_trains_exports_and_is_fused(tmp_path, encoder):
    rng = np.random.default_rng(0)
    shapes = {"camera": (30, 40, 3), "depth": (30, 40), "microphone": (4000,), "scan": (90,)}
    shapes |= {"series": (10, 2), "picture": (9, 9), "clip": (3, 9, 9)}
    raw = {kind: rng.uniform(1, 200, shapes.get(kind, (1,))) for kind in KINDS}
    raw["camera"] = raw["camera"].astype(np.uint8)
    keys = {kind: {"kind": kind, "topic": f"/{kind}"} for kind in KINDS}
    keys["joints"]["names"] = ["a"]
    keys["label"]["classes"], raw["label"] = ["on", "off"], "on"
    if encoder != "small":
        keys = {"camera": keys["camera"]}
    sensors = {kind: KINDS[kind](**its).settled(raw[kind]) for kind, its in keys.items()}
    action = {"kind": "twist", "topic": "/cmd_vel", "names": ["x"], "low": [-2], "high": [2]}
    rig = Rig(rate=5, sensors=sensors, actions={"base": action})
    fusion = {"method": "f2c", "encoder": encoder, "weight": 1}
    recipe = Recipe(rig=rig, data={"path": "."}, fusion=fusion)
    readings = {kind: np.stack([s.preprocess(raw[kind])] * 8) for kind, s in sensors.items()}
    present, zeros = dict.fromkeys(sensors, np.ones(8, bool)), np.zeros((8, 1), np.float32)
    episodes = Episodes(readings, present, zeros + 1, zeros, zeros[:, :0], np.arange(8))
    try:
        learner = Pupil(recipe, episodes, tmp_path / "model.pt")
    except InputError as error:
        assert "Hugging Face" in str(error)  # noqa: PT017
        pytest.skip(str(error))
    learner.learn(episodes, 3, "")
    step = Agent(learner.bundle(episodes), guard=False).step({kind: raw[kind] for kind in sensors})
    assert step.used == tuple(sensors)
    assert step.action[0] > 0
