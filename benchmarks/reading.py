"""Time and peak memory of turning a bag into training episodes, and one ten times as long.

    python benchmarks/reading.py [--seconds 6] [--folder DIR]

The bags have two 640x480 cameras at 30 Hz, joints and a twist: 55 MB a second. Each is replayed in
a fresh process, from the page cache as far as it fits there.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from mm_control.bench import bags
from mm_control.bench.timing import peak_memory
from mm_perception.data.episodes import Episodes
from mm_perception.data.opening import open_recording
from mm_perception.data.replay import replay

SIZE = 224, 168  # so large that the shorter bag, too, fills what replay holds before it writes


def measure(bag: Path, out: Path) -> tuple[int, float, float]:
    """Ticks, seconds and this process's peak memory in MB."""
    began = time.perf_counter()
    paths = replay(open_recording(bag), bags.rig(SIZE), out)
    seconds = time.perf_counter() - began
    return len(Episodes.load(paths, [])), seconds, peak_memory("self") / 1e6


def main() -> None:
    """Print one line for each bag, and their ratios."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=6, help="the shorter bag's length")
    parser.add_argument("--folder", help="where the bags go meanwhile")
    options, results = parser.parse_args(), []
    for length in options.seconds, 10 * options.seconds:
        with (
            tempfile.TemporaryDirectory(dir=options.folder) as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
        ):
            bags.write(bag := Path(folder, "bag"), length)
            size = sum(path.stat().st_size for path in bag.iterdir()) / 1e6
            ticks, seconds, peak = fresh.submit(measure, bag, Path(folder, "out")).result()
        print(f"{length:g} s, {size:.0f} MB: {ticks} ticks in {seconds:.2f} s, peak {peak:.0f} MB")
        results.append((seconds, peak))
    longer, larger = np.divide(results[1], results[0])
    print(f"Ten times the length takes {longer:.1f} times as long and {larger:.2f} of the memory.")


if __name__ == "__main__":
    main()
