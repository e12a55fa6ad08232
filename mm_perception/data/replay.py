"""Recordings to episodes, through the same decoding, alignment and preprocessing as live topics."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mm_perception.actions import ActionGroup
from mm_perception.align import Realtime
from mm_perception.data.episodes import Episodes
from mm_perception.data.recording import Message, Recording
from mm_perception.errors import InputError, InvalidReadingError, check_known
from mm_perception.intake import Intake, decode
from mm_perception.kinds.sensor import Sensor
from mm_perception.limits import Limits
from mm_perception.rig import Rig

FILE_BYTES = 16 * 2**20  # of readings that are held before they are written
AHEAD = 12  # messages
MESSAGES_TRIED = 500  # for a sensor's first reading
HELD_OUT_EVERY, HELD_OUT_TAIL = 6, 0.25  # episodes; or the share of a single one
STREAMED = 0.25  # seconds: a trajectory this short is one command of a stream
LONGEST_SILENCE = 10.0  # seconds, past which time is skipped and not ticked through


class Row(NamedTuple):
    """One tick: see `Episodes`."""

    readings: dict[str, np.ndarray]
    action: np.ndarray
    sent: np.ndarray
    tick: int


def stream_of(recording: Recording, topic: str, name: str) -> str:
    """The stream of a topic. A relative one is found in whichever namespace it was recorded."""
    streams = recording.streams()
    if topic not in streams and not topic.startswith("/"):
        topic = next((stream for stream in streams if stream.endswith(f"/{topic}")), topic)
    check_known(f"topic for {name},", topic, streams, "the recording")
    return topic


def recorded_topic(recording: Recording, rig: Rig, name: str) -> str:
    """The stream that holds a sensor."""
    topic, streams = stream_of(recording, rig.topic(name), name), recording.streams()
    if not rig.sensors[name].reads(streams[topic].type):
        raise InputError(
            f"{topic} is {streams[topic].type}, which a {rig.sensors[name].kind} cannot read. "
            f"Give {name} another `kind` or `topic`."
        )
    return topic


def settle(recording: Recording, rig: Rig) -> Rig:
    """The rig with what it leaves open taken from the recording: sizes, names and rates."""
    sensors = {}
    for name, sensor in rig.sensors.items():
        topic = recorded_topic(recording, rig, name)
        rate = sensor.rate or round(recording.streams()[topic].rate or rig.rate, 2)
        settled = sensor.settled(first_reading(recording, topic, sensor))
        sensors[name] = settled.model_copy(update={"rate": rate})
    return rig.model_copy(update={"sensors": sensors})


def first_reading(recording: Recording, topic: str, sensor: Sensor) -> np.ndarray:
    """The first reading that can be decoded, or an error that says why none can."""
    reason = "it has no messages"
    for episode in range(recording.episodes):
        decoder = sensor.decoder()
        for message in islice(recording.messages(episode, [topic]), MESSAGES_TRIED):
            try:
                if (reading := decode(decoder, message.content, message.time)) is not None:
                    return reading
                reason = "its messages lack a joint of the rig, or are too few"
            except InvalidReadingError as error:
                reason = str(error)
    raise InputError(f"{topic} gives no reading as a {sensor.kind}: {reason}. Check the rig.")


def replay(
    recording: Recording,
    rig: Rig,
    folder: Path,
    *,
    actions: bool = True,
    advance: Callable[[int], None] = lambda _: None,
) -> list[Path]:
    """Write the recording's ticks as files for `Episodes.load`, streaming.

    Ticks without a required sensor, or whose action is not known yet, are left out. With
    `actions=False` no command is read, and the actions are zero.
    """
    rig, paths = settle(recording, rig), []
    folder.mkdir(parents=True, exist_ok=True)
    size = sum(math.prod(s.shape) * np.dtype(s.DTYPE).itemsize for s in rig.sensors.values())
    bad, good = dict[str, Counter[str]](), Counter[str]()
    for episode in range(recording.episodes):
        rows, part = _ticks(recording, episode, rig, _Latest(rig, bad, good), actions), 0
        while batch := list(islice(rows, FILE_BYTES // (size + 1000) + 1)):
            paths.append(folder / f"episode-{episode:06}-{part:06}.npz")
            as_episodes(batch, rig).save(paths[-1])
            part += 1
        if not part:
            recording.problems.append(f"Episode {episode} has no usable tick, and is left out.")
        advance(1)
    for name, reasons in bad.items():
        said = f"{reasons.total()} messages of {name} are unusable: {reasons.most_common(1)[0][0]}"
        if not good[name]:
            raise InputError(f"All {said}. Check the rig.")
        recording.problems.append(f"{said}. They are left out.")
    if not paths:
        raise InputError("No tick has both the required sensors and a command. Check the rig.")
    return paths


def split(paths: list[Path], rig: Rig) -> tuple[Episodes, Episodes]:
    """The replayed episodes to train on, and those held out: every sixth, or a single one's end."""
    episodes = sorted({path.name.rsplit("-", 1)[0] for path in paths})
    held = episodes[min(2, len(episodes) - 1) :: HELD_OUT_EVERY]
    if len(episodes) == 1:
        whole = Episodes.load(paths, list(rig.sensors))
        return whole.cut(round((1 - HELD_OUT_TAIL) * len(whole)))
    is_held = [path.name.rsplit("-", 1)[0] in held for path in paths]
    parts = ([p for p, its in zip(paths, is_held, strict=True) if its == x] for x in (False, True))
    training, held_out = (Episodes.load(part, list(rig.sensors)) for part in parts)
    return training, held_out


