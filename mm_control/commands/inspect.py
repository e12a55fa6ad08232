"""`mm inspect`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from mm_control.commands.options import AsJson


def inspect(
    path: Annotated[str, typer.Argument(help="A bag, a folder of bags, a data set or a bundle.")],
    deep: Annotated[bool, typer.Option("--deep", help="Also decode every message.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what a recording or a bundle holds, and what is wrong with it."""
    from mm_control.tables import table
    from mm_perception.bundle import MANIFEST, SHIPPED

    given = Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)
    given = given.parent if given.name == MANIFEST else given
    is_shipped = not os.path.lexists(given) and path in (entry.name for entry in SHIPPED.glob("*"))
    if is_shipped or os.path.lexists(given / MANIFEST):
        found = _bundle(given)
        rows = [("sensor", "kind", "shape", "required")] + [
            (name, s["kind"], "x".join(map(str, s["shape"])), "yes" if s["required"] else "no")
            for name, s in found["sensors"].items()
        ]
        actions = [
            (n, a["kind"], ", ".join(a["choices"] or a["names"]))
            for n, a in found["actions"].items()
        ]
        scores = [(name, f"{score:.3g}") for name, score in found["scores"].items()]
        trusted = "; ".join("+".join(subset) or "none needed" for subset in found["trusted"])
        parts = [
            f"A bundle that ticks at {found['rate']:g} Hz.",
            table(rows),
            table([("action", "kind", "names"), *actions]) if actions else "It has no actions.",
            table([("condition", found["metric"]), *scores]),
            f"Trusted sets of optional sensors: {trusted or 'no set'}.",
        ]
    else:
        found = _recording(given, deep=deep)
        rows = [("stream", "type", "messages", "Hz")] + [
            (name, s["type"], str(s["count"]), f"{s['rate']:.1f}" if s["rate"] else "")
            for name, s in found["streams"].items()
        ]
        parts = [f"{found['episodes']} episode{'s' * (found['episodes'] != 1)}.", table(rows)]
    parts.append("\n".join(f"Problem: {p}" for p in found["problems"]) or "No problem found.")
    print(json.dumps(found) if as_json else "\n\n".join(parts))


def _recording(path: Path, *, deep: bool) -> dict[str, Any]:
    from collections import Counter
    from dataclasses import asdict

    from rich.console import Console
    from rich.progress import track

    from mm_perception.data.opening import open_recording

    recording = open_recording(path)
    streams = {name: asdict(stream) for name, stream in recording.streams().items()}
    if deep:
        topics = [name for name, stream in streams.items() if stream["readable"]]
        decoded = Counter(
            message.topic
            for episode in track(
                range(recording.episodes), "Decoding", console=Console(stderr=True), transient=True
            )
            for message in recording.messages(episode, topics)
            if message.content is not None
        )
        for name, stream in streams.items():
            stream["decoded"] = decoded[name]
        recording.problems += [
            f"Only {decoded[name]} of {name}'s {streams[name]['count']} messages decode."
            for name in topics
            if decoded[name] < streams[name]["count"]
        ]
    return {
        "kind": "recording",
        "episodes": recording.episodes,
        "streams": streams,
        "problems": recording.problems,
    }


def _bundle(path: Path) -> dict[str, Any]:
    from mm_perception.bundle import Bundle

    bundle = Bundle.load(path)
    rig, evidence = bundle.rig, bundle.evidence
    required = rig.robots or rig.required  # each robot of a team needs its own observation
    untrusted = "No subset is trusted to move a robot. Train longer or on more data."
    return {
        "kind": "bundle",
        "rate": rig.rate,
        "sensors": {
            name: {"kind": sensor.kind, "shape": sensor.layout, "required": name in required}
            for name, sensor in rig.sensors.items()
        },
        "actions": {
            name: {"kind": g.kind, "names": g.names, "choices": g.choices}
            for name, g in rig.actions.items()
        },
        "metric": evidence.metric,
        "scores": {name: score.mean for name, score in evidence.scores.items()},
        "trusted": evidence.trusted,
        "recipe": dict(bundle.recipe),
        "problems": [] if evidence.trusted or rig.trust.always else [untrusted],
    }
