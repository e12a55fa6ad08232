"""Drafting a rig's action groups: which topics are commands, for which joints, within what."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mm_perception.actions import MESSAGES, ActionGroup
from mm_perception.data.recording import Recording
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.intake import decode
from mm_perception.kinds.joints import Joints
from mm_perception.kinds.vector import gather

AXES = ("linear.x", "linear.y", "linear.z", "angular.x", "angular.y", "angular.z")
COMMAND = re.compile(r"cmd|command|action", re.IGNORECASE)
GRIPPER = re.compile(r"grip|finger|jaw|hand", re.IGNORECASE)
MOST_SAMPLES = 100_000  # of one topic; more are thinned out
MARGIN = 0.05  # of the demonstrated span, on each side
HEADROOM = 1.5  # over the fastest demonstrated change
UNKNOWN_SPAN = 0.05  # each way, where nothing was demonstrated
EPISODE_GAP = 1e5  # seconds put between episodes, so that no change is read across them


class _Series(NamedTuple):
    times: np.ndarray
    values: np.ndarray  # [time, value]


def draft_actions(
    recording: Recording, sensors: dict[str, dict[str, Any]], doubts: list[str]
) -> list[dict[str, Any]]:
    """The groups' documents. Their limits enclose what was demonstrated."""
    joints: dict[str, _Series] = {}
    owners: dict[str, str] = {}
    for name, sensor in sensors.items():
        if sensor["kind"] == "joints":
            times, values = _series(recording, sensor["topic"], Joints(**sensor).decoder)
            for joint, column in zip(sensor["names"], values.T, strict=False):
                joints[joint], owners[joint] = _Series(times, column[:, None]), name
    groups = list(_commanded(recording, joints, doubts))
    if not groups and joints:
        names = [joint for joint in joints if owners[joint] == next(iter(owners.values()))]
        topic = "/arm_controller/joint_trajectory"
        doubts.append(f"no command topic was found, so {topic} is a guess, learnt from the joints.")
        group = _group("joint_trajectory", topic, names, _joined(joints, names))
        groups = [group | {"learn_from": owners[names[0]]}]
    if not groups:
        raise InputError(
            "There is no command topic and no joint to learn from. Record the robot's Twist, "
            "JointTrajectory or Float64MultiArray commands too."
        )
    doubts.append("`low`, `high` and `max_rate` are a little beyond what was seen. Are they safe?")
    return groups


def _commanded(
    recording: Recording, joints: dict[str, _Series], doubts: list[str]
) -> Iterator[dict[str, Any]]:
    streams, free = recording.streams(), dict(joints)
    kinds = {message: kind for kind, message in reversed(MESSAGES.items())}
    kinds["sensor_msgs/msg/JointState"] = "joint_positions"  # as a LeRobot action looks
    topics = [
        topic
        for topic, stream in streams.items()
        if stream.readable
        and (
            kinds.get(stream.type) == "joint_trajectory"
            or (stream.type in kinds and COMMAND.search(topic))
        )
    ]
    used = [topic for topic in topics if streams[topic].count] or topics
    # Those whose messages name their joints go first, and leave the others fewer to choose from.
    for topic in sorted(used, key=lambda topic: "MultiArray" in streams[topic].type):
        kind, first = kinds[streams[topic].type], _first(recording, topic)
        if "twist" in kind:
            names = list(AXES)
        elif "MultiArray" in streams[topic].type:
            kind = (
                "joint_velocities"
                if "vel" in topic
                else "gripper"
                if GRIPPER.search(topic)
                else kind
            )
            names = _match(recording, topic, kind, free) if first else []
            doubts.append(f"{topic} carries no joint names, so their order is a guess.")
        else:
            names = list(getattr(first, "joint_names", None) or getattr(first, "name", []))
        if not names:
            has_gripper = any(GRIPPER.search(other) for other in used)
            names = [
                j for j in free if not has_gripper or bool(GRIPPER.search(j)) == (kind == "gripper")
            ]
        if not names or ("joint_" in kind and "vel" not in kind and not free.keys() >= {*names}):
            doubts.append(
                f"{topic} is left out: no joints sensor has its joints, or another topic does."
            )
            continue
        free = {joint: its for joint, its in free.items() if joint not in names}
        yield _demonstrated(recording, kind, topic, names, joints, doubts)


