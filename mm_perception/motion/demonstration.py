"""One recorded motion, checked once so that nothing after it has to doubt it."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from mm_perception.errors import InputError, check_known

TRACKERS = ("head", "left_hand", "right_hand")
MIN_FRAMES, MAX_FRAMES = 4, 200_000
MIN_SECONDS, MAX_SECONDS = 0.15, 600.0
MAX_INTERVAL = 0.6  # seconds between frames, in the median; milliseconds give 1 or more
MAX_PAUSE = 5.0  # seconds between two frames
MAX_SPAN = 4.0  # metres between two trackers of one person, in the median
STRAY_SPAN = 10.0  # and at any time, since a tracker that loses its way may drift or jump
MIN_SPAN = 0.02
# These tell the units only where no second tracker does.
MAX_HEIGHT, MAX_RISE = 30.0, 4.0  # metres
REACH, RUNNING = 2.2, 5.0  # a tracker goes no further than so many metres, and more each second
STRIDES = (0.2, 1.0)  # seconds over which that is judged; from frame to frame, noise would count
MAX_COORDINATE = 1e8
ORIGIN = 1e-6  # metres: a lost tracker reports zeros
MAX_NAME = 200

Labels = str | Sequence[str | None] | None


class Demonstration:
    """The poses of a head and two hands over time, with what they held and where.

    times:        [frames] seconds, from any origin
    positions:    {tracker: [frames, 3]} metres, right-handed with z up; any of `TRACKERS`
    orientations: {tracker: [frames, 4]} quaternions x, y, z, w
    objects:      {tracker: a name, or one name a frame}; "" or None is an empty hand
    location:     a name, or one name a frame

    A position of NaN or of exactly zero is an untracked frame, and is filled in from its
    neighbours. A tracker that is tracked in under half of the frames is left out. The attributes
    hold the cleaned copies, with one name a frame; `objects` is empty if nothing is known of them.
    `tracked` is {tracker: [frames]}, false where a position was filled in.
    """

    def __init__(
        self,
        times: ArrayLike,
        positions: Mapping[str, ArrayLike],
        orientations: Mapping[str, ArrayLike] | None = None,
        objects: Mapping[str, Labels] | None = None,
        location: Labels = None,
    ) -> None:
        stamps = _numbers("time", times, (-1,))
        _check_times(stamps)
        given = {"positions": positions, "orientations": orientations, "objects": objects}
        for what, by_tracker in given.items():
            if by_tracker is not None and not isinstance(by_tracker, Mapping):
                raise InputError(f"Give {what} by tracker, as in {{'right_hand': ...}}.")
            for tracker in by_tracker or ():
                check_known("tracker", tracker, TRACKERS, what)
        frames = len(stamps)
        kept = np.append(np.diff(stamps) > 0, True)  # the last of the frames that share a time
        self.times = stamps[kept]
        points = {t: _numbers(t, xyz, (frames, 3))[kept] for t, xyz in (positions or {}).items()}
        self.tracked = _tracked(points)
        self.positions = {
            tracker: interpolate(self.times, self.times[seen], points[tracker][seen])
            for tracker, seen in self.tracked.items()
        }
        self.orientations: dict[str, np.ndarray] = {}
        for tracker, values in (orientations or {}).items():
            turns = _numbers(f"the orientation of {tracker}", values, (frames, 4))[kept]
            if tracker in self.positions and (unit := _unit(tracker, self.times, turns)).size:
                self.orientations[tracker] = unit
        self.objects = {t: _labels(f"{t}'s object", o, kept) for t, o in (objects or {}).items()}
        places = _labels("location", location, kept)
        self.location = places if any(places) else ()
        _check_units(self.times, self.positions)

    @property
    def duration(self) -> float:
        """In seconds."""
        return float(self.times[-1] - self.times[0])

    def __repr__(self) -> str:
        return f"<Demonstration of {', '.join(self.positions)}: {self.duration:.2f} s>"


def checked_name(name: object) -> str:
    """A concept's name as it is kept: any one line of text, without the spaces around it."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A concept's name is some text, such as 'wave', not {name!r}.")
    name = unicodedata.normalize("NFC", name.strip())
    if len(name) > MAX_NAME:
        raise InputError(f"The name has {len(name)} characters. Use at most {MAX_NAME}.")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise InputError(f"The name {name!r} holds a control character. Use one line of text.")
    return name


