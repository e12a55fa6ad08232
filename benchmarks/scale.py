"""What has a target and no baseline: the commands' starts, the fastest tick, and many sensors.

python benchmarks/scale.py
"""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from statistics import median

from mm_control.bench import agent, live
from mm_control.bench.scene import Scene
from mm_control.bench.timing import Figures
from mm_control.own_stack import running_stack
from mm_control.tables import table
from mm_perception import evidence

RATE, SECONDS = 200, 10


def command(*words: str) -> str:
    """The median of its whole run."""
    line = [Path(sys.executable).with_name("mm"), *words]
    run = partial(subprocess.run, line, check=True, capture_output=True)
    return f"{median(timeit.repeat(run, number=1, repeat=9)):.2f} s"


def main(folder: Path) -> None:
    """Print two tables."""
    rows = [["mm --help", command("--help")]]
    with running_stack() as client:
        client.wait(30, lambda: not client.status()["silent"])
        rows.append(["mm status", command("status", "--namespace", client.namespace)])
    fast = Figures.of(
        [live.turn(live.prepared(folder / "fast", (64, 64), RATE), "ours", 1, SECONDS)]
    )
    told = f"{1 - fast.lost:.1%} answered, in {1000 * fast.median:.1f} ms"
    print(table([*rows, [f"Three cameras at {RATE} Hz", told]]))
    rows = [["sensors", "a tick, ms", "for each camera, ms", "subsets trained and measured"]]
    for count in 2, 4, 8, 12, 20:
        scene = Scene.record(folder / str(count), (64, 64), cameras=count - 1)
        each = 1000 / 4 * median(timeit.repeat(agent.ours(scene, *live.MODEL), number=4, repeat=50))
        subsets = len(evidence.subsets(scene.rig().optional))
        rows.append([str(count), f"{each:.2f}", f"{each / (count - 1):.2f}", str(subsets)])
    print(table(rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
