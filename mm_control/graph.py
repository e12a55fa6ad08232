"""The one description of the node graph, for `mm run` and `ros2 launch` alike."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from mm_control.settings import Settings
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_perception.session import UNPLUG, Session


@dataclass(frozen=True)
class Process:
    """One process of the stack."""

    nodes: tuple[str, ...]
    module: str
    role: str = "robot"
    arguments: tuple[str, ...] = ()


def drivers(rig: Rig) -> list[Process]:
    """One process for each device, so that one that hangs takes no other with it."""
    return [
        Process(
            (f"{name}_driver",),
            "mm_perception.nodes.driver",
            arguments=("-r", f"__node:={name}_driver", "-p", f"sensor:='{name}'"),
        )
        for name, sensor in rig.sensors.items()
        if sensor.has_driver
    ]


def processes(rig: Rig, role: str = "all") -> list[Process]:
    """A role's processes, in the order in which they are ended: the guard's stop goes first."""
    sources = [Process(("simulator",), "mm_sim.nodes.simulator")] if rig.world else drivers(rig)
    every = [
        Process(("guard",), "mm_control.nodes.guard"),
        *sources,
        Process(("perception", "control"), "mm_control.nodes.control", "compute"),
    ]
    return [process for process in every if role in ("all", process.role)]


def checked_bundle(settings: Settings) -> Bundle:
    """The run's bundle, bound to its rig, once all that can be checked ahead has been."""
    bundle = Bundle.load(settings.bundle, settings.rig)
    rig = bundle.rig
    rig.check_sensors(_sensors(settings))
    topics = [(name, sensor.topic) for name, sensor in rig.sensors.items()]
    for name, topic in topics + [(name, group.topic) for name, group in rig.actions.items()]:
        if topic and not re.fullmatch(r"(/(?!\d)\w+)+", topic):
            raise InputError(
                f"{name} is on {topic!r}, which is no full ROS topic such as /joint_states. "
                "Give rig:=FILE with this robot's topics."
            )
    if not rig.world and (settings.episodes or settings.pace != "realtime"):
        raise InputError("`episodes` and `pace` are for simulated rigs. Leave them out.")
    if settings.provider == "cuda" and settings.role != "robot":
        from mm_perception.runtime import Graph

        Graph(bundle.graphs["policy"], "cuda")
    return bundle


def notices(bundle: Bundle) -> list[str]:
    """Why the robot will not move, for those who would wait for it."""
    found = [] if bundle.rig.world else ["The guard is disarmed until `mm arm`."]
    if not (bundle.evidence.trusted or bundle.rig.trust.always):
        found.append("The evidence trusts no sensors on this rig, so the guard will pass nothing.")
    return found


def commands(
    started: Sequence[Process], settings: Settings, session: Session
) -> dict[str, list[str]]:
    """Put the settings into the session's folder, and return each process's command line."""
    rig = session.rig()
    if chosen := _sensors(settings):
        for name in set(rig.optional).difference(chosen):
            session.remember(f"fault-{name}", kind=UNPLUG)
    nodes = [node for process in processes(rig) for node in process.nodes]
    shared = settings.model_dump(include={"seed", "episodes", "pace", "provider", "use_sim_time"})
    shared |= {"session": str(session.folder), "nodes": ",".join(nodes)}
    sections = {
        f"{settings.namespace}/{node}": {"ros__parameters": shared | settings.others.get(node, {})}
        for node in nodes
    }
    parameters = session.folder / "parameters.yaml"
    parameters.write_text(yaml.safe_dump(sections))
    ros = ["--ros-args", "-r", f"__ns:={settings.namespace}", "--params-file", str(parameters)]
    ros.append("--disable-external-lib-logs")  # or each start leaves an empty file in ~/.ros/log
    return {
        " and ".join(process.nodes): [
            sys.executable,
            "-P",
            "-m",
            process.module,
            *ros,
            *process.arguments,
        ]
        for process in started
    }


def _sensors(settings: Settings) -> list[str]:
    return [name.strip() for name in settings.sensors.split(",") if name.strip()]
