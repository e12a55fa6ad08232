"""From a plan to what starts its processes: the session's files, and command lines."""

import sys
from dataclasses import asdict
from typing import Any

import yaml

from mm_control.graph import Plan, reporting
from mm_perception.session import UNPLUG, Session


def prepare(plan: Plan, session: Session) -> list[list[str]]:
    """Put the plan into the session's folder, and return each process's command line."""
    if plan.bundle:
        session.keep_bundle(plan.bundle)
        for robot in plan.bundle.rig.robots:
            session.of(robot).keep_bundle(plan.bundle.of_robot(robot))
    elif plan.rig:
        session.keep_rig(plan.rig)
    robots = plan.rig.robots if plan.rig else ()
    if plan.page:
        session.remember("page", **asdict(plan.page.secured(session.folder)))
    for name in plan.unplugged:
        session.of(name * (name in robots)).remember(f"fault-{name}", kind=UNPLUG)
    sections = {
        f"{plan.namespace}/{name}": {
            "ros__parameters": {
                "session": str(session.of(process.robot).folder),
                "nodes": reporting(plan.processes),
                **plan.shared,
                **process.parameters,
                **plan.others.get(node, {}),
            }
        }
        for process in plan.processes
        for node, name in zip(process.nodes, process.names, strict=True)
    }
    parameters = session.folder / "parameters.yaml"
    parameters.write_text(yaml.dump(sections, Dumper=_Quoting, allow_unicode=True, width=10**6))
    ros = ["--ros-args", "--params-file", str(parameters)]
    ros.append("--disable-external-lib-logs")  # or each start leaves an empty file in ~/.ros/log
    return [
        [
            sys.executable,
            "-P",
            "-m",
            p.module,
            *ros,
            "-r",
            f"__ns:={plan.namespace}/{p.robot}".rstrip("/"),
            *p.arguments,
        ]
        for p in plan.processes
    ]


class _Quoting(yaml.SafeDumper):
    """Quotes all text, since ROS would take a serial number such as 1e5 for a number."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, '"' if tag.endswith(":str") else style)