class _Latest:
    """An intake's sink that keeps each sensor's preprocessed reading while it serves."""

    def __init__(self, rig: Rig, bad: dict[str, Counter[str]], good: Counter[str]) -> None:
        self._rig, self.bad, self.good = rig, bad, good
        self.readings: dict[str, np.ndarray] = {}

    def take(self, name: str, reading: Any, now: float) -> None:
        try:
            self.readings[name] = self._rig.sensors[name].preprocess(reading)
            self.good[name] += 1
        except InvalidReadingError as error:
            self.reject(name, str(error), now)

    def reject(self, name: str, reason: str, now: float) -> None:
        self.bad.setdefault(name, Counter())[reason] += 1
        self.lose(name, reason, now)

    def lose(self, name: str, reason: str, now: float) -> None:
        self.readings.pop(name, None)


class _Commands:
    """What one action group had been told at each moment. Ask in the order of time."""

    def __init__(self, group: ActionGroup, period: float) -> None:
        self._group, self._period = group, period
        self._waiting: deque[tuple[float, list[tuple[float, np.ndarray]]]] = deque()
        self._points = [(0.0, np.full(len(group.names), 0.0 if group.is_velocity else np.nan))]

    def add(self, time: float, message: Any) -> None:
        if points := decode(lambda content, _: self._group.decode(content), message, time):
            self._waiting.append((time, points))

    def at(self, time: float, joints: np.ndarray) -> np.ndarray:
        """The command in force, or where the joints are before there is one."""
        while self._waiting and self._waiting[0][0] <= time:
            began, points = self._waiting.popleft()
            if points[-1][0] <= STREAMED:
                self._points = [(began, points[-1][1])]
            else:
                self._points = [(began, joints), *((began + after, to) for after, to in points)]
        times, values = zip(*self._points, strict=True)
        found = values[0]
        if len(values) > 1:
            found = np.array([np.interp(time + self._period, times, x) for x in np.array(values).T])
        return np.where(np.isnan(found), joints, found)


def _ticks(
    recording: Recording, episode: int, rig: Rig, latest: _Latest, actions: bool
) -> Iterator[Row]:
    period, limits, sources, required = 1 / rig.rate, Limits(rig), rig.measured_by(), rig.required
    sensors = [(recorded_topic(recording, rig, name), name) for name in rig.sensors]
    commanded = {
        name: stream_of(recording, str(group.topic), name)
        for name, group in rig.actions.items()
        if actions and not group.learn_from
    }
    commands = {name: _Commands(rig.actions[name], period) for name in commanded}

    def joints(readings: dict[str, np.ndarray]) -> np.ndarray:
        return np.array(
            [readings[s[0]][s[1]] if s and s[0] in readings else np.nan for s in sources]
        )

    def snapshots() -> Iterator[tuple[float, dict[str, np.ndarray]]]:
        intake, now = Intake(rig, Realtime(rig, 0.0), latest), 0.0
        topics = {topic for topic, _ in sensors} | {*commanded.values()}
        for message in _read_ahead(recording.messages(episode, topics)):
            while (due := max(intake.schedule.due(), now)) < message.time:
                intake.tick(now := due)
                yield due, dict(latest.readings)
                if not latest.readings and message.time - due > LONGEST_SILENCE:
                    intake = Intake(rig, Realtime(rig, message.time), latest)
            now = max(now, message.time)
            for name in (name for topic, name in sensors if topic == message.topic):
                intake.arrive(name, message.content, now)
            for name in (name for name, topic in commanded.items() if topic == message.topic):
                try:
                    commands[name].add(now, message.content)
                    latest.good[f"action {name}"] += 1
                except InvalidReadingError as error:
                    latest.reject(f"action {name}", str(error), now)
        intake.tick(now := max(intake.schedule.due(), now))
        yield now, dict(latest.readings)

    tick, sent = 0, limits.rest
    for (time, readings), (_, following) in pairwise(snapshots()):
        here = joints(readings)
        action = joints(following) if actions else np.zeros(rig.action_size)
        for name, its in commands.items():
            # The command that answers a reading comes just after it.
            action[limits.slices[name]] = its.at(time + period / 2, here[limits.slices[name]])
        if readings and all(name in readings for name in required) and np.isfinite(action).all():
            if not tick:
                sent = np.where(limits.is_velocity | np.isnan(here), action, here)
            yield Row(readings, action, sent, tick)
            tick, sent = tick + 1, action
        else:
            tick = 0


def _read_ahead(messages: Iterator[Message]) -> Iterator[Message]:
    """Another thread reads, checks and unpacks the next few meanwhile."""
    held = [messages]
    del messages
    with ThreadPoolExecutor(1) as thread:

        def more() -> list[Message]:
            return list(islice(held[0], AHEAD))

        try:
            coming = thread.submit(more)
            while batch := coming.result():
                coming = thread.submit(more)
                yield from batch
        finally:
            thread.submit(held.clear)  # SQLite must be closed by the thread that opened it


def as_episodes(rows: list[Row], rig: Rig) -> Episodes:
    """The rows as arrays."""
    blank = {name: np.zeros(sensor.shape, sensor.DTYPE) for name, sensor in rig.sensors.items()}
    return Episodes(
        readings={n: np.stack([row.readings.get(n, blank[n]) for row in rows]) for n in blank},
        present={name: np.array([name in row.readings for row in rows]) for name in blank},
        actions=np.array([row.action for row in rows], np.float32),
        sent=np.array([row.sent for row in rows], np.float32),
        states=np.zeros((len(rows), 0), np.float32),
        ticks=np.array([row.tick for row in rows]),
    )
