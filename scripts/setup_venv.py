"""Brings .venv up to date with the checkout, and does nothing when it already is.

Usage: setup_venv.py [EXTRA ...]
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
STAMPS = VENV / "mm-stamps"
LOCK = ROOT / "requirements.lock"
VERSIONS = ("3.11", "3.12", "3.13")

DEPENDENCY_INPUTS = ("pyproject.toml", "requirements.lock", "scripts/setup_venv.py")
BUILD_INPUTS = ("CMakeLists.txt", "MANIFEST.in", "package.xml", "setup.py", "launch", "msg")
# Numba keeps what it compiles, which spares the first run some seconds.
COMPILE = "from mm_control import Agent; Agent.load('metaworld', provider='cpu')"


def evaluate(python: str | Path, code: str) -> str | None:
    """Return what `code` prints under another Python, or None if it fails."""
    try:
        done = subprocess.run([python, "-c", code], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.strip()


def version_of(python: str | Path) -> str | None:
    return evaluate(python, "import sys; print('%d.%d' % sys.version_info[:2])")


def sourced_ros() -> tuple[Path, str] | None:
    """Return the prefix of the sourced ROS 2 and a Python that imports its rclpy, if there is one.

    A venv of ROS wheels on AMENT_PREFIX_PATH does not count.
    """
    for entry in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        prefix = Path(entry)
        indexed = prefix / "share/ament_index/resource_index/packages/rclpy"
        if not indexed.exists() or (prefix / "pyvenv.cfg").exists():
            continue
        # apt's ROS is built for the system's Python, which need not be the first on PATH.
        for python in (sys._base_executable, "/usr/bin/python3"):
            if evaluate(python, "import rclpy.node") is not None:
                return prefix, python
        sys.exit(
            f"ROS 2 is sourced from {prefix}, but Python cannot import its rclpy. "
            "Name its Python with `make PYTHON=...`, or use a shell in which it is not sourced."
        )
    return None


def fingerprint(names: tuple[str, ...], ros: Path | None) -> str:
    """Hash contents, since git gives files new times when it switches branches."""
    digest = hashlib.sha256(f"{ROOT} {ros}".encode())
    for name in names:
        for path in [ROOT / name, *sorted((ROOT / name).rglob("*"))]:
            if path.is_file() and path.suffix != ".pyc":
                digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest()


def is_done(step: str, state: str) -> bool:
    return (STAMPS / step).is_file() and (STAMPS / step).read_text() == state


def mark_done(step: str, state: str) -> None:
    STAMPS.mkdir(exist_ok=True)
    (STAMPS / step).write_text(state)


def pip(*arguments: str | Path) -> None:
    env = dict(os.environ, PIP_DISABLE_PIP_VERSION_CHECK="1")
    env["PATH"] = f"{VENV / 'bin'}{os.pathsep}{env['PATH']}"  # for cmake, in a build not isolated
    # Old pips lock the build environment by the first name and new ones by the second. Both split
    # the value at spaces, which a URI has none of.
    env["PIP_CONSTRAINT"] = env["PIP_BUILD_CONSTRAINT"] = LOCK.as_uri()
    if subprocess.run([VENV / "bin/python", "-m", "pip", *arguments], env=env).returncode:
        sys.exit("Set-up failed: see pip's message above.")


def prepare_venv(python: str, ros: Path | None) -> None:
    """Create the venv, or turn an existing one towards or away from a sourced ROS."""
    version = version_of(VENV / "bin/python")
    if version is None and (VENV / "bin/python").is_symlink():
        sys.exit(f"The Python of {VENV} no longer runs. Delete that folder and try again.")
    if ros and version not in (None, version_of(python)):
        sys.exit(f"The ROS in {ros} is not for Python {version}. Delete {VENV} and try again.")
    if (version or version_of(python)) not in VERSIONS:
        sys.exit(
            f"mm_control needs Python {VERSIONS[0]} to {VERSIONS[-1]}, but {python} is "
            f"{version_of(python)}. Name another, as in `make setup PYTHON=python3.12`."
        )

    # A sourced ROS relies on system packages such as empy, so the venv has to see them.
    shares = f"include-system-site-packages = {'true' if ros else 'false'}"
    if not (VENV / "bin/pip").exists() or shares not in (VENV / "pyvenv.cfg").read_text():
        shutil.rmtree(STAMPS, ignore_errors=True)
        base = evaluate(VENV / "bin/python", "import sys; print(sys._base_executable)") or python
        options = ["--system-site-packages"] if ros else []
        subprocess.run([base, "-m", "venv", *options, VENV], check=True)

    wheels = [path.name.split("-")[0] for path in VENV.glob("lib/*/site-packages/ros_*.dist-info")]
    if ros and wheels:
        pip("uninstall", "--quiet", "--yes", *wheels)


def requirements(groups: list[str], ros: Path | None) -> list[str]:
    """List what to install for "run" and for extras."""
    # The venv's Python has tomllib; the one that runs this script may be too old for it.
    text = (ROOT / "pyproject.toml").read_text()
    code = f"import json, tomllib; print(json.dumps(tomllib.loads({text!r})))"
    settings = json.loads(evaluate(VENV / "bin/python", code))
    project = settings["project"]
    by_group = {"run": project["dependencies"], **project["optional-dependencies"]}
    wanted = [requirement for group in groups for requirement in by_group[group]]
    if ros is None:
        return wanted
    wanted += settings["build-system"]["requires"]
    return [requirement for requirement in wanted if not requirement.startswith("ros-")]


def install(groups: list[str], ros: Path | None) -> None:
    state = fingerprint(DEPENDENCY_INPUTS, ros)
    groups = [group for group in groups if not is_done(group, state)]
    if groups:
        print(f"Installing dependencies ({', '.join(groups)}); ROS 2 is from {ros or 'wheels'}")
        # Beside a sourced ROS, pip would warn about every unrelated package of the system's.
        pip("install", "--quiet", "--no-warn-conflicts", *requirements(groups, ros))
        for group in groups:
            mark_done(group, state)


def build(ros: Path | None) -> None:
    state = fingerprint(DEPENDENCY_INPUTS + BUILD_INPUTS, ros)
    if not is_done("build", state) or not (VENV / "bin/mm").exists():
        print("Building mm_control and its messages (about a minute)")
        # An isolated build would hide the sourced ROS and fetch the wheels.
        isolation = ["--no-build-isolation"] if ros else []
        pip("install", "--quiet", "--no-deps", *isolation, "--editable", ROOT)
        mark_done("build", state)


def main(extras: list[str]) -> None:
    ros, python = sourced_ros() or (None, sys.executable)
    prepare_venv(python, ros)
    install(["run"], ros)
    # Only an isolated build is safe from the packages that change around it.
    with ThreadPoolExecutor(1 if ros else 2) as pool:
        for step in pool.submit(install, extras, ros), pool.submit(build, ros):
            step.result()
    # Where Python may not write bytecode, as in many containers, every node would start slower.
    packages = sorted(path.parent for path in ROOT.glob("mm_*/__init__.py"))
    subprocess.run([VENV / "bin/python", "-m", "compileall", "-q", *packages], check=True)
    subprocess.run([VENV / "bin/python", "-c", COMPILE], check=True)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main(sys.argv[1:])
