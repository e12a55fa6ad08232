"""Scores a bundle on the stand-in robot, with both cameras and with each one's process killed.

    .venv/bin/python benchmarks/standin.py runs/robot [--episodes 40]

docs/your-robot.md makes the bundle. Run it on an idle machine, with nothing else of ROS running.
"""

import argparse
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

from mm_control.nodes.client import Client
from mm_control.tables import table

STANDIN = Path(__file__).resolve().parents[1] / "examples/standin"
CAMERAS = ("front", "side")


def start(running: ExitStack, *arguments: object) -> subprocess.Popen[str]:
    """A Python process that ends with `running`."""
    command = [sys.executable, "-u", *map(str, arguments)]
    process = running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    running.callback(process.terminate)
    return process


def frames(reports: list[tuple[float, Any]], camera: str) -> tuple[int, int]:
    """How many frames perception got, and how many were sent: stamps end in a frame count."""
    entries = [
        {pair.key: pair.value for pair in entry.values}
        for _, report in reports
        for entry in report.status
        if entry.hardware_id.endswith(f"/{camera}")
    ]
    counts = [int(entry["stamp"]) % 1000 for entry in entries]
    sent = sum((later - earlier) % 1000 for earlier, later in pairwise(counts))
    return int(entries[-1]["messages"]) - int(entries[0]["messages"]), sent


def run(bundle: str, episodes: int, killed: str | None) -> list[str]:
    """One row of the table."""
    with ExitStack() as running:
        said = start(running, STANDIN / "robot.py").stdout
        pids = dict(next(said).split(": pid ") for _ in range(1 + len(CAMERAS)))
        start(running, "-m", "mm_control", "run", f"bundle:={bundle}")
        client = running.enter_context(Client())
        client.wait(30, lambda: client.node.count_publishers("status"))
        client.wait(30, lambda: set(client.status()["sensors"].values()) == {"ok"})
        if killed:
            os.kill(int(pids[killed]), signal.SIGKILL)
        reports = client.listen("status", "diagnostic_msgs/msg/DiagnosticArray")
        scoring = start(running, STANDIN / "score.py", "--episodes", episodes)
        client.wait(20 * episodes, lambda: scoring.poll() is not None)
        got, sent = map(sum, zip(*(frames(reports, camera) for camera in CAMERAS), strict=True))
        return [killed or "none", list(scoring.stdout)[-1].strip(), f"{sent - got} of {sent}"]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("--episodes", type=int, default=40)
    options = parser.parse_args()
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rows = [run(options.bundle, options.episodes, killed) for killed in (None, *CAMERAS)]
    print(table([["killed", "lifted", "frames lost"], *rows]))


if __name__ == "__main__":
    main()
