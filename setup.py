"""Adds the ROS half of the package to a pip install: mm_msgs, launch/, config/ and the index."""

import os
import subprocess
import sys
import tempfile
from importlib import metadata, util
from pathlib import Path

from setuptools import Command, Distribution, setup
from setuptools.errors import PlatformError

ROOT = Path(__file__).resolve().parent


def cmake_environment() -> dict[str, str]:
    """Point CMake at the ROS wheels where they are installed, and otherwise at the sourced ROS."""
    if util.find_spec("ament_package") is None:
        raise PlatformError(
            "Building mm_msgs needs ROS 2, whose wheels exist for x86-64 Linux only. "
            "Source a ROS 2 install and use `make setup` or colcon: see docs/install.md."
        )
    env = dict(os.environ)
    try:
        site_packages = metadata.distribution("ros-ament-package").locate_file("")
    except metadata.PackageNotFoundError:
        return env
    env["AMENT_PREFIX_PATH"] = env["CMAKE_PREFIX_PATH"] = str(Path(site_packages).parents[2])
    return env


class InstallRosFiles(Command):
    """Installs CMakeLists.txt as the wheel's data, which pip unpacks into the venv's prefix."""

    user_options = ()

    def initialize_options(self) -> None:
        self.install_dir = None

    def finalize_options(self) -> None:
        self.set_undefined_options("install", ("install_data", "install_dir"))

    def get_outputs(self) -> list[str]:
        return []

    def run(self) -> None:
        env = cmake_environment()
        env.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        python = f"python{sys.version_info.major}.{sys.version_info.minor}"
        options = [
            "-DPIP_BUILD=ON",
            "-DBUILD_TESTING=OFF",
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_INSTALL_PREFIX={Path(self.install_dir).resolve()}",
            f"-DPYTHON_INSTALL_DIR=lib/{python}/site-packages",
            f"-DPython3_EXECUTABLE={sys.executable}",
        ]
        # CMake's cache would remember pip's build environment, which is gone by the next build.
        with tempfile.TemporaryDirectory() as build:
            for step in (
                ["-S", ROOT, "-B", build, "-Wno-dev", *options],
                ["--build", build],
                ["--install", build],
            ):
                subprocess.run(["cmake", *step], env=env, check=True)


class RosDistribution(Distribution):
    """Declares the compiled code and the data that setuptools cannot see CMake make."""

    def has_ext_modules(self) -> bool:
        return True

    def has_data_files(self) -> bool:
        return True

    has_data = has_data_files  # the name that an editable install asks for


setup(distclass=RosDistribution, cmdclass={"install_data": InstallRosFiles})
