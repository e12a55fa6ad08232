"""The motion in a ROS 2 bag."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mm_perception.data.opening import open_recording
from mm_perception.data.recording import Stream
from mm_perception.drivers.tracking import pose_of
from mm_perception.errors import InputError
from mm_perception.kinds.pose import Pose
from mm_perception.motion.demonstration import (
    MAX_FRAMES,
    ORIGIN,
    TRACKERS,
    Demonstration,
    interpolate,
)

WORDS = {  # a topic that has one of these words is this tracker's
    "head": {"head", "headset", "hmd"},
    "left_hand": {"left", "lefthand"},
    "right_hand": {"right", "righthand"},
}
OTHER_PARTS = {"foot", "ankle", "knee", "leg", "hip", "elbow", "shoulder", "eye", "camera", "wheel"}
OWN = "/sensors/{}"  # after the stack's namespace
MAX_SILENCE = 0.3  # seconds; a pose is published only while it is tracked


def read_bag(path: Path) -> Demonstration:
    """Poses are found by their topics' names, and so are the objects and the location."""
    recording = open_recording(path)
    if recording.episodes > 1:
        raise InputError(f"It holds {recording.episodes} recordings. Give one of them.")
    streams = {topic: stream for topic, stream in recording.streams().items() if stream.count}
    poses = _pose_topics(streams)
    texts = {
        topic: label
        for topic, stream in streams.items()
        for label in (*(f"{tracker}_object" for tracker in TRACKERS), "location")
        if stream.type == "std_msgs/msg/String" and topic.replace("/", "_").endswith(f"_{label}")
    }
    if any(streams[topic].count > MAX_FRAMES for topic in (*poses, *texts)):
        raise InputError(f"A topic has over {MAX_FRAMES} messages. Cut the bag to one motion.")
    rows: dict[str, list[Any]] = {name: [] for name in (*poses.values(), *texts.values())}
    for time, topic, content in recording.messages(0, [*poses, *texts]):
        if content is not None and topic in texts:
            rows[texts[topic]].append((time, content.data))
        elif content is not None:
            rows[poses[topic]].append((time, _stamp(content), *pose_of(content)))
    for problem in recording.problems:
        logging.getLogger(__name__).warning(problem)
    tracks = {t: _tracked(np.array(rows[t]).reshape(-1, 9)) for t in TRACKERS if t in rows}
    tracks = {tracker: track for tracker, track in tracks.items() if len(track)}
    if not tracks:
        raise InputError("None of its poses is tracked. Record again with the trackers awake.")
    # Stamps keep the rhythm that a network or a busy recorder blurs, if they can be believed.
    every = np.concatenate(list(tracks.values()))
    lag = every[:, 0] - every[:, 1]
    if np.ptp(lag) < 1.0 and all((np.diff(track[:, 1]) > 0).all() for track in tracks.values()):
        for track in tracks.values():
            track[:, 0] = track[:, 1] + np.median(lag)
    times = max(tracks.values(), key=len)[:, 0]
    sampled = {tracker: _sampled(times, track) for tracker, track in tracks.items()}
    said = {label: _latest(times, rows[label]) for label in texts.values()}
    return Demonstration(
        times,
        {tracker: pose[:, :3] for tracker, pose in sampled.items()},
        {tracker: pose[:, 3:] for tracker, pose in sampled.items()},
        {t: said[f"{t}_object"] for t in TRACKERS if f"{t}_object" in said},
        said.get("location"),
    )


def _pose_topics(streams: Mapping[str, Stream]) -> dict[str, str]:
    """{topic: tracker}. The stack's own topics win over those that they were made from."""
    topics = [topic for topic, stream in streams.items() if stream.type in Pose.TYPES]
    found: dict[str, str] = {}
    for tracker, wanted in WORDS.items():
        own = [topic for topic in topics if topic.endswith(OWN.format(tracker))]
        fitting = own or [t for t in topics if _words(t) & wanted and not _words(t) & OTHER_PARTS]
        if len(fitting) > 1 or set(fitting) & set(found):
            raise InputError(
                f"It is unclear which is the {tracker}, given {' and '.join(fitting)}. Record one "
                "pose topic for each tracker."
            )
        found.update(dict.fromkeys(fitting, tracker))
    if not found:
        raise InputError(
            "It has no pose topic with head, left or right in its name (poses: "
            f"{', '.join(topics) or 'none'}). Record /mm/sensors/head, left_hand and right_hand."
        )
    return found


def _words(topic: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", topic)}


def _stamp(message: Any) -> float:
    stamp = message.header.stamp if hasattr(message, "header") else None
    return stamp.sec + stamp.nanosec / 1e9 if stamp else 0.0


def _tracked(track: np.ndarray) -> np.ndarray:
    return track[np.isfinite(track).all(axis=1) & (np.abs(track[:, 2:5]).max(axis=1) > ORIGIN)]


def _sampled(times: np.ndarray, track: np.ndarray) -> np.ndarray:
    """Positions at `times` with the last orientation before each; NaN where it was silent."""
    last = (np.searchsorted(track[:, 0], times, side="right") - 1).clip(0)
    pose = np.hstack([interpolate(times, track[:, 0], track[:, 2:5]), track[last, 5:]])
    pose[np.abs(times - track[last, 0]) > MAX_SILENCE] = np.nan
    return pose


def _latest(times: np.ndarray, said: list[tuple[float, str]]) -> list[str]:
    texts = ["", *(text for _, text in said)]
    return [texts[i] for i in np.searchsorted([time for time, _ in said], times, side="right")]
