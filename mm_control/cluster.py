"""A Ray cluster as a pool for `workers`. Ray is the extra `cluster`."""

import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from mm_control import workers
from mm_perception.errors import InputError, lacking

PATIENCE = 5.0  # seconds to reach the head
RETRIES = 5  # of a job whose worker or machine was lost
START = "Start it with `ray start --head`, and give the address that this prints."


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Run all jobs on the cluster at this address meanwhile. With none, on this machine's cores."""
    if not address:
        yield
        return
    _check_reachable(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ModuleNotFoundError as error:
        raise lacking("--cluster", error, "cluster") from None
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot join a cluster at {address} ({str(error).partition('. ')[0]}). Start one with "
            "`ray start --head`. Give HOST:6379 on one of its machines, or else ray://HOST:10001."
        ) from None
    try:
        with workers.using(_results), redirect_stdout(sys.stderr):  # where Ray tells of losses
            yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    if address == "auto":
        return
    try:
        place = urlsplit(address if address.startswith("ray://") else f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError("write it as HOST:PORT or ray://HOST:PORT")
        socket.create_connection((place.hostname, place.port), PATIENCE).close()
    except (OSError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address} ({error}). {START}") from None


def _results(jobs: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    import ray
    from ray.exceptions import RayError, RayTaskError

    run, ours = ray.remote(num_cpus=1, max_retries=RETRIES)(_run), version("mm_control")
    pending = [run.remote(job, ours) for job in jobs]
    try:
        while pending:
            (done,), pending = ray.wait(pending)
            yield ray.get(done)
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, InputError):
            raise InputError(str(cause)) from None
        raise InputError(
            f"A job failed on the cluster: {cause!r:.500}. Each machine needs this Python, this "
            "mm_control with the same extras, and enough memory."
        ) from None


def _run(job: Callable[[], Any], wanted: str) -> Any:
    if (found := version("mm_control")) != wanted:
        raise InputError(f"{socket.gethostname()} has mm_control {found}. Install {wanted} there.")
    workers.become_one()
    return job()
