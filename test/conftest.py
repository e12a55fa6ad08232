import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import settings

import mm_sim
from mm_control import Agent
from mm_perception import shipped
from mm_perception.bundle import locate
from mm_perception.rig import Rig

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 50)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def rig():
    return Rig.load("metaworld")


@pytest.fixture(scope="session")
def rig_text():
    return shipped.find("rig", "metaworld").read_text()


@pytest.fixture(scope="session")
def shared_world(rig):
    with mm_sim.make(rig) as world:
        yield world


@pytest.fixture
def world(shared_world, rig):
    shared_world.plugged = tuple(rig.sensors)
    return shared_world


@pytest.fixture
def readings(world):
    return world.reset(seed=0)[0]


@pytest.fixture
def agent():
    return Agent.load("metaworld")


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(locate("metaworld"), tmp_path / "bundle")


@pytest.fixture
def mm(tmp_path):
    """Runs the real command in an empty folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "mm_control", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run
