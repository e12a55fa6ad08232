"""One episode while it is being recorded: its folder, its writing, and what each topic gave."""

import queue
import re
import shutil
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from mm_perception.data.bag_writer import BagWriter
from mm_perception.data.bags import METADATA
from mm_perception.data.tally import Tally
from mm_perception.errors import InputError

RESERVE_BYTES = 2**27  # left free, so that the bag can be closed and the machine goes on working
BACKLOG_BYTES = 2**29  # held in memory while the disk stalls: 10 s of two 640x480 cameras
FLUSH_EVERY = 0.2  # seconds, which is all that a kill can cost


def check_destination(out: Path) -> None:
    """Make the folder for episodes, and refuse one that cannot take them."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if (out / METADATA).exists() or (out / "meta" / "info.json").exists():
            raise InputError(f"{out} is itself a recording. Choose another folder.")
        free = shutil.disk_usage(out).free
    except OSError as error:
        raise InputError(f"Cannot record in {out}: {error.strerror}. Choose another.") from None
    if free < 2 * RESERVE_BYTES:
        raise InputError(
            f"The disk of {out} is full: {free // 10**6} MB are free. Make room or choose another."
        )


class Take:
    """A new bag, numbered after the last one in `out`. A thread writes it, so `add` never waits."""

    def __init__(self, out: Path) -> None:
        check_destination(out)
        try:
            self.folder = _next_folder(out)
            self._bag = BagWriter(self.folder)
        except OSError as error:
            raise InputError(f"Cannot record in {out}: {error.strerror}. Choose another.") from None
        self.failure = ""  # why writing has ended by itself
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._longest_gaps, self._dropped = Counter[str](), Counter[str]()
        self._queue = queue.SimpleQueue[tuple[int, str, str, bytes] | None]()
        self._queued_bytes = self._written_bytes = 0  # each is changed by one thread only
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def add(self, arrival: int, topic: str, type_name: str, payload: bytes) -> None:
        """Record a serialised message that arrived at so many nanoseconds after 1970."""
        if self._queued_bytes - self._written_bytes > BACKLOG_BYTES:
            self._dropped[topic] += 1
        else:
            self._queued_bytes += len(payload)
            self._queue.put((arrival, topic, type_name, payload))

    def keep(self, patience: Mapping[str, float | None]) -> tuple[bool, str]:
        """Close the bag. Returns whether it is whole and kept, and an account for people.

        `patience` has each topic's longest healthy silence in seconds: infinite if it need only
        be heard once, and None if it need not be heard at all.
        """
        self._finish()
        if not self._tallies:
            shutil.rmtree(self.folder, ignore_errors=True)
            cause = self.failure or "No message came."
            return False, f"{cause} {self.folder} is empty, and is not kept."
        first = min(tally.first for tally in self._tallies.values())
        last = max(tally.last for tally in self._tallies.values())
        size = self._written_bytes / 1e6
        lines = [f"Kept {self.folder}: {(last - first) / 1e9:.1f} s, {size:.1f} MB."]
        warnings = [self.failure] if self.failure else []
        for topic, allowed in patience.items():
            tally = self._tallies.get(topic, Tally())
            rate = f" at {tally.rate:.1f} Hz" if tally.rate else ""
            lines.append(f"  {topic:{max(map(len, patience))}}  {tally.count} messages{rate}")
            gap = max(self._longest_gaps[topic], tally.first - first, last - tally.last) / 1e9
            if self._dropped[topic]:
                warnings.append(
                    f"{topic} lost {self._dropped[topic]} messages to a slow disk. Use a faster "
                    "one, or a compressed topic."
                )
            elif allowed is not None and (not tally.count or gap > allowed):
                how_long = f"for {gap:.1f} s" if tally.count else "throughout"
                warnings.append(
                    f"{topic} was silent {how_long}. Check its publisher; to drop the episode, "
                    "delete its folder."
                )
        return not self.failure, "\n".join([*lines, *(f"Warning: {w}" for w in warnings)])

    def discard(self) -> None:
        """Remove the bag."""
        self._finish()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _finish(self) -> None:
        self._queue.put(None)
        self._thread.join()

    def _write(self) -> None:
        try:
            try:
                self._write_until_ended()
            finally:
                self._bag.close()
        except OSError as error:
            self.failure = f"Writing failed, which ended the episode: {error.strerror}. Make room."

    def _write_until_ended(self) -> None:
        due = 0.0
        while True:
            if time.monotonic() >= due:
                self._bag.flush()
                due = time.monotonic() + FLUSH_EVERY
                if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
                    self.failure = "The disk is full, which ended the episode. Make room."
                    return
            try:
                message = self._queue.get(timeout=max(due - time.monotonic(), 0))
            except queue.Empty:
                continue
            if message is None:
                return
            self._bag.write(*message)
            arrival, topic, _, payload = message
            self._written_bytes += len(payload)
            if (tally := self._tallies[topic]).count:
                self._longest_gaps[topic] = max(self._longest_gaps[topic], arrival - tally.last)
            tally.add(arrival)


def _next_folder(out: Path) -> Path:
    taken = (re.fullmatch(r"episode_(\d+)", path.name) for path in out.iterdir())
    number = max((int(match[1]) for match in taken if match), default=0)
    while True:
        number += 1
        try:
            (folder := out / f"episode_{number:04d}").mkdir()
        except FileExistsError:  # another recorder was quicker
            continue
        return folder
