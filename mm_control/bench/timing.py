"""Timing two sides of a case in turns, each in a process of its own."""

import multiprocessing
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mm_control import tables
from mm_control.orphans import end_with_parent

TURNS = 4

Maker = Callable[[], Callable[[], object]]  # sets a side up, and returns one piece of its work

_work: list[Callable[[], object]] = []  # of this process, if it is a side


class Turn(NamedTuple):
    """What one side did in one turn."""

    seconds: Sequence[float]  # of each piece of work
    cpu: float  # seconds in all, of every thread
    memory: int  # peak resident bytes
    lost: int = 0  # pieces that never came out


class Figures(NamedTuple):
    """Of one side. Times are seconds for one piece of work."""

    median: float
    p99: float
    cpu: float
    memory: int
    lost: float  # a share

    @classmethod
    def of(cls, turns: Sequence[Turn], pieces: int = 1) -> Self:
        """Over all turns, if each timing is of so many pieces."""
        times, cpu, memory, lost = zip(*turns, strict=True)
        seconds = np.concatenate(times) / pieces
        median, p99 = np.percentile(seconds, [50, 99]).tolist()
        tried = len(seconds) + sum(lost)
        return cls(median, p99, sum(cpu) / tried / pieces, max(memory), sum(lost) / tried)


class Compared(NamedTuple):
    """One case's result."""

    ours: Figures
    baseline: Figures


class Case(NamedTuple):
    """Two ways to do the same."""

    ours: Maker
    baseline: Maker
    pieces: tuple[int, int] = (1, 1)  # that each side does in one call


def in_turns(cases: Mapping[str, Case], seconds: float) -> Iterator[tuple[str, Compared]]:
    """Time each case. One side waits while the other works."""
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        sides = [
            stack.enter_context(ProcessPoolExecutor(1, context, end_with_parent)) for _ in range(2)
        ]
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # which they inherit
        for side in sides:
            side.submit(int)
        signal.signal(signal.SIGINT, handler)
        for name, case in cases.items():
            for side, make in zip(sides, (case.ours, case.baseline), strict=True):
                side.submit(_prepare, make).result()
            turns = [
                [s.submit(_turn, seconds / TURNS).result() for s in sides] for _ in range(TURNS)
            ]
            yield name, Compared(*map(Figures.of, zip(*turns, strict=True), case.pieces))


def _prepare(make: Maker) -> None:
    _work[:] = [make()]
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of earlier cases
    _work[0]()


def _turn(seconds: float) -> Turn:
    ends, cpu = [time.perf_counter()], time.process_time()
    while ends[-1] < ends[0] + seconds:
        _work[0]()
        ends.append(time.perf_counter())
    return Turn(np.diff(ends).tolist(), time.process_time() - cpu, peak_memory("self"))


def peak_memory(pid: int | str) -> int:
    """A process's largest resident size, in bytes. Unlike getrusage's, it is not its parent's."""
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def table(results: Mapping[str, Compared]) -> str:
    """For people."""
    rows = [["", "median, ms", "", "99th percentile, ms", "", "CPU, ms", "", "peak memory, MB"]]
    notes = ["", "Each pair is ours / the baseline's, and then how many times less ours takes."]
    for name, (ours, baseline) in results.items():
        rows.append([name])
        for a, b in zip(ours[:3], baseline[:3], strict=True):
            rows[-1] += [f"{_shown(a)} / {_shown(b)}", f"{b / a:.1f}x"]
        rows[-1].append(f"{ours.memory / 1e6:.0f} / {baseline.memory / 1e6:.0f}")
        if ours.lost or baseline.lost:
            notes.append(f"{name}: no command came of {ours.lost:.0%} / {baseline.lost:.0%}.")
    return "\n".join([tables.table(rows), *notes])


def _shown(seconds: float) -> str:
    return np.format_float_positional(1000 * seconds, 3, fractional=False, trim="-")


def document(results: Mapping[str, Compared]) -> dict[str, dict[str, float]]:
    """`mm bench --json`: the medians as `ours` and `baseline`, and the rest as `ours_p99`."""
    return {
        name: {
            f"{side}_{key}".removesuffix("_median"): value
            for side, figures in compared._asdict().items()
            for key, value in figures._asdict().items()
        }
        for name, compared in results.items()
    }
