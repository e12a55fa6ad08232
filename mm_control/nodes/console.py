"""The console node: the stack's web page. It can stop the robot, but has no way to arm it.

It yields the processor to every other node, and listens to sensors only while a page is open.
"""

import json
import os
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from mm_msgs.srv import SetFault
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from mm_control import status, tables
from mm_control.access import Access
from mm_control.console.history import History
from mm_control.console.tiles import Tiles
from mm_control.guard_states import DISARMED
from mm_control.nodes.served import ServedNode
from mm_control.web import Heard
from mm_perception import faults
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.health import OK as HEALTHY
from mm_perception.intake import decode
from mm_perception.kinds.sensor import Decoder
from mm_perception.nodes.following import REFRESH_EVERY, Follower
from mm_perception.nodes.stack_node import OK, Report, run
from mm_perception.session import UNPLUG

FILES = Path(__file__).parents[1] / "console/page"
LOOK_EVERY, WEIGH_EVERY, SILENT_AFTER = 0.1, 0.5, 1.0  # seconds
NICENESS = 5  # no lower, since the stop goes through it
BEHIND = 0.5  # seconds without running, after which it cannot tell who is silent
STATUS = QoSProfile(depth=40, reliability=ReliabilityPolicy.BEST_EFFORT)


class ConsoleNode(ServedNode):
    """Serves on the first free one of `ports`."""

    def __init__(self) -> None:
        super().__init__("console")
        self._bundle = self.session.bundle()
        rig, ports = self._bundle.rig, self.setting("ports", [8642], "To serve on the first free")
        for port in ports:
            with suppress(InputError):
                self.serve(access := Access("localhost", port), FILES)
                print(f"The console is at {access.url}", file=sys.stderr)
                break
        else:
            raise InputError(f"The console found no free port from {ports[0]} to {ports[-1]}.")
        self._stops = [self.create_client(Trigger, f"{r}/stop") for r in rig.robots]
        self._stops = self._stops or [self.create_client(Trigger, "stop")]
        self._faults = {n: self.create_client(SetFault, f"sensors/{n}/fault") for n in rig.sensors}
        self._nodes_heard: dict[str, tuple[float, Any]] = {}
        self._history, self._refresh_due, self._weigh_due = History(), 0.0, 0.0
        self._shown_at = time.monotonic()
        self._tiles: Tiles | None = None
        self._weights: dict[str, float] = {}
        self._looked_at = dict.fromkeys(rig.sensors, 0.0)
        self._followers: list[Follower] = []
        self.create_subscription(DiagnosticArray, "status", self._hear_status, STATUS)

    def _hear_status(self, array: DiagnosticArray) -> None:
        for node, entries in status.reported(array, self.get_namespace()).items():
            self._nodes_heard[node] = time.monotonic(), entries

    def _hear_sensor(self, name: str, decoder: Decoder, message: Any) -> None:
        now, kind = time.monotonic(), self._bundle.rig.sensors[name].kind
        due = now - self._looked_at[name] >= LOOK_EVERY
        if due or kind in ("microphone", "joints", "series"):  # which join several messages
            with suppress(InvalidReadingError):  # perception says why
                reading = decode(decoder, message, now)
                if due and reading is not None and self._tiles:
                    self._looked_at[name], look = now, self._tiles.look(name, reading)
                    self.server.show(
                        f"sensor {name}", json.dumps({"sensor": name, "at": now} | look)
                    )

    def _watch_sensors(self) -> None:
        rig = self._bundle.rig
        if not self.server.visitors:
            while self._followers:
                self._followers.pop().close()
        elif not self._followers:
            self._tiles = self._tiles or Tiles(self._bundle)
            for name, sensor in rig.sensors.items():
                hear = partial(self._hear_sensor, name, sensor.decoder())
                depth = 1 if len(sensor.layout) > 2 else 50
                self._followers.append(
                    Follower(
                        self, rig.topic(name), hear, reads=sensor.reads, depth=depth, idle=True
                    )
                )
        for follower in self._followers:
            follower.refresh()

    def take(self, heard: Heard) -> None:
        """`stop`, or a sensor's name and then `plug`, `unplug` or a fault."""
        match (heard.text or "").split():
            case ["stop"]:
                for service in self._stops:
                    self.ask(service)
            case [name, kind] if name in self._faults and kind in ("plug", UNPLUG, *faults.KINDS):
                self.ask(self._faults[name], kind="" if kind == "plug" else kind)
            case [_, *_]:
                self.server.dropped += 1

    def shown(self, now: float) -> dict[str, Any]:
        """The status, the weights and the history."""
        if now >= self._refresh_due:
            self._refresh_due = now + REFRESH_EVERY
            self._watch_sensors()
        away, self._shown_at = now - self._shown_at, now
        if away > BEHIND:
            self._nodes_heard = {n: (at + away, its) for n, (at, its) in self._nodes_heard.items()}
        heard = {n: its for n, (at, its) in self._nodes_heard.items() if now - at < SILENT_AFTER}
        if not heard:
            return {}
        found, rig = status.document(heard), self._bundle.rig
        self._history.note(found, now)
        if not self.server.visitors:
            return {}
        if self._tiles and now >= self._weigh_due:
            fused = [name for name, state in found["sensors"].items() if state == HEALTHY]
            self._weigh_due, self._weights = now + WEIGH_EVERY, self._tiles.weights(fused)
        simulated = rig.world and found["episodes"] is not None
        scored = self._bundle.evidence.metric == "success"
        return {
            "now": now,
            "namespace": self.get_namespace(),
            "kinds": {name: sensor.kind for name, sensor in rig.sensors.items()},
            "required": rig.required,
            "guarded": bool(rig.actions),
            "faults": list(faults.KINDS),
            "status": found,
            "stopped": all(
                its["guard"] == DISARMED for its in found.get("robots", {"": found}).values()
            ),
            "tally": tables.tally(found, successes=scored) if simulated else "",
            "scored": scored,
            "weights": self._weights,
            "history": self._history.view(now),
        }

    def reports(self) -> list[Report]:
        """Who is there."""
        return [Report("console", OK, f"open pages: {self.server.visitors}")]


if __name__ == "__main__":
    os.nice(NICENESS)
    with suppress(OSError):  # where Linux shares the processor between sessions, as each node has
        Path("/proc/self/autogroup").write_text(str(NICENESS))
    run(lambda: [ConsoleNode()])
