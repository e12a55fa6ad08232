"""Recordings of a simulated world to episodes: one tick for each of its steps.

The world says what it applied to which readings, so pauses and slow motion leave no trace.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from mm_perception.data.opening import open_recording
from mm_perception.data.recording import Recording
from mm_perception.data.replay import Row, as_episodes, recorded_topic, stream_of
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.intake import decode
from mm_perception.limits import Limits
from mm_perception.rig import Rig

SHORTEST = 4  # steps
Attempt = dict[int, Row]  # by the stamp of their readings


def replay(path: Path, rig: Rig, folder: Path) -> list[Path]:
    """Write the world's episodes as files for `Episodes.load`, but for those that failed."""
    recording = open_recording(path)
    steps = stream_of(recording, "world_step", "the world's steps")
    if recording.streams()[steps].type != "mm_msgs/msg/WorldStep":
        raise InputError(f"{steps} is not a simulated world's. Record with `mm teleop`.")
    paths, left_out = list[Path](), Counter[str]()
    for bag in range(recording.episodes):
        attempts = list(_attempts(recording, bag, steps, Limits(rig), left_out))
        for attempt in _filled(recording, bag, rig, attempts, left_out):
            if rows := list(_usable(attempt, rig)):
                paths.append(folder / f"episode-{len(paths):06}.npz")
                as_episodes(rows, rig).save(paths[-1])
    if not paths:
        why = "; ".join(left_out) or "the world made no step"
        raise InputError(f"Nothing to learn from: {why}. Record an episode with `mm teleop`.")
    for problem in recording.problems + [
        f"Left out {why} ({n} in all)." for why, n in left_out.items()
    ]:
        print(f"Warning: {problem}", file=sys.stderr)
    print(f"Learning from {len(paths)} of the world's episodes.", file=sys.stderr)
    return paths


def _attempts(
    recording: Recording, bag: int, topic: str, limits: Limits, left_out: Counter[str]
) -> Iterator[Attempt]:
    """The rows of each of the world's episodes, as yet without readings."""
    rows: Attempt = {}
    steps = (message.content for message in recording.messages(bag, [topic]) if message.content)
    for last, step in pairwise(steps):
        if step.seed == last.seed and step.step == last.step + 1:
            action = np.asarray(step.applied)
            if not limits.fits(action):
                raise InputError(f"{topic} holds another rig's actions. Train with its own rig.")
            rows[_stamp(last)] = Row({}, action, np.asarray(last.applied), last.step)
        if step.ended and not step.success:
            left_out["an episode that ran out of time"] += 1
            rows = {}
        if step.ended or step.step < last.step:
            yield rows
            rows = {}
    yield rows


def _filled(
    recording: Recording, bag: int, rig: Rig, attempts: list[Attempt], left_out: Counter[str]
) -> Iterator[Attempt]:
    """The same with their readings. Only two are held at a time."""
    attempts[:] = [attempt for attempt in attempts if len(attempt) >= SHORTEST]
    sensors = {recorded_topic(recording, rig, name): name for name in rig.sensors}
    for message in recording.messages(bag, sensors):
        name = sensors[message.topic]
        stamp = _stamp(message.content) if hasattr(message.content, "header") else 0
        while len(attempts) > 2 and stamp >= next(iter(attempts[2])):
            yield attempts.pop(0)
        if row := next((its[stamp] for its in attempts[:2] if stamp in its), None):
            sensor = rig.sensors[name]
            try:
                reading = decode(sensor.decoder(), message.content, message.time)
                row.readings[name] = sensor.preprocess(reading)
            except InvalidReadingError as error:
                left_out[f"a reading of {name}, since {error}"] += 1
    yield from attempts


def _usable(attempt: Attempt, rig: Rig) -> Iterator[Row]:
    """The rows that have the required sensors. Ticks count anew after a gap."""
    tick, expected = 0, -1
    for row in attempt.values():
        if row.readings and all(name in row.readings for name in rig.required):
            tick = tick + 1 if row.tick == expected else 0
            expected = row.tick + 1
            yield row._replace(tick=tick)


def _stamp(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
