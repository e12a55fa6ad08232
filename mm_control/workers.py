"""Spreading episodes over the cores, with progress on standard error."""

import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

import joblib
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

import mm_sim
from mm_control.orphans import end_with_parent
from mm_perception.rig import Rig

if TYPE_CHECKING:
    from mm_sim.world import World

T = TypeVar("T")

EPISODES_A_JOB = 25
MAX_WORKERS = 16  # each holds a world of about 0.4 GB
LOG_EVERY = 15.0  # seconds between lines, where there is no terminal


@contextmanager
def progress(what: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, and a line now and then in a log. Yields what advances it."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    began = logged = time.monotonic()
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(what, total=total, completed=done)

        def advance(count: int) -> None:
            nonlocal done, logged
            done, now = done + count, time.monotonic()
            bar.advance(task, count)
            if not console.is_terminal and (done >= total or now - logged > LOG_EVERY):
                logged = now
                print(f"{what}: {done} of {total}, {now - began:.0f} s", file=sys.stderr)

        yield advance


def spread(what: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Each job's result, in order. It does not depend on the number of cores."""
    results: list[T] = []
    if not jobs:
        return results
    count = 1 if len(jobs) == 1 else min(joblib.cpu_count(), MAX_WORKERS)
    with progress(what, len(jobs)) as advance:
        pool = joblib.Parallel(
            count, return_as="generator", batch_size=1, max_nbytes=None, initializer=_start_worker
        )
        for result in pool(joblib.delayed(job)() for job in jobs):
            results.append(result)
            advance(1)
    return results


def _start_worker() -> None:
    end_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle


def batches(seeds: range, size: int = EPISODES_A_JOB) -> list[range]:
    """The seeds of each job."""
    return [seeds[start : start + size] for start in range(0, len(seeds), size)]


def world(rig: Rig) -> "World":
    """This process's world for a rig. It is kept between jobs, since making one takes a second."""
    return _world(rig.model_dump_json())


@lru_cache(maxsize=1)
def _world(rig: str) -> "World":
    return mm_sim.make_world(Rig.model_validate_json(rig))
