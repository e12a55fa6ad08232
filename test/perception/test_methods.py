"""These run over the registry, so a new method is tested without a new test."""

import itertools
import time

import numpy as np
import pytest
import rclpy
import torch
from mm_msgs.msg import Latent, Vector
from mm_msgs.srv import SetFault
from rclpy.executors import SingleThreadedExecutor
from stacks import PATIENCE
from toys import toy_arrays, train

from mm_perception import Perception
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.fusion import METHODS, checked_options, export
from mm_perception.networks import Networks
from mm_perception.nodes.perception import PerceptionNode
from mm_perception.rig import Rig
from mm_perception.session import UNPLUG, Session

VARIANTS = [
    *({"method": name} for name in METHODS),
    *({"method": name, "faithful": True} for name in METHODS if name != "concat"),
    {"method": "muse", "faithful": True, "top": "nexus"},
    {"method": "muse", "faithful": True, "top": "naive"},
    {"method": "gmc", "faithful": True, "supervised": True},
    {"method": "gmc", "reconstruction": True},
    {"method": "f2c", "memory": True, "weight": 1},
    {"method": "concat", "dropout": True, "supervised": False},
]
SENSORS = {name: {"kind": "vector", "names": ["x", "y"]} for name in "abcd"}
ROBOT = Rig(
    rate=10,
    world={"name": "toy"},
    sensors=SENSORS | {"d": SENSORS["d"] | {"required": True}},
    actions={"arm": {"kind": "twist", "names": ["x"], "low": [-2], "high": [2]}},
)


def words(fusion):
    return " ".join(f"{key}={value}" for key, value in fusion.items())


def made(fusion, rig=ROBOT):
    torch.manual_seed(0)
    return METHODS[fusion["method"]](rig, checked_options(fusion))


@pytest.fixture(scope="module", params=METHODS)
def folder(request, tmp_path_factory):
    folder, method = tmp_path_factory.mktemp(request.param), f"fusion.method={request.param}"
    train(folder, toy_arrays(), method, "fusion.dropout=true", "policy.steps=100", "rig.rate=50")
    return folder / "bundle"


def test_it_learns_the_class_from_any_subset_and_trusts_them_all(folder):
    evidence = Bundle.load(folder).evidence
    assert len(evidence.scores) == len(evidence.trusted) == 7
    assert min(score.mean for score in evidence.scores.values()) > 0.9


def test_a_channel_that_was_constant_does_no_harm_when_it_changes(folder):
    perception, readings = Perception.load(folder), toy_arrays(6)["a"]
    changed = readings + np.array([0, 0, 0, 1e6])
    np.testing.assert_array_equal(*(perception.encode({"a": x}) for x in (readings, changed)))


def test_a_generative_method_fills_in_the_missing_sensors_and_another_says_so(folder):
    perception, arrays = Perception.load(folder), toy_arrays(30, seed=1)
    if Bundle.load(folder).recipe["fusion"]["method"] in ("gmc", "concat"):
        with pytest.raises(InputError, match=r"not generative.*fusion\.method"):
            perception.generate({"a": arrays["a"]})
        return
    filled = perception.generate({"a": arrays["a"]})
    assert list(filled) == ["b", "c"]
    np.testing.assert_array_equal(filled["b"].argmax(1), arrays["b"].argmax(1))


def test_its_bundle_runs_in_the_perception_node_while_a_sensor_is_unplugged(folder, tmp_path):
    Session(tmp_path).keep_bundle(Bundle.load(folder))
    readings = {name: np.atleast_1d(toy_arrays()[name][0]) for name in "abc"}
    rclpy.init(
        args=["--ros-args", "-r", f"__ns:=/{folder.parent.name}", "-p", f"session:={tmp_path}"]
    )
    try:
        node, user, executor, heard = (
            PerceptionNode(),
            rclpy.create_node("user"),
            SingleThreadedExecutor(),
            [],
        )
        executor.add_node(node)
        executor.add_node(user)
        user.create_subscription(Latent, "latent", heard.append, 10)
        publishers = {
            name: user.create_publisher(Vector, f"sensors/{name}", 1) for name in readings
        }
        user.create_timer(
            0.02, lambda: [publishers[n].publish(Vector(data=x)) for n, x in readings.items()]
        )
        unplug = user.create_client(SetFault, "sensors/b/fault")
        for used in ["a", "b", "c"], ["a", "c"]:
            deadline = time.monotonic() + PATIENCE
            while not (heard and list(heard[-1].used) == used):
                assert time.monotonic() < deadline
                node.poll(time.monotonic())
                executor.spin_once(0.005)
            wanted = Perception.load(folder).encode({name: [readings[name]] for name in used})
            np.testing.assert_allclose(heard[-1].values, wanted[0], atol=1e-5)
            assert heard[-1].trusted
            assert unplug.wait_for_service(PATIENCE)
            unplug.call_async(SetFault.Request(kind=UNPLUG))
    finally:
        rclpy.shutdown()


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_repeats_a_run_whatever_stands_in_the_datas_gaps(tmp_path, method):
    def graphs(seed, filler):
        arrays = toy_arrays() | {"b_present": np.arange(150) % 4 > 0}
        arrays["b"][::4] = filler
        return train(tmp_path, arrays, f"fusion.method={method}", f"seed={seed}").graphs

    first = graphs(1, np.nan)
    assert first == graphs(1, 5.0)
    assert first["fusion"] != graphs(2, 5.0)["fusion"]


