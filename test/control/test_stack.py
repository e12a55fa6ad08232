"""The real processes. These wait for what must happen; how soon it does is for the benchmark."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from mm_msgs.msg import Action, Vector
from PIL import Image as Picture
from sensor_msgs.msg import Image
from stacks import running
from std_msgs.msg import String
from toys import toy_arrays, train

import mm_sim
from mm_control import Agent
from mm_perception.errors import InputError

CAMERAS = ("left", "right", "wrist")


@pytest.fixture(scope="module")
def shared_stack():
    with running() as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    shared_stack.moves()
    yield shared_stack
    shared_stack.status()
    shared_stack.client.arm()
    for name in CAMERAS:
        shared_stack.client.plug(name)


def alive(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_the_commands_work_from_another_terminal(stack, mm):
    where = "--namespace", stack.client.namespace
    assert mm("unplug", "left", *where).stdout == "left is unplugged.\n"
    stack.status(lambda status: status["sensors"]["left"] == "missing")
    status = json.loads(mm("status", "--json", *where).stdout)
    assert status["sensors"]["left"] == "missing"
    assert status["pids"]["perception"] == status["pids"]["control"] != status["pids"]["guard"]
    assert status["ticks"] > 0
    assert status["provider"].endswith("ExecutionProvider")
    assert mm("plug", "left", *where).returncode == mm("stop", *where).returncode == 0
    assert "disarmed" in mm("status", *where).stdout
    assert mm("arm", *where).stdout == "Armed.\n"
    stack.moves()


def test_an_unknown_sensor_and_a_second_stack_are_refused(stack, mm):
    with pytest.raises(InputError, match=r"No sensor 'lft'.*left, right"):
        stack.client.plug("lft", plugged=False)
    second = mm("run", f"namespace:={stack.client.namespace}")
    assert (second.returncode, "already running" in second.stderr) == (2, True)


def test_a_lost_camera_is_reported_on_diagnostics(stack):
    diagnostics = stack.client.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
    stack.client.plug("wrist", plugged=False)
    wanted = f"{stack.client.namespace}/sensors/wrist", b"\1", "missing"

    def entries(array):
        return [(s.hardware_id, s.level, s.message.split(":")[0]) for s in array.status]

    assert stack.next(diagnostics, lambda array: wanted in entries(array))


def test_malformed_pictures_make_their_camera_invalid_and_the_arm_goes_on(stack):
    stack.client.plug("left", plugged=False)
    node = stack.client.node
    publisher = node.create_publisher(Image, "sensors/left/image_raw", 1)
    timer = node.create_timer(0.02, lambda: publisher.publish(Image(encoding="rgb8", height=9)))
    status = stack.status(lambda status: status["sensors"]["left"] == "invalid")
    assert "picture" in status["reasons"]["left"]
    stack.moves()
    node.destroy_timer(timer)


def test_f21_an_action_that_is_not_finite_is_never_sent(stack):
    states = stack.client.listen("guard_state", "mm_msgs/msg/GuardState")
    node = stack.client.node
    publisher = node.create_publisher(Action, "action", 1)
    timer = node.create_timer(
        0.01, lambda: publisher.publish(Action(values=[np.nan] * 4, trusted=True))
    )
    stack.next(states, lambda state: "finite" in state.reason)
    node.destroy_timer(timer)
    assert np.isfinite([command.values for _, command in stack.commands]).all()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=lambda number: number.name)
@pytest.mark.parametrize("node", ["simulator", "perception"])
def test_the_guard_stops_the_arm_until_a_failed_node_is_back(stack, node, number):
    stack.client.plug("left", plugged=False)
    before = stack.status()
    os.kill(before["pids"][node], number)
    assert not any(stack.next(stack.commands, lambda command: command.stop).values[:3])
    if number == signal.SIGSTOP:
        os.kill(before["pids"][node], signal.SIGCONT)
    stack.moves()
    after = stack.status(lambda status: status["sensors"]["left"] == "missing")
    assert (after["pids"][node] != before["pids"][node]) == (number == signal.SIGKILL)
    assert after["episodes"] >= before["episodes"]


def test_a_killed_guard_comes_back_armed_only_if_it_was(stack):
    os.kill(stack.status()["pids"]["guard"], signal.SIGKILL)
    stack.moves()
    stack.client.stop()
    pid = stack.status()["pids"]["guard"]
    os.kill(pid, signal.SIGKILL)
    assert stack.status(lambda status: status["pids"]["guard"] != pid)["guard"] == "disarmed"


def test_deactivating_the_guard_sends_the_stop_and_then_nothing(stack):
    service = stack.client.node.create_client(ChangeState, "guard/change_state")
    stack.until(service.service_is_ready)
    request = ChangeState.Request(transition=Transition(id=Transition.TRANSITION_DEACTIVATE))
    stack.until(service.call_async(request).done)
    ticks = stack.status(lambda status: status["guard"] == "disarmed")["ticks"]
    last = stack.commands[-1]
    stack.status(lambda status: status["ticks"] > ticks + 10)
    assert stack.commands[-1] is last
    assert last[1].stop


@pytest.mark.parametrize(
    ("bundle", "sensor"), [("metaworld", "right"), ("hyperhot", "sound"), ("pendulum", "image")]
)
def test_lockstep_plays_just_what_the_agent_does(bundle, sensor):
    with running(f"bundle:={bundle}", "pace:=lockstep", "seed:=5", f"sensors:={sensor}") as stack:
        steps = stack.client.listen("world_step", "mm_msgs/msg/WorldStep")
        stack.until(lambda: steps)
        seed = steps[0][1].seed + 1  # the first episode that is heard from its start
        stack.until(lambda: steps[-1][1].seed > seed)
    live = {step.step: list(step.applied) for _, step in steps if step.seed == seed and step.step}
    agent = Agent.load(bundle)
    world = mm_sim.make(agent.rig)
    world.plugged, actions = (sensor, *agent.rig.required), []
    readings, ended, truncated = world.reset(seed=seed)[0], False, False
    while not (ended or truncated):
        actions.append(agent.step(readings).action)
        readings, _, ended, truncated, _ = world.step(actions[-1])
    np.testing.assert_allclose(list(live.values()), actions, atol=1e-6)


def test_f18_the_watchdog_fires_when_simulated_time_stops():
    with running("use_sim_time:=true") as stack:
        clock = stack.client.listen("/clock", "rosgraph_msgs/msg/Clock")
        stack.moves()
        stack.until(lambda: clock)
        pids = stack.status()["pids"]
        for node in "perception", "simulator":
            os.kill(pids[node], signal.SIGSTOP)
        assert stack.next(stack.commands, lambda command: command.stop)
    assert not any(map(alive, pids.values()))


def test_ctrl_c_sends_the_stop_and_leaves_no_process_and_no_shared_memory():
    with running() as stack:
        stack.moves()
        killed = stack.status()["pids"]["perception"]
        segments = own_segments(killed)
        os.kill(killed, signal.SIGKILL)
        pids = stack.status(lambda status: status["pids"]["perception"] != killed)["pids"].values()
        segments = segments.union(*map(own_segments, pids))
        stack.moves()
        os.killpg(stack.process.pid, signal.SIGINT)
        stack.until(lambda: stack.process.poll() is not None)
        stack.client.wait(0.2)
    assert stack.process.returncode == 0
    assert stack.commands[-1][1].stop
    assert not any(map(alive, pids))
    assert segments
    assert not [path for path in segments if path.exists()]


def own_segments(pid):
    opened = (path.resolve() for path in Path(f"/proc/{pid}/fd").iterdir())
    return {Path(str(path)[:-3]) for path in opened if path.match("/dev/shm/fastrtps_*_el")}


def test_the_guard_shares_no_memory_that_a_suspended_process_could_lock(stack):
    assert "fastrtps_port" not in Path(f"/proc/{stack.status()['pids']['guard']}/maps").read_text()


def test_no_node_outlives_a_killed_supervisor():
    with running() as stack:
        stack.moves()
        pids = stack.status()["pids"].values()
        stack.process.kill()
        stack.until(lambda: not any(map(alive, pids)))


STOCK_NODE = """
import rclpy
from sensor_msgs.msg import CameraInfo, Image
from diagnostic_msgs.msg import DiagnosticArray
rclpy.init()
node, heard = rclpy.create_node("stock"), {}
for kind, topic in [(Image, "/mm/sensors/left/image_raw"), (DiagnosticArray, "/diagnostics"),
                    (CameraInfo, "/mm/sensors/left/camera_info")]:
    node.create_subscription(kind, topic, lambda m, kind=kind: heard.update({kind: m}), 10)
