"""The bundle: a folder of ONNX graphs and `bundle.json`, with all that deployment needs.

A graph's file is named after its checksum, and `bundle.json` is replaced last. So a bundle that is
being rewritten is the old one or the new one at every moment.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from mm_perception import documents
from mm_perception.binding import bind
from mm_perception.documents import Section
from mm_perception.errors import InputError
from mm_perception.evidence import Evidence
from mm_perception.files import PARTIAL, replacing
from mm_perception.health.thresholds import Thresholds
from mm_perception.poses import Poses
from mm_perception.rig import Rig

FORMAT_VERSION = 1
MANIFEST = "bundle.json"
SHIPPED = Path(__file__).resolve().parents[1] / "mm_control" / "bundles"
MAX_MANIFEST_BYTES = 4 * 2**20
_OURS = re.compile(rf"([\w-]+-[0-9a-f]{{12}}\.onnx|bundle\.json)({re.escape(PARTIAL)})?")
_REMEDY = "Copy or train the bundle again."


def encoder(sensor: str) -> str:
    """The name of a sensor's graph. The others are `fusion`, `policy` and `classifier`."""
    return f"encoder-{sensor}"


def decoder(sensor: str) -> str:
    """The name of the graph that makes a sensor's reading from a latent, where there is one."""
    return f"decoder-{sensor}"


class Manifest(Section):
    """The contents of `bundle.json`."""

    format_version: int = Field(ge=1)
    rig: Rig
    graphs: dict[str, Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]  # name: SHA-256
    evidence: Evidence
    recipe: dict[str, Any]
    poses: Poses | None = None
    health: Thresholds | None = None

    @model_validator(mode="after")
    def _check_graphs(self) -> Self:
        for subset in self.evidence.trusted + self.evidence.untrusted:
            self.rig.check_sensors(subset)
        needed = {"fusion", *map(encoder, self.rig.sensors), *["policy"] * bool(self.rig.actions)}
        if self.evidence.classes:
            needed.add("classifier")
        optional = set(map(decoder, self.rig.sensors))
        if robots := self.rig.robots:
            needed, optional = (
                {f"{r}-{n}" for r in robots for n in of} for of in (needed, optional)
            )
        if self.graphs.keys() - optional != needed:
            raise InputError(
                f"Its rig needs the graphs {sorted(needed)}, not {sorted(self.graphs)}."
            )
        if self.health:
            tables = self.health.repeats, self.health.stills, self.health.pictures
            self.rig.check_sensors(name for of in (*tables, self.health.signals) for name in of)
        return self