def _demonstrated(
    recording: Recording,
    kind: str,
    topic: str,
    names: list[str],
    joints: dict[str, _Series],
    doubts: list[str],
) -> dict[str, Any]:
    zeros = [0.0] * len(names)
    group = ActionGroup.model_validate({"kind": kind, "names": names, "low": zeros, "high": zeros})

    def last_point(message: Any, _: float) -> np.ndarray | None:
        return points[-1][1] if (points := group.decode(message)) else None

    seen = _series(recording, topic, lambda: last_point)
    if not len(seen.times):
        doubts.append(f"nothing was sent on {topic}. Draft again from recordings for its limits.")
        if group.is_twist:
            names = ["linear.x", "angular.z"]
        rest = _Series(np.zeros(1), np.zeros((1, len(names))))
        seen = rest if group.is_velocity else _joined(joints, names)
    elif group.is_twist and (moves := np.abs(seen.values).max(0) > 0).any():
        names, seen = np.array(names)[moves].tolist(), _Series(seen.times, seen.values[:, moves])
    measured = _joined(joints, names) if group.is_position else None
    return _group(kind, topic, names, seen, measured)


def _group(
    kind: str, topic: str, names: list[str], seen: _Series, measured: _Series | None = None
) -> dict[str, Any]:
    values = seen.values if measured is None else np.vstack([seen.values, measured.values])
    low, high = values.min(0), values.max(0)
    if "twist" in kind or kind == "joint_velocities":
        low, high, margin = np.minimum(low, 0), np.maximum(high, 0), 0 * low
    else:
        margin = (high - low) * (0 if kind == "gripper" else MARGIN)
    margin = np.where(high - low < UNKNOWN_SPAN / 10, np.maximum(margin, UNKNOWN_SPAN), margin)
    group: dict[str, Any] = {"kind": kind, "topic": topic, "names": names}
    group |= {"low": _rounded(low - margin), "high": _rounded(high + margin)}
    if "joint_" in kind and kind != "joint_velocities":
        times, values = measured or seen
        later = np.minimum(np.searchsorted(times, times + 0.1), len(times) - 1)  # above the noise
        speeds = np.abs(values[later] - values) / np.maximum(times[later] - times, 0.1)[:, None]
        fastest = HEADROOM * np.quantile(speeds, 0.999, axis=0)
        group["max_rate"] = _rounded(np.maximum(fastest, (high - low + 2 * margin) / 10))
    return group


def _match(recording: Recording, topic: str, kind: str, free: dict[str, _Series]) -> list[str]:
    """For each column of an unnamed command, the joint that follows it most closely."""
    times, values = _series(recording, topic, lambda: lambda message, _: gather(message, ("data",)))
    names: list[str] = []
    for index, column in enumerate(values.T):
        distances = {}
        for joint, (its_times, positions) in free.items():
            at = partial(np.interp, xp=its_times, fp=positions[:, 0])
            followed = (
                (at(times + 0.2) - at(times)) / 0.2
                if kind == "joint_velocities"
                else at(times + 0.1)
            )
            unlikely = kind == "gripper" and not GRIPPER.search(joint)
            distances[joint] = (joint in names, unlikely, np.abs(followed - column).mean())
        best = min(distances, key=distances.__getitem__, default=None)
        names.append(best if best and best not in names else f"value_{index}")
    return names


def _series(
    recording: Recording, topic: str, decoders: Callable[[], Callable[[Any, float], Any]]
) -> _Series:
    rows: list[tuple[float, np.ndarray]] = []
    count, every = 0, 1
    for episode in range(recording.episodes):
        decoder = decoders()
        for message in recording.messages(episode, [topic]):
            with suppress(InvalidReadingError):
                values = decode(decoder, message.content, message.time)
                if values is None or not np.isfinite(values).all():
                    continue
                if count % every == 0 and (not rows or len(values) == len(rows[0][1])):
                    rows.append((episode * EPISODE_GAP + message.time, values))
                count += 1
            if len(rows) > MOST_SAMPLES:
                rows, every = rows[::2], 2 * every
    return _Series(np.array([time for time, _ in rows]), np.array([values for _, values in rows]))


def _first(recording: Recording, topic: str) -> Any:
    messages = (m for e in range(recording.episodes) for m in recording.messages(e, [topic]))
    return next((message.content for message in messages if message.content), None)


def _joined(joints: dict[str, _Series], names: list[str]) -> _Series:
    times = joints[names[0]].times
    columns = [np.interp(times, joints[name].times, joints[name].values[:, 0]) for name in names]
    return _Series(times, np.stack(columns, 1))


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in values]
