"""The whole of `mm doctor`, from its arguments to its findings."""

import sys
from pathlib import Path

from mm_control import dds
from mm_control.arguments import ARGUMENTS
from mm_control.dds import absolute_namespace
from mm_control.doctor import machine
from mm_control.doctor.findings import FAULT, OK, Finding
from mm_perception.bundle import MANIFEST, Bundle, locate
from mm_perception.errors import InputError, check_known
from mm_perception.kinds.images import ImageSensor
from mm_perception.rig import Rig
from mm_sim import WORLDS, load_rig


def examine(target: str, rig_file: str, namespace: str, seconds: float) -> list[Finding]:
    """Check this machine and, given a rig or a bundle, listen to its robot for so long."""
    namespace = absolute_namespace(namespace)
    dds.domain()
    if not (target or rig_file):
        return _machine_alone()
    rig, bundle = _load(target, rig_file)
    from mm_control.nodes.probe import check_topics, probe
    from mm_control.supervisor import drivers

    check_topics(rig)
    pictures = any(isinstance(sensor, ImageSensor) for sensor in rig.sensors.values())
    findings = [
        machine.provider(bundle),
        machine.rendering(needed=bool(rig.world)),
        machine.shared_memory(needed=pictures and not rig.world),
    ]
    print(f"Listening for {seconds:g} s. Nothing is sent to the robot.", file=sys.stderr)
    with drivers(rig, namespace):
        return findings + probe(rig, namespace, seconds, trained=bundle is not None)


def _machine_alone() -> list[Finding]:
    name, bundle = ARGUMENTS["bundle"][0], None
    try:
        bundle = Bundle.load(name)
        found = Finding("bundle", OK, f"The default bundle, {name}, is whole.")
    except InputError as error:
        found = Finding("bundle", FAULT, f"{error} It ships with mm_control: install that again.")
    return [
        machine.provider(bundle),
        machine.rendering(needed=True),
        machine.shared_memory(needed=False),
        found,
    ]


def _load(target: str, rig_file: str) -> tuple[Rig, Bundle | None]:
    if target and _is_bundle(target):
        bundle = Bundle.load(target, rig_file)
        return bundle.rig, bundle
    if target and rig_file:
        raise InputError(f"--rig binds a bundle, but '{target}' is none. Give one rig alone.")
    if target and Path(target).expanduser().is_dir():
        raise InputError(f"{target} holds no {MANIFEST}. Give a bundle's folder or a rig's file.")
    rig = load_rig(target or rig_file)
    if rig.world:
        check_known("world", rig.world.name, WORLDS)
    return rig, None


def _is_bundle(target: str) -> bool:
    try:
        locate(target)
    except InputError:
        return False
    return True