while len(heard) < 3:
    rclpy.spin_once(node)
print(heard[Image].encoding, heard[Image].header.frame_id, heard[CameraInfo].width)
"""


def test_a_stock_node_with_default_settings_sees_the_stack():
    # Default settings discover by multicast, so this has a network of its own.
    isolated = ["unshare", "--net", "--map-root-user"]
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this user may not make a network namespace")
    script = (
        'ip link set lo up; "$0" -m mm_control run >&2 & timeout 60 "$0" -c "$1"; kill $!; wait'
    )
    environment = {k: v for k, v in os.environ.items() if k != "ROS_AUTOMATIC_DISCOVERY_RANGE"}
    command = [*isolated, "sh", "-c", script, sys.executable, STOCK_NODE]
    assert subprocess.check_output(command, env=environment, text=True) == "rgb8 left_optical 64\n"


@pytest.mark.realtime
def test_the_demo_carries_on_holds_resumes_and_draws_it(tmp_path):
    sparse = "from mm_control import animation, cli; animation.EVERY = 12; cli.main()"
    command = [sys.executable, "-c", sparse, "demo"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    phases = [line for line in result.stdout.splitlines() if "amera" in line]
    assert ["holding" in line for line in phases] == [False, False, False, True, False]
    with Picture.open(tmp_path / "runs/demo.gif") as animation:
        assert animation.n_frames > 10


def test_a_bundle_of_arrays_runs_as_perception_alone_and_loses_a_sensor(tmp_path):
    train(tmp_path, toy_arrays(), "data.label=sensor", "data.sensors=[c]")
    with running(f"bundle:={tmp_path / 'bundle'}") as stack:
        node = stack.client.node
        latents = stack.client.listen("latent", "mm_msgs/msg/Latent")
        numbers = node.create_publisher(Vector, "sensors/c", 1)
        names = node.create_publisher(String, "sensors/label", 1)
        node.create_timer(0.1, lambda: numbers.publish(Vector(data=[1.0])))
        node.create_timer(0.1, lambda: names.publish(String(data="bee")))
        stack.next(latents, lambda latent: list(latent.used) == ["c", "label"])
        stack.client.plug("c", plugged=False)
        status = stack.status(lambda status: status["sensors"] == {"c": "missing", "label": "ok"})
    assert list(status["pids"]) == ["perception"]
