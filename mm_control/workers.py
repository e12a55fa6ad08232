"""Spreading jobs over the cores or a cluster, with progress on standard error."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

import joblib
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

import mm_sim
from mm_control.orphans import end_with_parent
from mm_perception.errors import InputError
from mm_perception.rig import Rig

if TYPE_CHECKING:
    from mm_sim.world import World

K = TypeVar("K")
T = TypeVar("T")
Pool = Callable[[Sequence[Callable[[], Any]]], Iterator[Any]]

EPISODES_A_JOB = 25
MAX_WORKERS = 16  # each holds a world of about 0.4 GB
LOG_EVERY = 15.0  # seconds between lines, where there is no terminal
IN_WORKER = "MM_IN_WORKER"

_pool: ContextVar[Pool] = ContextVar("pool")


@contextmanager
def progress(what: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, and a line now and then in a log. Yields what advances it."""
    if IN_WORKER in os.environ:
        yield lambda _: None
        return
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


def each(what: str, jobs: Mapping[K, Callable[[], T]]) -> Iterator[tuple[K, T]]:
    """Each job's key and result, as it ends. A result does not depend on where its job ran.

    A job may run on another machine, and again if its worker is lost. So it touches no file.
    """
    if jobs:
        with progress(what, len(jobs)) as advance:
            for result in _pool.get(_on_cores)([partial(_keyed, *its) for its in jobs.items()]):
                advance(1)
                yield result


def _keyed(key: K, job: Callable[[], T]) -> tuple[K, T]:
    return key, job()


def spread(what: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """All their results, in order."""
    results = dict(each(what, dict(enumerate(jobs))))
    return [results[number] for number in range(len(jobs))]


@contextmanager
def using(pool: Pool) -> Iterator[None]:
    """Have this run the jobs meanwhile, in place of the machine's cores."""
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)


def are_local() -> bool:
    """Whether jobs run on this machine."""
    return _pool.get(None) is None


def become_one() -> None:
    """Make this process a worker, whose jobs keep to one core and show no progress."""
    os.environ |= {"LOKY_MAX_CPU_COUNT": "1", IN_WORKER: "1"}


def _on_cores(jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
    count = 1 if len(jobs) == 1 else min(joblib.cpu_count(), MAX_WORKERS)
    pool = joblib.Parallel(
        count,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
        initializer=_start_worker,
    )
    try:
        yield from pool(joblib.delayed(job)() for job in jobs)
    except BrokenExecutor:
        raise InputError(
            "A worker was killed, perhaps for lack of memory. Run this again, with fewer of them "
            "if need be: LOKY_MAX_CPU_COUNT=2."
        ) from None


def _start_worker() -> None:
    become_one()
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
