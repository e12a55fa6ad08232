"""The temporary folder of one running stack, from which a restarted node carries on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mm_perception.files import replacing

if TYPE_CHECKING:  # `mm status` starts without them
    from mm_perception.bundle import Bundle
    from mm_perception.rig import Rig

UNPLUG = "unplug"  # the fault of a sensor that gives nothing
BAD_INPUT, FINISHED = 2, 3  # exit codes with which a node ends the whole stack


@dataclass(frozen=True)
class Session:
    """Holds a copy of the bundle, bound to the rig, and a few values for each node."""

    folder: Path

    def of(self, robot: str) -> "Session":
        """That of one robot of a team, or, with no name, this one."""
        return Session(self.folder / "robots" / robot) if robot else self

    def keep_bundle(self, bundle: "Bundle") -> None:
        """Copy the bundle, so that retraining it or editing the rig cannot change this run."""
        bundle.save(self.folder / "bundle")
        self.keep_rig(bundle.rig)

    def keep_rig(self, rig: "Rig") -> None:
        """Copy the rig, which is all that a driver needs."""
        (self.folder / "rig.json").write_text(rig.model_dump_json())

    def rig(self) -> "Rig":
        """The rig as it was when the stack started."""
        from mm_perception.rig import Rig

        return Rig.model_validate_json((self.folder / "rig.json").read_bytes())

    def bundle(self) -> "Bundle":
        """The bundle as it was when the stack started."""
        from mm_perception.bundle import Bundle

        return Bundle.load(self.folder / "bundle")

    def remember(self, node: str, **values: Any) -> None:
        """Store what the node must still know after a kill."""
        with replacing(self.folder / f"{node}.json") as file:
            file.write(json.dumps(values).encode())

    def recall(self, node: str) -> dict[str, Any]:
        """What the node last stored. It is empty at the first start."""
        path = self.folder / f"{node}.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