def interpolate(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[frames, columns] at other times, linearly; the ends are held."""
    return np.stack([np.interp(at, times, column) for column in values.T], axis=1)


def medians(xyz: np.ndarray) -> np.ndarray:
    """[..., frames, 3] with each inner frame the median of itself and its two neighbours."""
    before, after, steady = xyz[..., :-2, :], xyz[..., 2:, :], xyz.copy()
    steady[..., 1:-1, :] = xyz[..., 1:-1, :].clip(
        np.minimum(before, after), np.maximum(before, after)
    )
    return steady


def _numbers(what: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} is not an array of numbers. Give one row a frame.") from None
    if array.ndim != len(shape) or (-1 not in shape and array.shape != shape):
        wanted = str(list(shape)).replace("-1", "frames")
        raise InputError(f"{what} has the shape {list(array.shape)}. Give {wanted}.")
    if np.isinf(array).any():
        raise InputError(f"{what} holds an infinite value. Mark an untracked frame with NaN.")
    return array


def _check_times(times: np.ndarray) -> None:
    if len(times) > MAX_FRAMES:
        raise InputError(f"The clip has {len(times)} frames. Cut it to {MAX_FRAMES} or fewer.")
    if np.isnan(times).any():
        raise InputError(f"Frame {np.isnan(times).argmax() + 1} has no time. Give each frame one.")
    steps = np.diff(times)
    if (steps < 0).any():
        at = int((steps < 0).argmax())
        raise InputError(
            f"The time runs backwards at frame {at + 2}, from {times[at]:g} to {times[at + 1]:g}. "
            "Give one recording, in order."
        )
    steps = steps[steps > 0]
    frames, seconds = len(steps) + bool(len(times)), steps.sum()
    if frames < MIN_FRAMES or seconds < MIN_SECONDS:
        raise InputError(
            f"The clip is too short: {frames} frames in {seconds:.3g} s. Give at least "
            f"{MIN_FRAMES} frames over {MIN_SECONDS} s, with the time in seconds."
        )
    if (step := np.median(steps)) > MAX_INTERVAL:
        raise InputError(
            f"The time advances by {step:.4g} a frame, which looks like milliseconds or a frame "
            "count. Give the time in seconds."
        )
    if steps.max() > MAX_PAUSE:
        at = int(np.argmax(np.diff(times) > MAX_PAUSE))
        raise InputError(
            f"The time jumps at frame {at + 2}, from {times[at]:g} to {times[at + 1]:g}. Give one "
            "unbroken recording, in seconds throughout and not milliseconds."
        )
    if seconds > MAX_SECONDS:
        raise InputError(f"The clip lasts {seconds:.0f} s. Cut it to {MAX_SECONDS:.0f} s or less.")


def _tracked(given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for tracker, xyz in given.items():
        if (np.abs(xyz) > MAX_COORDINATE).any():
            raise InputError(f"{tracker} is at {np.nanmax(np.abs(xyz)):.3g}. Give metres.")
    tracked = {t: np.abs(given[t]).max(axis=1) > ORIGIN for t in TRACKERS if t in given}
    if "head" in given and not given["head"].any():
        # Zeros throughout are no loss if the hands were measured from the head.
        hands = [np.median(given[t][seen], axis=0) for t, seen in tracked.items() if seen.any()]
        tracked["head"][:] = bool(hands) and all(
            hand[2] < 0.5 and np.linalg.norm(hand) < 1.3 for hand in hands
        )
    tracked = {tracker: seen for tracker, seen in tracked.items() if seen.mean() >= 0.5}
    if not tracked:
        raise InputError(
            f"No tracker is tracked for half of the clip. Give one of {', '.join(TRACKERS)}."
        )
    return tracked


def _unit(tracker: str, times: np.ndarray, quaternions: np.ndarray) -> np.ndarray:
    """Unit quaternions without jumps of sign, or none if most are missing."""
    lengths = np.linalg.norm(quaternions.clip(-1e6, 1e6), axis=1)
    seen = lengths > ORIGIN
    if (wrong := seen & (np.abs(lengths - 1) > 0.5)).any():
        raise InputError(
            f"The orientation of {tracker} has length {lengths[wrong][0]:.3g} at frame "
            f"{wrong.argmax() + 1}. Give unit quaternions x, y, z, w."
        )
    if seen.mean() < 0.5:
        return np.empty((0, 4))
    known = quaternions[seen]
    known[1:] *= np.cumprod(np.where((known[1:] * known[:-1]).sum(axis=1) < 0, -1, 1))[:, None]
    filled = interpolate(times, times[seen], known)
    return filled / np.linalg.norm(filled, axis=1, keepdims=True)


def _labels(what: str, given: Labels, kept: np.ndarray) -> tuple[str, ...]:
    names = [given] * len(kept) if given is None or isinstance(given, str) else given
    if not hasattr(names, "__len__") or len(names) != len(kept):
        raise InputError(f"Give one name for {what}, or one for each of the {len(kept)} frames.")
    if not all(name is None or isinstance(name, str) for name in names):
        raise InputError(f"Give {what} as text, or None where there is none.")
    clean = {name: checked_name(name) if name and name.strip() else "" for name in set(names)}
    return tuple(clean[name] for name, keep in zip(names, kept, strict=True) if keep)


def _check_units(times: np.ndarray, positions: dict[str, np.ndarray]) -> None:
    """One column, or some of the rows, may be all that is in other units."""
    remedy = "which looks like centimetres or millimetres. Give positions in metres."
    steady = {tracker: medians(xyz) for tracker, xyz in positions.items()}
    usual = []
    for a, b in combinations(steady, 2):
        spans = np.linalg.norm(steady[a] - steady[b], axis=1)
        usual.append(np.median(spans))
        if usual[-1] > MAX_SPAN or spans.max() > STRAY_SPAN:
            at = (spans > MAX_SPAN).argmax()
            raise InputError(f"{a} and {b} are {spans[at]:.4g} apart at frame {at + 1}, {remedy}")
    if len(usual) == 3 and 0 < max(usual) < MIN_SPAN:
        raise InputError(
            f"The head and hands are only {max(usual):.2g} apart. Give positions in metres."
        )
    if any(usual):
        return
    tracker, xyz = next(iter(steady.items()))
    low, high = xyz[:, 2].min(), xyz[:, 2].max()
    if max(-low, high) > MAX_HEIGHT or (not usual and high - low > MAX_RISE):
        raise InputError(f"The height of {tracker} is from {low:.4g} to {high:.4g}, {remedy}")
    for seconds in () if usual else STRIDES:
        later = np.searchsorted(times, times + seconds).clip(max=len(times) - 1)
        ways, took = np.linalg.norm(xyz[later] - xyz, axis=1), times[later] - times
        if (far := ways > REACH + RUNNING * took).any():
            at = far.argmax()
            raise InputError(
                f"{tracker} moves {ways[at]:.4g} in {took[at]:.2g} s from frame {at + 1}, {remedy}"
            )
