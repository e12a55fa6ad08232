"""How the robot moves, by its own sensors and by its commands: what a frozen sensor fails to show.

The motion is one vector. Its channels are, in order: each value of the sensors that give positions;
the integral of each value of those that give speeds; each command; and each command's integral.
"""

import numpy as np

from mm_perception.health.thresholds import Packed, Range
from mm_perception.rig import Rig

ODOMETRY = (6,)  # the shape of a `pose` that reads speeds
COMMANDED_SPAN, COMMANDED_RANGE = 0.05, 0.01  # the least change of a command that must show
RARE = 0.005  # the share of ticks at each end of a channel that does not count as its range
BEYOND = 0.1  # of its span: how far past its range a position is still familiar
STRIDES = 3  # ticks over which a position command must change


def senses_itself(rig: Rig, name: str) -> bool:
    """Whether a sensor tells of the robot. A plain vector does if it is required."""
    sensor = rig.sensors[name]
    return sensor.SENSES_ITSELF or (sensor.kind == "vector" and name in rig.required)


def gives_speeds(rig: Rig, name: str) -> bool:
    """Whether its reading stays the same in steady motion."""
    sensor = rig.sensors[name]
    return sensor.kind == "imu" or (sensor.kind == "pose" and sensor.shape == ODOMETRY)


class Motion:
    """Follows the robot. With no `seen` range, as when calibrating, every pose is familiar."""

    def __init__(self, rig: Rig, seen: Range | None = None) -> None:
        # A world's vectors change only when something in it moves, so they all bear witness.
        own = [
            name
            for name, its in rig.sensors.items()
            if (senses_itself(rig, name) and its.kind != "imu")
            or (rig.world and its.kind == "vector")
        ]
        self.positions = [name for name in own if not gives_speeds(rig, name)]
        self.slices: dict[str, slice] = {}
        end = 0
        for name in sorted(own, key=lambda name: name not in self.positions):
            self.slices[name] = slice(end, end := end + rig.sensors[name].shape[0])
        self.posed = slice(0, sum(rig.sensors[name].shape[0] for name in self.positions))
        self.measured = slice(0, end)
        self.commands = slice(end, end + rig.action_size)
        self.integrals = slice(end + rig.action_size, end + 2 * rig.action_size)
        groups = [group for group in rig.actions.values() for _ in group.names]
        self.is_velocity = np.array([group.is_velocity for group in groups])
        self.is_position = np.array([group.is_position for group in groups])
        self.state = np.full(self.integrals.stop, np.nan)  # NaN until a position is known
        self.state[self.posed.stop :] = 0
        self.sights = 0  # how often a camera has seen something move
        self._period = 1 / rig.rate
        self._speeds: dict[str, np.ndarray] = {}
        self._sent: np.ndarray | None = None
        self._low, self._high = np.full((2, len(self.state)), [[-np.inf], [np.inf]])
        self._stride = np.full(rig.action_size, np.inf)
        if seen:
            margin = BEYOND * self.spans(seen)
            self._low[self.posed] = (seen.low.unpack() - margin)[self.posed]
            self._high[self.posed] = (seen.high.unpack() + margin)[self.posed]
            self._stride = seen.stride.unpack()

    def witnesses(self, name: str) -> bool:
        """Whether any other sensor measures the motion."""
        return bool(self.slices.keys() - {name})

    def spans(self, seen: Range) -> np.ndarray:
        """Each channel's scale. A joint that hardly moved spans only its noise, so it borrows."""
        spans = (seen.high.unpack() - seen.low.unpack()).astype(float)
        for channels in self.slices.values():
            spans[channels] = np.maximum(spans[channels], 0.25 * spans[channels].max())
        return spans

    def place(self) -> np.ndarray:
        """The state, with NaN positions at a new pose, where the robot may be out of view."""
        place = self.state.copy()
        if np.count_nonzero((place < self._low) | (place > self._high)):
            place[self.posed] = np.nan
        return place

    def read(self, name: str, reading: np.ndarray | None) -> None:
        """Note a sensor's healthy reading, or that it has none."""
        if name in self.positions:
            self.state[self.slices[name]] = np.nan if reading is None else reading
        elif reading is None:
            self._speeds.pop(name, None)
        elif name in self.slices:
            self._speeds[name] = reading

    def tick(self, sent: np.ndarray) -> None:
        """Note one tick's command."""
        for name, speeds in self._speeds.items():
            self.state[self.slices[name]] += speeds * self._period
        if not np.isfinite(sent).all():
            return
        if self._sent is not None:
            # One leap of a position is the guard arming or disarming, which moves nothing.
            self.state[self.commands] += (sent - self._sent).clip(-self._stride, self._stride)
        self.state[self.integrals] += sent * self.is_velocity * self._period
        self._sent = sent.astype(float)


def least_commands(rig: Rig, sent: np.ndarray) -> np.ndarray:
    """For each command, the change that no working robot ignores. `sent` is [ticks, action]."""
    ranges = np.concatenate([np.subtract(group.high, group.low) for group in rig.actions.values()])
    return np.maximum(COMMANDED_SPAN * np.ptp(sent, axis=0), COMMANDED_RANGE * ranges) + 1e-9


def calibrate(rig: Rig, states: np.ndarray, sent: np.ndarray) -> Range:
    """The range of healthy states, [ticks, channels]."""
    stride = np.where(Motion(rig).is_velocity, np.inf, least_commands(rig, sent) / STRIDES)
    known = np.where(np.isnan(states).all(0), 0, states)
    low, high = np.nanquantile(known, [RARE, 1 - RARE], axis=0)
    return Range(low=Packed.of(low), high=Packed.of(high), stride=Packed.of(stride))
