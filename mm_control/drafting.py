"""`mm init`: a first rig and recipe, drafted from what a recording or the live graph holds."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from mm_control.drafting_actions import draft_actions
from mm_perception import documents
from mm_perception.data.recording import Recording
from mm_perception.data.replay import first_reading
from mm_perception.errors import InputError
from mm_perception.kinds import KINDS
from mm_perception.kinds.depth import ENCODINGS as DEPTH_ENCODINGS
from mm_perception.rig import MAX_SENSORS, RESERVED, Rig

SLOWEST, FASTEST = 10, 30  # ticks a second; below 10 the guard would notice a dead node late
FILLER = {"image", "images", "raw", "compressed", "observation", "data", "sensors", "mm", "color"}
NOT_SENSORS = re.compile(r"(^|[/._])(actions?|commands?|cmd|goal|initialpose)($|[/._])")


@dataclass
class Draft:
    """A rig's document, and what its reader must look at."""

    rig: dict[str, Any]
    doubts: list[str] = field(default_factory=list)


def draft(recording: Recording) -> Draft:
    """Every stream that a sensor kind can read, and every one that looks like a command."""
    streams, doubts = recording.streams(), list[str]()
    sensors: dict[str, dict[str, Any]] = {}
    for topic, sensor in _sensors(recording, doubts):
        if len(sensors) == MAX_SENSORS:
            doubts.append(f"{topic} is left out, since a rig has at most {MAX_SENSORS} sensors.")
        else:
            sensors[short_name(topic, sensor["kind"], sensors)] = sensor
    if not sensors:
        found = " ".join(doubts) or ", ".join(
            f"{topic} ({stream.type})" for topic, stream in streams.items()
        )
        raise InputError(f"No sensor can be drafted from the streams here: {found:.600}")
    rates = {name: streams[sensor["topic"]].rate or FASTEST for name, sensor in sensors.items()}
    watching = [rates[n] for n, s in sensors.items() if not KINDS[s["kind"]].SENSES_ITSELF]
    rate = min(max(round(max(watching or rates.values())), SLOWEST), FASTEST)
    actions: dict[str, dict[str, Any]] = {}
    for group in draft_actions(recording, sensors, doubts):
        actions[short_name(group["topic"], "", actions)] = group
    rig = {"rate": rate, "sensors": sensors, "actions": actions}
    documents.validate(Rig, rig, "The drafted rig")
    return Draft(rig, doubts)


def write(found: Draft, out: Path, data: Path | None) -> None:
    """Write `rig.yaml` and `recipe.yaml` into a folder that has neither."""
    lines = [f"# Check: {' '.join(doubt.split())}" for doubt in found.doubts]
    lines.append(f"rate: {found.rig['rate']}  # ticks a second")
    for section in "sensors", "actions":
        flow = None if section == "actions" else True
        lines.append(f"{section}:")
        for name, entry in found.rig[section].items():
            text = yaml.safe_dump(entry, default_flow_style=flow, sort_keys=False, width=math.inf)
            body = f" {text}" if flow else "\n" + "".join(f"    {x}\n" for x in text.splitlines())
            lines.append(f"  {name}:{body.rstrip()}")
    recipe = {"rig": "rig.yaml", "fusion": {"method": "f2c"}}
    recipe |= {"data": {"path": str(data.resolve())}} if data else {}
    files = {
        "rig.yaml": "\n".join(lines) + "\n",
        "recipe.yaml": yaml.safe_dump(recipe, sort_keys=False),
    }
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (out / name).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None


def check_destination(out: Path) -> None:
    """Refuse to overwrite an earlier draft, which may have been edited."""
    for name in "rig.yaml", "recipe.yaml":
        if (out / name).exists():
            raise InputError(f"{out / name} exists already. Choose another --out.")


def short_name(topic: str, kind: str, taken: dict[str, Any]) -> str:
    """`front` for /front/image_raw, `arm` for /arm_controller/joint_trajectory."""
    if kind == "joints":
        words = ["joints"]
    else:
        topic = re.sub(r"_controller\b.*|/commands$", "", topic)
        words = [w for w in re.findall(r"[A-Za-z0-9]+", topic) if w.lower() not in FILLER]
    name = "_".join(words)[-56:].lstrip("_0123456789") or kind or "action"
    numbered = (f"{name}_{number}" for number in range(2, 10**6))
    return next(n for n in chain([name], numbered) if n not in taken and n not in RESERVED)


def _sensors(recording: Recording, doubts: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    streams = recording.streams()
    for topic, stream in streams.items():
        kind = next((k for k, its in KINDS.items() if stream.type in its.TYPES), None)
        duplicate = re.sub("/compressed(Depth)?$", "", topic) in streams.keys() - {topic}
        if (
            not (kind and stream.count > 1 and stream.readable)
            or duplicate
            or NOT_SENSORS.search(topic)
        ):
            continue
        messages = (
            m.content for e in range(recording.episodes) for m in recording.messages(e, [topic])
        )
        first = [content for content in islice(messages, 20 if kind == "joints" else 2) if content]
        sensor: dict[str, Any] = {"kind": kind, "topic": topic}
        if kind == "joints" and first:
            sensor["names"] = sorted(
                {name for content in first for name in content.name}, key=_natural
            )
        elif kind == "camera" and first and _is_depth(first[0]):
            sensor["kind"] = "depth"
        elif kind == "microphone" and "audio_common" in stream.type:
            sensor |= {"sample_rate": 16000, "channels": 1}
            doubts.append(f"{topic} does not say its sample_rate and channels.")
        try:
            first_reading(
                recording, topic, documents.validate(KINDS[sensor["kind"]], sensor, topic)
            )
        except InputError as error:
            doubts.append(f"left out: {error}")
        else:
            yield topic, sensor


def _is_depth(message: Any) -> bool:
    if hasattr(message, "encoding"):
        return message.encoding in DEPTH_ENCODINGS and message.encoding != "mono16"
    return "compressedDepth" in message.format


def _natural(name: str) -> list[Any]:
    return [part.zfill(9) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