@pytest.mark.parametrize("fusion", VARIANTS, ids=words)
def test_a_missing_sensors_values_affect_neither_the_latent_nor_any_loss(fusion):
    method, found = made(fusion), []
    present = torch.rand(method.window, 16, 4) > 0.3
    present[:, 0, :3], present[..., 3] = False, True  # a sample with no optional sensor at all
    values = torch.randn(method.window, 16, 4, 2)
    for filler in 0.0, 50.0:
        torch.manual_seed(1)
        readings = dict(
            zip(ROBOT.sensors, values.where(present[..., None], filler).unbind(2), strict=True)
        )
        found.append(method.unroll(readings, present, torch.ones(method.window, 16, 1), 0.0, 0.5))
    torch.testing.assert_close(*found, rtol=0, atol=0)
    if losses := found[0][1]:
        sum(losses.values()).backward()
        gradients = [p.grad for p in method.parameters() if p.grad is not None]
        assert gradients
        assert all(gradient.isfinite().all() for gradient in gradients)
    rest = torch.tensor([[0.0, 1, 1, 1]]), torch.ones(1, method.carry_size), torch.ones(1, 1)
    one, other = (
        method([torch.full((1, 2), x), *torch.ones(3, 1, 2)], *rest)[0] for x in (0.0, np.nan)
    )
    assert torch.equal(one, other)


@pytest.mark.parametrize("faithful", [False, True])
@torch.no_grad()
def test_memory_never_runs_away_however_long_the_sensors_are_gone(faithful):
    method = made({"method": "f2c", "memory": True, "faithful": faithful})
    for weights in method.transition.parameters():
        weights *= 5  # so that each tick amplifies the last
    carry, mask = torch.ones(1, method.carry_size), torch.tensor([[0.0, 0, 0, 1]])
    for _ in range(200):
        latent, carry = method.tick(torch.ones(4, 1, 2), mask, carry, torch.ones(1, 1))
    assert latent.abs().max() < 1000


@pytest.mark.parametrize("fusion", VARIANTS, ids=words)
def test_onnx_matches_torch_on_every_subset(fusion):
    method, rng = made(fusion).eval(), np.random.default_rng(0)
    readings = {name: rng.normal(size=(3, 2)).astype(np.float32) for name in ROBOT.sensors}
    bundle = export.export(method, {}, readings, np.ones((3, 1), np.float32))
    networks, features = Networks(bundle), [torch.from_numpy(x) for x in readings.values()]
    for kept in itertools.product([0.0, 1.0], repeat=3):
        mask = torch.tensor([[*kept, 1.0]] * 3)
        wanted, _ = method(features, mask, torch.zeros(3, method.carry_size), torch.zeros(3, 1))
        given = dict(itertools.compress(readings.items(), mask[0]))
        np.testing.assert_allclose(networks.fuse(given)[0], wanted.detach(), atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_is_fused_in_no_more_subsets_for_twenty_arrays_than_for_three(method):
    def count(sensors):
        rig = Rig(rate=10, sensors={f"s{index}": SENSORS["a"] for index in range(sensors)})
        readings, present = (
            dict.fromkeys(rig.sensors, torch.ones(1, 4, 2)),
            torch.ones(1, 4, sensors),
        )
        fusion = made({"method": method, "dropout": True}, rig)
        return fusion.unroll(readings, present > 0, torch.ones(1, 4, 0), 0.0, 0.5)[0].shape[1]

    assert count(20) == count(3) > 1
