"""From three cameras' frames to a command, on the live graph, against stock rclpy nodes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from mm_control import dds
from mm_control.agent import Agent
from mm_control.bench.scene import Scene
from mm_control.bench.timing import Compared, Figures, Turn, peak_memory
from mm_control.orphans import end_with_parent
from mm_perception.errors import InputError

TURNS = 2
MODEL = ("f2c", "small")
SIZES = {"64x64": ((64, 64), 1), "640x480": ((80, 60), 8)}  # the encoders', and times as large
CASES = {  # the size, our side, and the baseline's
    **{f"live-{size}-stock": (size, "ours", "stock") for size in SIZES},
    **{f"live-{size}-our-dds": (size, "ours", "tuned") for size in SIZES},
    "live-640x480-foreign-cameras": ("640x480", "ours behind stock", "stock"),
}


def run(names: list[str], folder: Path, seconds: float) -> Iterator[tuple[str, Compared]]:
    """Each turn starts its side's processes anew, so that the other side's are not there."""
    for size, (small, scale) in SIZES.items():
        if pairs := {name: CASES[name][1:] for name in names if CASES[name][0] == size}:
            scene = prepared(folder / size, small)
            turns: dict[str, list[Turn]] = {side: [] for pair in pairs.values() for side in pair}
            for side in [*turns] * TURNS:
                turns[side].append(turn(scene, side, scale, seconds))
            for name, pair in pairs.items():
                yield name, Compared(*(Figures.of(turns[side]) for side in pair))


def prepared(folder: Path, size: tuple[int, int], rate: int = 30) -> Scene:
    """With the command that each tick must bring, by which the cameras' process knows it again."""
    scene = Scene.record(folder, size, rate=rate)
    agent = Agent.load(scene.bundle(*MODEL), checks=False, provider="cpu")
    np.save(folder / "commands.npy", [agent.step(tick).action for tick in scene.ticks()])
    return scene


def turn(scene: Scene, side: str, scale: int, seconds: float) -> Turn:
    """`tuned` is `stock` with our settings of DDS and malloc.

    The cameras' process has those of its side, but for `ours behind stock`.
    """
    stock = os.environ | {dds.RANGE: "LOCALHOST"}
    variables = stock if side.endswith("stock") else dds.environment(simulated=True)
    if ours := side.startswith("ours"):
        given = f"bundle:={scene.bundle(*MODEL)}", f"namespace:={scene.namespace}", "console:=0"
        commands = [["mm_control", "run", *given]]
    else:
        usual = "mm_control.nodes.bench.usual"
        commands = [[usual, str(scene.folder), n] for n in ("perception", "control", "limiter")]
    silent = InputError(f"No command came of the nodes of {side!r}. Try on an idle machine.")
    with ExitStack() as running:
        its = stock if ours else variables
        nodes = [running.enter_context(_process(command, its)) for command in commands]
        words = ["mm_control.nodes.bench.cameras", str(scene.folder), str(scale), str(seconds)]
        cameras = running.enter_context(_process(words, variables))
        assert cameras.stdout
        if not cameras.stdout.readline():
            raise silent
        pids = [pid for node in nodes for pid in (node.pid, *_children(node.pid))]
        began = _cpu(pids)
        times, lost = json.loads(cameras.stdout.readline() or "[[], 0]")
        if not times:
            raise silent
        done = Turn(times, _cpu(pids) - began, sum(map(peak_memory, pids)), lost)
        cameras.wait()
    return done


@contextmanager
def _process(words: list[str], variables: Mapping[str, str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", *words],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if words[0] == "mm_control" else None,  # its notices
        start_new_session=True,  # Ctrl-C is this process's to handle
        preexec_fn=end_with_parent,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _children(pid: int) -> list[int]:
    found = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):  # it has ended meanwhile
            found += [int(path.parent.name)] * (f"\nPPid:\t{pid}\n" in path.read_text())
    return found


def _cpu(pids: list[int]) -> float:
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)  # Linux's clock of that process
