"""The whole stack in one object, with no ROS and no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mm_control.guard import Guard
from mm_control.guard_states import ARMED
from mm_control.policy import NO_ACTION, Policy
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.health import OK
from mm_perception.perception import Perception
from mm_perception.rig import Rig


@dataclass(frozen=True)
class Step:
    """What one tick did."""

    action: np.ndarray  # has passed the guard's rules; empty while a robot's stop is unknown
    used: tuple[str, ...]  # the sensors that were fused
    health: dict[str, str]  # each sensor's state
    reasons: dict[str, str]  # why, for each that is not ok
    trusted: bool
    latent: np.ndarray | None  # None when a required sensor is lost


class Agent:
    """Perception, policy and guard, as the nodes run them. Time passes by one tick a `step`."""

    def __init__(
        self, bundle: Bundle, *, guard: bool = True, provider: str = "auto", checks: bool = True
    ) -> None:
        self.rig = bundle.rig
        self.evidence = bundle.evidence
        self._perception = Perception(bundle, provider, checks=checks)
        self._policy = Policy(bundle, provider)
        self.provider = self._perception.provider
        self._needs_trust = guard
        self.reset()

    @classmethod
    def load(
        cls,
        bundle: str | Path,
        *,
        rig: Rig | str | Path | None = None,
        guard: bool = True,
        provider: str = "auto",
        checks: bool = True,
        robot: str | None = None,
    ) -> Self:
        """The agent of a bundle's folder, or of a shipped bundle.

        With `guard=False` the policy also acts on sensors that are not trusted. Its actions are
        still finite and within the limits. With `checks=False` any well-formed reading is healthy.
        Of a team's bundle, it is the agent of one `robot`.
        """
        loaded = Bundle.load(bundle, rig)
        return cls(
            loaded.of_robot(robot) if robot else loaded,
            guard=guard,
            provider=provider,
            checks=checks,
        )

    def reset(self) -> None:
        """Begin an episode."""
        self._perception.reset()
        self._ticks = 0
        self.next_episode()

    def next_episode(self) -> None:
        """Begin one as the running stack does: a sensor that was found spoiled stays out."""
        self._perception.forget()
        self._policy.forget()
        self._guard = Guard(self.rig)

    def step(self, readings: Mapping[str, Any], *, sent: np.ndarray | None = None) -> Step:
        """One tick, on {sensor name: raw reading}. A missing key or None is a missing sensor.

        If the robot was given something other than the last step's action, pass that as `sent`.
        """
        if not isinstance(readings, Mapping):
            raise InputError(f"Give {{sensor name: reading}}, not a {type(readings).__name__}.")
        self.rig.check_sensors(readings)
        if sent is not None and not self._guard.limits.fits(sent := np.asarray(sent, float)):
            raise InputError(f"`sent` must be {self.rig.action_size} finite numbers.")
        perception, now = self._perception, self._ticks / self.rig.rate
        self._ticks += 1
        for name in self.rig.sensors:
            if readings.get(name) is None:
                perception.lose(name, "no reading", now)
            else:
                perception.take(name, readings[name], now)
                if perception.health[name].state == OK and self.rig.sensors[name].kind == "joints":
                    self._guard.observe(name, np.asarray(readings[name], float), now)
        if sent is None:
            sent = np.where(np.isnan(self._guard.sent), 0, self._guard.sent)
        percept = perception.fuse(sent)
        allowed = percept.trusted or not self._needs_trust
        wanted = self._policy(percept.latent, percept.used, trusted=allowed)
        self._guard.submit(wanted, trusted=allowed, made=now, now=now)
        command = self._guard.sent
        return Step(
            action=(command if np.isfinite(command).all() else NO_ACTION).astype(np.float32),
            used=percept.used,
            health={name: health.state for name, health in perception.health.items()},
            reasons={name: h.reason for name, h in perception.health.items() if h.reason},
            trusted=percept.trusted and self._guard.state == ARMED,
            latent=percept.latent,
        )
