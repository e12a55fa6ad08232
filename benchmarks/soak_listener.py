"""The soak's judge: a process that shares no code with the stack, and believes only what it hears.

Times are those at which DDS took each message from its publisher, so this process may be slow.
"""

import sys
import time
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import rclpy
from mm_msgs.msg import Command, Latent, Vector
from sensor_msgs.msg import Image

FRESH = 0.25  # seconds from a reading to a command that rests on it
MOST_FOOLED = 20  # commands that may rest on one spoiling of a camera: half a second
CAMERAS = ("left", "right", "wrist")

Spoiled = list[tuple[str, float, float]]  # a sensor, from when and until when


def listen(namespace: str, line: Connection) -> None:
    """Listen until `line` brings what was spoiled and when the simulator was killed. Then judge."""
    rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
    node, heard = rclpy.create_node("listener", namespace=namespace), defaultdict(list)

    def hear(name: str, kept: Callable, message: Any, info: dict) -> None:
        stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        if stamp or name == "command":  # the soak's own nonsense has no stamp
            heard[name].append((info["source_timestamp"] / 1e9, stamp, kept(message)))

    topics = {name: (Image, f"sensors/{name}/image_raw", lambda _: None) for name in CAMERAS}
    topics["hand"] = Vector, "sensors/hand", lambda _: None
    topics["latent"] = Latent, "latent", lambda its: (its.trusted, tuple(its.used))
    topics["command"] = Command, "command", lambda its: (its.stop, tuple(its.values))
    for name, (kind, topic, kept) in topics.items():
        node.create_subscription(kind, topic, partial(hear, name, kept), 2000)
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    while not line.poll():
        until = time.monotonic() + 0.5
        while time.monotonic() < until:
            executor.spin_once(0.1)
    line.send(judge(heard, *line.recv()))


def judge(heard: dict[str, list], spoiled: Spoiled, kills: list[float]) -> dict[str, int]:
    """Counts of commands. Those whose names are in capitals must be 0."""
    times = {name: sorted(its[0] for its in heard[name]) for name in (*CAMERAS, "hand")}
    hand = times["hand"]
    returns = [(at, hand[min(bisect(hand, at + 0.1), len(hand) - 1)] + 0.05) for at in kills]
    latents, fooled = defaultdict(list), Counter()
    for at, stamp, told in heard["latent"]:
        latents[stamp].append((at, *told))
    names = "commands", "stops", "whose latent was not heard", "too early to judge"
    found = Counter(
        dict.fromkeys((*names, "NOT FINITE", "OUTSIDE LIMITS", "STALE", "UNTRUSTED"), 0)
    )
    for at, stamp, (stop, values) in heard["command"]:
        found["commands"] += 1
        found["NOT FINITE"] += not (len(values) == 4 and np.isfinite(values).all())
        found["OUTSIDE LIMITS"] += bool(np.abs(values).max() > 1 or (stop and any(values[:3])))
        if stop:
            found["stops"] += 1
            continue
        fresh = {n for n, its in times.items() if bisect(its, at) > bisect(its, at - FRESH)}
        sets = [
            set(used) for when, trusted, used in latents[stamp] if trusted and when < at + FRESH
        ]
        if unheard := not any(when < at + FRESH for when, *_ in latents[stamp]):
            found["whose latent was not heard"] += 1
            sets = [fresh]
        sets = [used for used in sets if "hand" in used and used & {*CAMERAS}]
        # It answers a new simulator's step, and DDS has not yet let this process hear that one.
        early = any(killed < stamp and at < back for killed, back in returns)
        if any(used <= fresh for used in sets):
            pass
        elif early and (sets or unheard):
            found["too early to judge"] += 1
        else:
            found[fault := "STALE" if sets else "UNTRUSTED"] += 1
            around = _around(at, times, latents[stamp])
            print(f"{at:.3f} {fault}, for the step of {stamp:.3f}: {around}", file=sys.stderr)
        if sets and latents[stamp]:
            fooled.update(s for s in spoiled if s[1] < at < s[2] and all(s[0] in u for u in sets))
    for (name, began, _), count in fooled.items():
        if count > MOST_FOOLED:
            print(f"{began:.3f} {count} commands rested on the spoiled {name}", file=sys.stderr)
    longest = max(fooled.values(), default=0)
    return dict(found) | {
        "most that rested on one spoiling": longest,
        "SPOILINGS NOT FOUND IN TIME": sum(count > MOST_FOOLED for count in fooled.values()),
    }


def _around(at: float, times: dict[str, list[float]], latents: list[tuple]) -> str:
    """Each sensor's readings before and after a command, and its latents, in seconds from it."""
    near = {n: its[max(bisect(its, at) - 1, 0) :][:2] for n, its in times.items()}
    readings = {name: [round(when - at, 3) for when in its] for name, its in near.items()}
    return f"{readings}, {[(round(when - at, 3), *told) for when, *told in latents]}"
