"""The built wheel, installed as a user would: in a new venv, away from the checkout."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tomllib
import uuid
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.yielding

ROOT = Path(__file__).parents[1]
LOCKED = dict(
    line.split("==")
    for line in (ROOT / "requirements.lock").read_text().splitlines()
    if not line.startswith("#")
)

# These would lead another venv to this one's ROS, or keep its bootstrapper from running.
INHERITED = {
    "AMENT_PREFIX_PATH",
    "CMAKE_PREFIX_PATH",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "_ROS_WHEELS_BOOTSTRAP_COMPLETE",
}


def run(*command, cwd, timeout=600, **variables):
    env = {name: value for name, value in os.environ.items() if name not in INHERITED} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, env=env, text=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        finally:
            process.terminate()  # not a kill, so that `mm run` stops its nodes
    assert process.returncode == 0, output[-3000:] + errors[-3000:]
    return output


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the ROS wheels are for x86-64 Linux")
    work = tmp_path_factory.mktemp("package")

    # ROS stays out of the constraints: the wheel's own pins have to select Jazzy.
    lock = work / "constraints.txt"
    pins = [f"{name}=={pin}" for name, pin in LOCKED.items() if not name.startswith("ros-")]
    lock.write_text("\n".join(pins))
    locked = {"PIP_CONSTRAINT": lock.as_uri(), "PIP_BUILD_CONSTRAINT": lock.as_uri()}

    # From a copy, where no old egg-info can make up for a gap in MANIFEST.in. The wheel is made
    # out of the sdist, so this covers both.
    litter = shutil.ignore_patterns(".*", "*.egg-info", "build", "dist", "install", "log", "runs")
    shutil.copytree(ROOT, work / "source", ignore=litter)
    sdist = ["--sdist", "--no-isolation", "--skip-dependency-check"]
    run(sys.executable, "-m", "build", *sdist, "--outdir", work, "source", cwd=work)
    shutil.rmtree(work / "source")
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", *work.glob("*.tar.gz"), cwd=work, **locked)

    (wheel,) = work.glob("*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=work)
    run(work / "venv/bin/pip", "install", "--no-compile", wheel, cwd=work, **locked)
    yield work / "venv"
    shutil.rmtree(work)  # over a gigabyte, and pytest keeps the folders of several runs


@pytest.fixture(scope="module")
def installed(venv):
    listing = json.loads(run(venv / "bin/pip", "list", "--format=json", cwd=venv))
    return {entry["name"].lower().replace("_", "-"): entry["version"] for entry in listing}


def test_an_episode_runs_without_torch(venv, installed):
    assert "torch" not in installed
    arguments = ["episodes:=1", "pace:=lockstep", f"namespace:=package_{uuid.uuid4().hex[:8]}"]
    loopback = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    run(venv / "bin/mm", "run", *arguments, cwd=venv.parent, timeout=120, **loopback)


def test_every_ros_wheel_is_jazzys(installed):
    ros = {name: version for name, version in installed.items() if name.startswith("ros-")}
    assert "ros-rclpy" in ros
    for name, version in ros.items():
        assert version.split(".")[:2] == LOCKED[name].split(".")[:2], name


def test_bundles_config_and_launch_file_are_installed(venv):
    (package,) = venv.glob("lib/*/site-packages/mm_control")
    share = venv / "share/mm_control"
    assert files_under(package / "bundles") >= files_under(ROOT / "mm_control/bundles")
    assert files_under(share / "config") == files_under(ROOT / "config")
    assert files_under(package / "console/page") == files_under(ROOT / "mm_control/console/page")
    assert all((share / f"launch/{name}.launch.py").is_file() for name in ("transfer", "team"))
    assert (venv / "share/ament_index/resource_index/packages/mm_control").is_file()


def test_launch_arguments_import_with_the_standard_library_alone():
    """`ros2 launch` runs under ROS's Python, which has none of the venv's packages."""
    run(sys.executable, "-S", "-c", "import mm_control.arguments", cwd=ROOT)


@pytest.mark.parametrize("manifest", ["package.xml", "msg/package.xml"])
def test_pip_and_ros_agree_on_the_version(manifest):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert ElementTree.parse(ROOT / manifest).findtext("version") == project["version"]
