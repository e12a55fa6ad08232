"""transfer.launch.py under the real `ros2 launch`, with a stand-in for `mm`."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mm_control.arguments import ARGUMENTS

# Not `launch`: from the checkout, that name finds the launch/ folder.
pytest.importorskip("launch_ros", reason="launch_ros comes with a ROS 2 install, not from PyPI")
pytest.importorskip("ros2launch", reason="ros2launch comes with a ROS 2 install, not from PyPI")

LAUNCH_FILE = Path(__file__).parents[1] / "launch/transfer.launch.py"
ROS2_LAUNCH = [sys.executable, "-c", "from ros2cli.cli import main; exit(main())", "launch"]

# Records its arguments and ends as `seed` says: with that status, or when it is told to stop.
STAND_IN = """
import json, pathlib, signal, sys, time

def stop(*_):
    time.sleep(0.2)
    pathlib.Path("stopped").touch()
    sys.exit(0)

signal.signal(signal.SIGINT, stop)
signal.signal(signal.SIGTERM, stop)
assert sys.argv[1] == "run"
given = dict(argument.split(":=", 1) for argument in sys.argv[2:])
print("hello from mm")
pathlib.Path("given.json").write_text(json.dumps(given))
if given.get("seed") == "wait":
    time.sleep(30)
if given.get("seed") == "crash":
    signal.raise_signal(signal.SIGKILL)
sys.exit(int(given.get("seed", 0)))
"""

PARENT = """
from launch import LaunchDescription
from launch.actions import *
from launch_ros.actions import PushRosNamespace

def report(context):
    print("parent sees", sorted(context.launch_configurations))

def generate_launch_description():
    return LaunchDescription([
        {before}
        IncludeLaunchDescription({launch_file!r}, launch_arguments=[("pace", "lockstep")]),
        OpaqueFunction(function=report),
    ])
"""


@pytest.fixture(autouse=True)
def prefix(tmp_path, monkeypatch):
    index = tmp_path / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    (index / "mm_control").touch()
    mm = tmp_path / "bin/mm"
    mm.parent.mkdir()
    mm.write_text(f"#!{sys.executable}{STAND_IN}")
    mm.chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "log"))
    monkeypatch.chdir(tmp_path)


def launch(*arguments):
    done = subprocess.run([*ROS2_LAUNCH, *arguments], capture_output=True, text=True, timeout=25)
    output = done.stdout + done.stderr
    assert "Traceback" not in output
    assert "Task was destroyed" not in output
    return done.returncode, output


def given():
    return json.loads(Path("given.json").read_text())


def appears(name):
    deadline = time.monotonic() + 20
    while not Path(name).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return Path(name).exists()


def parent(before=""):
    path = Path(LAUNCH_FILE.name)  # the same name must not make it pass for the file itself
    path.write_text(PARENT.format(before=before, launch_file=str(LAUNCH_FILE)))
    return path


def test_no_argument_is_needed_and_no_default_is_passed():
    status, output = launch(LAUNCH_FILE)
    assert (status, given()) == (0, {})
    assert "hello from mm" in output


def test_given_arguments_are_passed_even_when_they_equal_the_default():
    launch(LAUNCH_FILE, "pace:=realtime", "rig:=my rig.yaml")
    assert given() == {"pace": "realtime", "rig": "my rig.yaml"}


def test_misspelt_argument_is_passed_but_launchs_own_settings_are_not():
    launch(LAUNCH_FILE, "episods:=1", "sigterm_timeout:=9", "--launch-prefix", "env")
    assert given() == {"episods": "1"}


def test_every_argument_is_listed():
    _, output = launch(LAUNCH_FILE, "--show-args")
    assert all(f"'{name}':" in output for name in ARGUMENTS)


@pytest.mark.parametrize(("ending", "status"), [("1", 1), ("2", 2), ("crash", 1)])
def test_failure_becomes_the_exit_status(ending, status):
    assert launch(LAUNCH_FILE, f"seed:={ending}")[0] == status


def test_parent_and_included_file_keep_their_settings_apart():
    status, output = launch(parent(), "robot:=left")
    assert (status, given()) == (0, {"pace": "lockstep"})
    assert "parent sees ['pace', 'robot']" in output


def test_parents_pushed_namespace_is_honoured():
    launch(parent("PushRosNamespace('left'),"))
    assert given()["namespace"] == "left/mm"


def test_failure_ends_the_parents_launch_too():
    status, _ = launch(parent("ExecuteProcess(cmd=['sleep', '30']),"), "seed:=2")
    assert status != 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_to_the_launch_lets_mm_stop_in_order(number):
    command = [*ROS2_LAUNCH, "--noninteractive", LAUNCH_FILE, "seed:=wait"]
    with subprocess.Popen(command) as process:
        assert appears("given.json")
        process.send_signal(number)
    assert appears("stopped")
