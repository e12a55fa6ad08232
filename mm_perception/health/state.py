"""A sensor's states, and when it returns to `ok`."""

from dataclasses import dataclass

OK, MISSING, INVALID = "ok", "missing", "invalid"
FROZEN, BLANK, INCONSISTENT = "frozen", "blank", "inconsistent"

Verdict = tuple[str, str] | None  # a state and its reason, or None for a reading that passes

LONG_ABSENCE = 1.0  # seconds
SPOILED_AFTER = 2  # bad readings in a row; a single one costs only itself
GOOD_TO_RETURN = 3  # readings in a row


@dataclass
class Health:
    """One sensor's health. It is fused while `state` is OK.

    A brief gap costs only its own ticks: waiting after every gap would leave a flickering sensor
    out for good. One that was spoiled, or gone for long, must give a run of good readings first.
    """

    state: str = OK
    reason: str = ""
    probation: int = GOOD_TO_RETURN  # a teammate has none: each of its messages stands by itself
    _last_heard: float | None = None
    _bad_run: int = 0
    _owed: int = 0  # good readings still to come before it returns

    def absent(self, now: float, reason: str) -> None:
        """No reading serves this tick."""
        self.state, self.reason = MISSING, reason
        if self._last_heard is not None and now - self._last_heard > LONG_ABSENCE:
            self._owed = self.probation

    def bad(self, now: float, state: str, reason: str) -> None:
        """A new reading cannot be used."""
        self.state, self.reason, self._last_heard = state, reason, now
        self._bad_run += 1
        if self._bad_run >= SPOILED_AFTER or self._owed:
            self._owed = self.probation

    def good(self, now: float) -> None:
        """A new reading passed every check."""
        self._last_heard, self._bad_run, self._owed = now, 0, max(self._owed - 1, 0)
        if self._owed:
            self.reason = "back, and waiting for a run of good readings"
        else:
            self.state, self.reason = OK, ""
