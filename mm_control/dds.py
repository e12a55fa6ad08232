"""How the stack's processes find each other, and what they leave in shared memory."""

import fcntl
import os
import re
import shutil
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from mm_perception import shipped
from mm_perception.errors import InputError

SHARED_MEMORY = Path("/dev/shm")
NEEDED_BYTES = 200 * 2**20  # a segment for each process, and for those that were just killed
PROFILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
MAX_DOMAIN = 232


def domain() -> int:
    """The ROS domain that this process is in."""
    given = os.environ.get("ROS_DOMAIN_ID") or "0"
    if not given.isdecimal() or int(given) > MAX_DOMAIN:
        raise InputError(f"ROS_DOMAIN_ID is {given!r}. Set it to a number from 0 to {MAX_DOMAIN}.")
    return int(given)


def absolute_namespace(name: str) -> str:
    """`/mm` for `mm`, if it is a namespace at all."""
    name = "/" + name.strip("/")
    if not re.fullmatch(r"(/[A-Za-z]\w*)+", name, re.ASCII) or "__" in name or len(name) > 100:
        raise InputError(
            f"{name!r:.120} is no ROS namespace. Use up to 100 letters, digits and single "
            "underscores, starting with a letter."
        )
    return name


def environment(*, simulated: bool) -> dict[str, str]:
    """The environment of the stack's nodes. A simulation is discovered on localhost only."""
    variables = {
        # Without these, glibc maps and unmaps the memory of every picture.
        "MALLOC_MMAP_THRESHOLD_": str(2**25),
        "MALLOC_TRIM_THRESHOLD_": str(2**28),
        "OPENBLAS_NUM_THREADS": "1",
        **os.environ,
    }
    if simulated:  # not left to the user's value, because sourcing ROS sets that to SUBNET
        variables[RANGE] = "LOCALHOST"
    if _users_own():
        return variables
    if shutil.disk_usage(SHARED_MEMORY).free < NEEDED_BYTES:
        print(
            f"{SHARED_MEMORY} has under {NEEDED_BYTES // 2**20} MB free, so DDS keeps its stock "
            "settings, which lose large pictures. In Docker, pass --shm-size=512m.",
            file=sys.stderr,
        )
        return variables
    return variables | {PROFILES[0]: str(shipped.config_folder() / "fastdds.xml")}


def over_udp(variables: dict[str, str], folder: Path) -> dict[str, str]:
    """The environment, changed so that no other process can block this one, such as the guard.

    Its profile, which says why, is written into `folder`.
    """
    reach = variables.get(RANGE) or "SUBNET"
    local = reach == "LOCALHOST" and not variables.get("ROS_STATIC_PEERS")
    if _users_own() or not (local or reach == "SUBNET"):
        return variables
    profile, path = (
        (shipped.config_folder() / "fastdds_guard.xml").read_text(),
        folder / "guard.xml",
    )
    if local:
        profile = profile.replace("<!-- LOCALHOST_ONLY", "").replace("LOCALHOST_ONLY -->", "")
    path.write_text(profile)
    return variables | {PROFILES[0]: str(path), RANGE: "SYSTEM_DEFAULT" if local else reach}


def _users_own() -> bool:
    own_rmw = os.environ.get("RMW_IMPLEMENTATION", "rmw_fastrtps_cpp") != "rmw_fastrtps_cpp"
    return own_rmw or any(name in os.environ for name in PROFILES)


def remove_dead_segments(*, ports: bool = False) -> None:
    """Remove the files of Fast DDS processes that were killed: 34 MB each, with our profile.

    Whoever uses one holds a lock on the `_el` or `_sl` file beside it. Live processes may still be
    writing to a dead one's port, so ports go only when asked for, once the stack has ended.
    """
    for path in SHARED_MEMORY.glob("fastrtps_*"):
        is_port = path.name.startswith("fastrtps_port")
        if path.name.endswith(("_el", "_sl")) or (is_port and not ports):
            continue
        locks = list(SHARED_MEMORY.glob(f"{path.name}_[es]l"))
        # A port outlives its lock when a process that wrote to it was killed.
        with suppress(OSError), ExitStack() as held:
            for lock in locks:
                fcntl.flock(held.enter_context(lock.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            if locks or is_port:
                for dead in path, path.with_name(f"sem.{path.name}_mutex"), *locks:
                    dead.unlink(missing_ok=True)


def tracing_files() -> set[Path]:
    """The files that LTTng, which rclpy loads, makes at its start and never removes."""
    return set(SHARED_MEMORY.glob("lttng-ust-wait-*"))
