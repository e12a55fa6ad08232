"""The one description of the node graph, for `mm run` and `ros2 launch` alike."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mm_control.access import Access
from mm_control.arguments import CONSOLE_PORT
from mm_control.settings import Settings
from mm_perception.bundle import Bundle, locate
from mm_perception.errors import InputError, check_known
from mm_perception.rig import Rig

SPARE_PORTS = 20  # below the console's own, since the VR page's is above


@dataclass(frozen=True)
class Process:
    """One process of the stack."""

    nodes: tuple[str, ...]
    module: str
    role: str = "robot"
    arguments: tuple[str, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)  # of its nodes alone
    reads_terminal: bool = False
    reports: bool = True  # whether `mm status` waits to hear from it
    vital: bool = True  # whether the stack ends if it cannot run
    robot: str = ""  # of a team, whose nodes have a namespace and a session of their own

    @property
    def names(self) -> list[str]:
        """Its nodes', within the stack's namespace."""
        return [posixpath.join(self.robot, node) for node in self.nodes]


@dataclass(frozen=True)
class Plan:
    """A checked stack, which is all that the supervisor knows of it."""

    namespace: str
    processes: Sequence[Process]  # in the order in which they are ended
    local: bool  # whether it is discovered on localhost only
    notices: Sequence[str] = ()
    page: Access | None = None
    rig: Rig | None = None
    bundle: Bundle | None = None
    commanded: Sequence[str] = ()  # the robot's topics, on which no other stack may publish
    unplugged: Sequence[str] = ()
    shared: Mapping[str, Any] = field(default_factory=dict)  # parameters of every node
    others: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # node: the user's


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


def plan(settings: Settings) -> Plan:
    """What `mm run` runs, once all that can be checked ahead has been."""
    teleoperated = settings.teleop != "off"
    bundle = None
    if settings.bundle or not teleoperated:
        bundle = Bundle.load(settings.bundle, settings.rig)
        bundle = replace(bundle, rig=bundle.rig.communicating(settings.communication))
    rig = bundle.rig if bundle else Rig.load(settings.rig or "metaworld")
    _check(settings, rig, bundle)
    sources = [Process(("simulator",), "mm_sim.nodes.simulator")] if rig.world else drivers(rig)
    every = [Process(("guard",), "mm_control.nodes.guard"), *sources]  # the guard's stop goes first
    if bundle:
        every.append(Process(("perception", "control"), "mm_control.nodes.control", "compute"))
    if not rig.actions:
        every = [*sources, Process(("perception",), "mm_perception.nodes.perception", "compute")]
    if rig.team:
        every = [
            *(
                _of_robot(p, r, rig, settings)
                for p in every
                for r in rig.robots
                if p not in sources
            ),
            *sources,
        ]
    if teleoperated:
        every = _teleoperated(every, settings, rig)
    started = [process for process in every if settings.role in ("all", process.role)]
    if here := _listed(settings.robots):
        started = [p for p in started if p.role != "compute" or p.robot in here]
    if bundle and settings.console != 0 and settings.role != ("compute" if here else "robot"):
        started.append(_console(settings.console))
    shared = settings.model_dump(include={"seed", "episodes", "pace", "provider", "use_sim_time"})
    chosen = _listed(settings.sensors)
    return Plan(
        settings.namespace,
        started,
        local=bool(rig.world),
        notices=_notices(settings, rig, bundle),
        page=settings.page if teleoperated else None,
        rig=rig,
        bundle=bundle,
        commanded=[g.topic for g in rig.actions.values() if g.topic and settings.role != "compute"],
        unplugged=[name for name in rig.optional if chosen and name not in chosen],
        shared=shared | {"nodes": reporting(every)},
        others=settings.others,
    )


def _console(port: int | None) -> Process:
    """A port that was asked for must be free. Otherwise a second stack takes the next one."""
    if port:
        Access("localhost", port).listen().close()
    ports = [port] if port else list(range(CONSOLE_PORT, CONSOLE_PORT - SPARE_PORTS, -1))
    module, given = "mm_control.nodes.console", {"ports": ports}
    return Process(("console",), module, parameters=given, reports=False, vital=False)


def _of_robot(process: Process, robot: str, rig: Rig, settings: Settings) -> Process:
    """The process of one robot of a team, in which each teammate's `shared` topic is a sensor."""
    common = "status", "world_step", f"sensors/{robot}", f"sensors/{robot}/fault"
    names = {f"sensors/{n}": f"{n}/shared" for n in rig.robots} | {name: name for name in common}
    remapped = [w for a, b in names.items() for w in ("-r", f"{a}:={settings.namespace}/{b}")]
    return replace(process, robot=robot, arguments=tuple(remapped))


