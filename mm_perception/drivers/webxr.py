"""What the WebXR page says, and which of its visitors is the one that is tracked."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from mm_perception.drivers.tracking import GAP, Poses, SenderClock, Sieve, from_webxr
from mm_perception.motion import TRACKERS

HANDED_OVER = 1.0  # seconds of silence after which another visitor may be tracked

Pose = tuple[float, float, float, float, float, float, float]  # in WebXR's axes


class _Said(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)


class Buttons(_Said):
    """One controller's."""

    grip: bool = False
    trigger: float = Field(default=0.0, ge=0, le=1)


class Order(_Said):
    """Something that the person asks of the stack."""

    verb: Literal["name", "record", "discard", "arm", "stop"]
    number: int = Field(default=0, ge=0, lt=2**32)  # of the motion to name
    name: str = ""


class _Frame(_Said):
    verb: Literal["frame"]
    session: int = Field(ge=0)  # a page's clock may stand still between two, as its headset sleeps
    time: float = Field(ge=0, le=1e10)  # seconds
    head: Pose | None = None
    left_hand: Pose | None = None
    right_hand: Pose | None = None
    buttons: dict[Literal["left_hand", "right_hand"], Buttons] = {}


_SAID = TypeAdapter[_Frame | Order](Annotated[_Frame | Order, Field(discriminator="verb")])


@dataclass(frozen=True)
class Frame:
    """One frame of the headset, in REP 103."""

    time: float  # on our steady clock
    poses: Poses  # of the trackers that are tracked
    buttons: dict[str, Buttons]


class Headset:
    """Reads the page's messages. The first visitor to send frames is tracked until it stops."""

    def __init__(self) -> None:
        self.visitor: int | None = None
        self._session, self._heard_at, self._time = -1, -math.inf, -math.inf
        self._clock, self._sieve, self._dropped = SenderClock(), Sieve(), 0

    @property
    def dropped(self) -> int:
        """The messages that were malformed, late, out of order or another headset's."""
        return self._dropped + self._sieve.malformed

    def hear(self, visitor: int, text: str, arrival: float) -> Frame | Order | None:
        """What a message says, or None if it is dropped."""
        try:
            said = _SAID.validate_json(text)
        except ValidationError:
            self._dropped += 1
            return None
        if isinstance(said, Order):
            return said
        frame = self._frame(visitor, said, arrival)
        self._dropped += frame is None
        return frame

    def _frame(self, visitor: int, said: _Frame, arrival: float) -> Frame | None:
        if (visitor, said.session) != (self.visitor, self._session):
            if visitor != self.visitor and arrival - self._heard_at < HANDED_OVER:
                return None
            self.visitor, self._session, self._clock = visitor, said.session, SenderClock()
            self._sieve.sift(dict.fromkeys(TRACKERS), arrival)  # its origin is another
        self._heard_at, time = arrival, self._clock.ours(said.time, arrival)
        if time <= self._time or arrival - time > GAP:
            return None
        self._time = time
        seen = {name: from_webxr(p) if (p := getattr(said, name)) else None for name in TRACKERS}
        buttons = {str(hand): its for hand, its in said.buttons.items()}
        return Frame(time, self._sieve.sift(seen, time), buttons)