@dataclass(frozen=True)
class Bundle:
    """A bundle in memory."""

    rig: Rig
    graphs: Mapping[str, bytes]
    evidence: Evidence
    recipe: Mapping[str, Any]
    poses: Poses | None = None  # where the demonstrations went, if the action has positions
    health: Thresholds | None = None  # without them, readings are only checked for validity

    @classmethod
    def load(cls, name: str | Path, rig: Rig | str | Path | None = None) -> Self:
        """Read a folder or a shipped bundle, check that it is whole, and bind it to `rig`."""
        folder = locate(name)
        manifest = _read_manifest(folder / MANIFEST)
        graphs = {name: _read_graph(folder, name, sha) for name, sha in manifest.graphs.items()}
        bound = manifest.rig
        if isinstance(rig, Rig):
            bound = bind(rig, bound, "The rig")
        elif rig:
            bound = bind(Rig.load(rig), bound, f"The rig {rig}")
        evidence = manifest.evidence
        if manifest.rig.world and not bound.world:  # a simulation's scores say nothing of a robot
            evidence = evidence.model_copy(update={"trusted": ()})
        return cls(bound, graphs, evidence, manifest.recipe, manifest.poses, manifest.health)

    @classmethod
    def of_team(cls, rig: Rig, robots: Mapping[str, "Bundle"]) -> Self:
        """One that holds each robot's graphs, under its name."""
        graphs = {f"{r}-{name}": g for r, its in robots.items() for name, g in its.graphs.items()}
        return cls(rig, graphs, Evidence(), {})

    def of_robot(self, robot: str) -> Self:
        """What one robot of a team runs."""
        parted = ((name.partition("-"), graph) for name, graph in self.graphs.items())
        graphs = {name: graph for (owner, _, name), graph in parted if owner == robot}
        return replace(self, rig=self.rig.of_robot(robot), graphs=graphs)

    def each_robot(self) -> list[Self]:
        """The bundle of each robot of a team, or else this one."""
        return [self.of_robot(name) for name in self.rig.robots] or [self]

    def digest(self) -> str:
        """The same for any two that want the same actions, and trust the same sensors."""
        graphs, evidence = sorted(map(_checksum, self.graphs.values())), self.evidence
        parts = graphs, evidence.trusted, evidence.untrusted, self.rig.trust.model_dump()
        return _checksum(json.dumps(parts).encode())[:16]

    def check_acts(self) -> None:
        """Refuse a bundle that has no policy."""
        if not self.rig.actions:
            raise InputError(
                "This bundle was trained on arrays, so it has no policy and no health thresholds. "
                "Use Perception.load(...).encode(...), or train on a rig with actions."
            )

    def save(self, folder: Path) -> None:
        """Write the bundle, in place of any that is there."""
        check_destination(folder)
        folder.mkdir(parents=True, exist_ok=True)
        checksums = {name: _checksum(graph) for name, graph in self.graphs.items()}
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            rig=self.rig,
            graphs=checksums,
            evidence=self.evidence,
            recipe=dict(self.recipe),
            poses=self.poses,
            health=self.health,
        )
        files = {_file_name(name, checksums[name]): graph for name, graph in self.graphs.items()}
        files[MANIFEST] = manifest.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"
        if len(files[MANIFEST]) > MAX_MANIFEST_BYTES:
            raise InputError(f"{MANIFEST} would be over 4 MB. Use fewer or smaller sensors.")
        for name, content in files.items():
            with replacing(folder / name, durable=True) as file:
                file.write(content)
        for path in folder.iterdir():
            if _OURS.fullmatch(path.name) and path.name not in files:
                path.unlink()


def locate(name: str | Path) -> Path:
    """A bundle's folder, given that or a shipped name."""
    shipped = {path.parent.name: path.parent for path in sorted(SHIPPED.glob(f"*/{MANIFEST}"))}
    folder = Path(name).expanduser()
    if name and os.path.isfile(folder / MANIFEST):  # noqa: PTH113 (never raises)
        return folder.resolve()
    if str(name) in shipped:
        return shipped[str(name)]
    raise InputError(
        f"No bundle '{name}'. Give a folder that holds {MANIFEST}, or one of: {', '.join(shipped)}."
    )


def check_destination(folder: Path) -> None:
    """Refuse to write a bundle among other files."""
    if not folder.exists():
        parent = next(parent for parent in folder.absolute().parents if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise InputError(f"Cannot make {folder} in {parent}. Choose another folder.")
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the bundle.")
    names = [path.name for path in folder.iterdir()]
    if MANIFEST not in names and not all(map(_OURS.fullmatch, names)):
        raise InputError(f"{folder} holds other files and no bundle. Choose a new or empty folder.")


def _read_manifest(path: Path) -> Manifest:
    try:
        with path.open("rb") as file:
            document = json.loads(file.read(MAX_MANIFEST_BYTES))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}). {_REMEDY}") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {version}; this mm_control reads up to "
            f"{FORMAT_VERSION}. Upgrade mm_control."
        )
    try:
        return documents.validate(Manifest, document, f"{path} is damaged")
    except InputError as error:
        raise InputError(f"{error} {_REMEDY}") from None


def _read_graph(folder: Path, name: str, checksum: str) -> bytes:
    path = folder / _file_name(name, checksum)
    try:
        graph = path.read_bytes()
    except OSError as error:
        raise InputError(f"The bundle is damaged: {path}: {error.strerror}. {_REMEDY}") from None
    if _checksum(graph) != checksum:
        raise InputError(f"The bundle is damaged: {path} fails its checksum. {_REMEDY}")
    return graph


def _checksum(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()


def _file_name(name: str, checksum: str) -> str:
    return f"{name}-{checksum[:12]}.onnx"