def _teleoperated(processes: list[Process], settings: Settings, rig: Rig) -> list[Process]:
    """The same with a person in the policy's place, and a recorder."""
    from mm_control import teleoperation
    from mm_perception.data.take import check_destination

    teleoperation.check(rig)
    if settings.pace != "realtime" or settings.role != "all" or not settings.vr_port:
        raise InputError("Teleoperation needs pace:=realtime, role:=all and a vr_port.")
    check_destination(out := Path(settings.teleop_out).expanduser())
    handling = teleoperation.handling(rig)
    given = {"turn": settings.teleop_turn, "closed": settings.teleop_closed}
    steering = {k: getattr(handling, k) if v == "auto" else v for k, v in given.items()}
    steering |= {"hand": f"{settings.teleop}_hand", "scale": settings.teleop_scale}
    changes: dict[str, dict[str, Any]] = {
        "guard": {"teleoperated": True},
        "simulator": {"slowdown": settings.teleop_slowdown},
        "perception": {"pace": "lockstep"} if rig.world else {},  # it ticks as the world steps
    }
    guard, *rest = (replace(p, parameters=changes.get(p.nodes[0], {})) for p in processes)
    where = ("--", str(out), settings.namespace)
    recorder = Process(("recorder",), "mm_perception.nodes.recorder", arguments=where)
    teleop = Process(("teleop",), "mm_control.nodes.teleop", parameters=steering)
    return [guard, replace(recorder, reports=False), teleop, *rest]


def check_topic(name: str, topic: str, remedy: str) -> None:
    """Refuse what is no absolute ROS topic."""
    if not re.fullmatch(r"(/(?!\d)\w+)+", topic, re.ASCII):
        raise InputError(
            f"{name} is on {topic!r}, which is no full ROS topic such as /joint_states. {remedy}"
        )


def _check(settings: Settings, rig: Rig, bundle: Bundle | None) -> None:
    rig.check_sensors(_listed(settings.sensors))
    for robot in _listed(settings.robots):
        check_known("robot", robot, rig.robots, "this rig")
    if rig.team and (rig.teammates or settings.teleop != "off"):
        raise InputError("A team runs whole, by its policies. Give its own bundle, and no teleop.")
    topics = [(name, sensor.topic) for name, sensor in rig.sensors.items()]
    for name, topic in topics + [(name, group.topic) for name, group in rig.actions.items()]:
        if topic:
            check_topic(name, topic, "Give rig:=FILE with this robot's topics.")
    if not rig.world and (settings.episodes or settings.pace != "realtime"):
        raise InputError("`episodes` and `pace` are for simulated rigs. Leave them out.")
    if bundle and settings.provider == "cuda" and settings.role != "robot":
        from mm_perception.runtime import Graph

        Graph(bundle.each_robot()[0].graphs["fusion"], "cuda")


def _notices(settings: Settings, rig: Rig, bundle: Bundle | None) -> list[str]:
    """What runs, and why the robot will not move, for those who would wait for it."""
    disarmed = [] if rig.world else ["The guard is disarmed until `mm arm`."]
    if settings.teleop != "off" or not bundle:
        return [f"Teleoperating in {settings.namespace}. Ctrl-C stops it.", *disarmed]
    found = [f"Running {locate(settings.bundle)} in {settings.namespace}. Ctrl-C stops it."]
    if not rig.actions:
        topics = ", ".join(map(rig.topic, rig.sensors))
        return [*found, f"It has no policy, so it only fuses {topics} into `latent`."]
    if settings.role != "all":
        other = "compute" if settings.role == "robot" else "robot"
        found.append(
            f"This is one half. The other is `mm run role:={other}`, with the same bundle."
        )
    if not (bundle.evidence.trusted or rig.trust.always):
        found.append("The evidence trusts no sensors on this rig, so the guard will pass nothing.")
    return found + disarmed


def reporting(processes: Sequence[Process]) -> str:
    """The nodes that `mm status` waits for, separated by commas."""
    return ",".join(node for process in processes if process.reports for node in process.names)


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]
