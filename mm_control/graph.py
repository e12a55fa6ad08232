"""The one description of the node graph, for `mm run` and `ros2 launch` alike."""

import sys
from dataclasses import dataclass

import yaml

from mm_control.settings import Settings
from mm_perception.bundle import Bundle
from mm_perception.session import Session


@dataclass(frozen=True)
class Process:
    """One process of the stack."""

    name: str
    module: str
    role: str


PROCESSES = (  # in the order in which they are ended, so that the guard's stop is heard
    Process("guard", "mm_control.nodes.guard", "robot"),
    Process("simulator", "mm_sim.nodes.simulator", "robot"),
    Process("perception and control", "mm_control.nodes.control", "compute"),
)


def checked_bundle(settings: Settings) -> Bundle:
    """The run's bundle, bound to its rig, once all that can be checked ahead has been."""
    bundle = Bundle.load(settings.bundle, settings.rig)
    bundle.rig.check_sensors(_sensors(settings))
    if settings.provider == "cuda" and settings.role != "robot":
        from mm_perception.runtime import Graph

        Graph(bundle.graphs["policy"], "cuda")
    return bundle


def commands(settings: Settings, bundle: Bundle, session: Session) -> dict[str, list[str]]:
    """Fill the session's folder, and return the command line of each process to start."""
    session.keep_bundle(bundle)
    chosen = _sensors(settings)
    shared = settings.model_dump(include={"seed", "episodes", "pace", "provider", "use_sim_time"})
    shared["session"] = str(session.folder)
    shared["sensors"] = ",".join([*chosen, *bundle.rig.required]) if chosen else ""
    sections = {
        f"{settings.namespace}/{node}": {"ros__parameters": shared | others}
        for node, others in settings.others.items()
    }
    parameters = session.folder / "parameters.yaml"
    parameters.write_text(yaml.safe_dump(sections))
    ros = ["--ros-args", "-r", f"__ns:={settings.namespace}", "--params-file", str(parameters)]
    ros.append("--disable-external-lib-logs")  # or each start leaves an empty file in ~/.ros/log
    return {
        process.name: [sys.executable, "-P", "-m", process.module, *ros]
        for process in PROCESSES
        if settings.role in ("all", process.role)
    }


def _sensors(settings: Settings) -> list[str]:
    return [name.strip() for name in settings.sensors.split(",") if name.strip()]
