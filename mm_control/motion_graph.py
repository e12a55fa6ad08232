"""The arguments and the processes of `mm motion live`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import Field

from mm_control.arguments import MOTION_ARGUMENTS
from mm_control.graph import Plan, Process, check_topic
from mm_control.settings import PageSettings, given_arguments
from mm_perception import documents
from mm_perception.errors import InputError
from mm_perception.motion import TRACKERS, Library

STREAMS = ("webxr", "vmc", "topics")
# `mm status` is about the robot, which may well run beside this in the same namespace.
OWN_STATUS = ("-r", "status:=motion_status")


class MotionSettings(PageSettings):
    """See `MOTION_ARGUMENTS`, which has the defaults and the meanings."""

    library: str = Field(min_length=1)
    source: str
    head: str
    left_hand: str
    right_hand: str
    vmc_host: str = Field(min_length=1)
    vmc_port: int = Field(ge=1, le=65535)

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        """Read `name:=value` words."""
        defaults = {name: default for name, (default, _) in MOTION_ARGUMENTS.items()}
        return documents.validate(
            cls, defaults | given_arguments(words, MOTION_ARGUMENTS), "Argument"
        )


def plan(settings: MotionSettings) -> Plan:
    """What to run, once all that can be checked ahead has been."""
    source, library = settings.source, Path(settings.library).expanduser().absolute()
    trackers = {name: given for name in TRACKERS if (given := getattr(settings, name))}
    _check_source(settings, trackers)
    concepts = len(Library.open(library).names)
    if not os.access(library.parent, os.W_OK | os.X_OK) and not concepts:
        raise InputError(f"Cannot write in {library.parent}. Give another library:=FILE.")
    notices = [f"{library} has {concepts} concept{'s' * (concepts != 1)}. Ctrl-C stops this."]
    processes = []
    if source != "webxr":
        kind = source if source in STREAMS else "file"
        given = {"file": source, "vmc_host": settings.vmc_host, "vmc_port": settings.vmc_port}
        process = _process("poses", "mm_perception.nodes.poses", **given, **trackers)
        processes.append(replace(process, arguments=(*OWN_STATUS, "--", kind)))
    if settings.vr_port:
        page = _process("motion_page", "mm_control.nodes.motion_page", tracks=source == "webxr")
        processes.append(page)
    motion = _process("motion", "mm_control.nodes.motion", library=str(library))
    processes.append(replace(motion, reads_terminal=True))
    return Plan(
        settings.namespace,
        processes,
        # A body's motions stay on this machine, unless ROS is set up otherwise or is their source.
        local=source != "topics" and "ROS_AUTOMATIC_DISCOVERY_RANGE" not in os.environ,
        notices=notices,
        page=settings.page if settings.vr_port else None,
    )


def _process(node: str, module: str, **parameters: object) -> Process:
    return Process((node,), module, arguments=OWN_STATUS, parameters=parameters)


def _check_source(settings: MotionSettings, trackers: dict[str, str]) -> None:
    source = settings.source
    if trackers and source not in ("vmc", "topics"):
        raise InputError(f"{next(iter(trackers))}:= is for source:=topics or source:=vmc. Add one.")
    if len(set(trackers.values())) < len(trackers):
        raise InputError("Two trackers are given the same source. Give each its own.")
    if source == "webxr" and not settings.vr_port:
        raise InputError("WebXR needs the page. Give a vr_port, or another source.")
    if source == "topics":
        for name, topic in trackers.items():
            check_topic(name, topic, "Give it with its leading slash.")
            own = re.fullmatch(rf"{settings.namespace}/sensors/({'|'.join(TRACKERS)})", topic)
            if own and own[1] != name:
                raise InputError(f"{topic} is where {own[1]} goes. Give {name} another topic.")
    elif source not in STREAMS:
        from mm_perception.motion.reading import read

        if not os.path.exists(Path(source).expanduser()):  # noqa: PTH110 (never raises)
            raise InputError(f"No source {source!r}. Give {', '.join(STREAMS)}, or a file's path.")
        read(Path(source).expanduser())
