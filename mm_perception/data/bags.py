"""ROS 2 bags as a recording: each bag is one episode.

Only the storage files are believed. metadata.yaml may be absent or wrong, so it serves to tell
which files belong together and whether any message is missing.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import yaml

from mm_perception.data import mcap_storage, sqlite_storage
from mm_perception.data.checked import CheckedRecording
from mm_perception.data.definitions import deserialiser, full_name
from mm_perception.data.recording import Message, Stream
from mm_perception.data.storage import PACKED, Channel, Complain, Row, Source, Storage, unpacked
from mm_perception.data.tally import Tally
from mm_perception.errors import InputError

METADATA = "metadata.yaml"
SUFFIXES = (".mcap", ".db3", f".mcap{PACKED}", f".db3{PACKED}")
SORTED_WITHIN = 10**9  # nanoseconds of disorder that one pass puts right in memory


@dataclass
class Bag:
    """Where one bag is and, once it is surveyed, what it holds."""

    path: Path
    files: list[Path]
    declared: int | None = None  # messages, by metadata.yaml
    problems: list[str] = field(default_factory=list)
    channels: Counter[Channel] = field(default_factory=Counter)
    topics: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    whole: Tally = field(default_factory=Tally)


def find_bags(path: Path) -> list[Bag]:
    """The bag at `path`, or those directly in it, in natural order."""
    if not path.is_dir():
        return [Bag(path, [path])]
    bags = _bags_of_files(path)
    if not any(bag.declared for bag in bags):
        for entry in path.iterdir():
            try:
                if entry.is_dir() and not entry.name.startswith((".", "lost+found")):
                    bags += _bags_of_files(entry)
            except OSError as error:
                bags.append(Bag(entry, [], problems=[f"Cannot read {entry}: {error.strerror}."]))
    return sorted(bags, key=lambda bag: _natural(bag.path))


class Bags(CheckedRecording):
    """Opening reads through every file once, for the true counts. A useless bag is left out."""

    def __init__(self, path: Path, bags: Sequence[Bag]) -> None:
        super().__init__(path)
        self._bags = []
        refusals = []
        for bag in bags:
            try:
                _survey(bag)
            except InputError as error:
                refusals.append(error)
                self.complain(f"An episode is left out: {error}")
            else:
                self._bags.append(bag)
                for problem in bag.problems:
                    self.complain(problem)
        if not self._bags:
            raise refusals[0]
        self.episodes = len(self._bags)
        topics = {channel.topic for bag in self._bags for channel in bag.channels}
        self._streams = {topic: self._summarise(topic) for topic in sorted(topics)}

    def _summarise(self, topic: str) -> Stream:
        tally, channels = Tally(), Counter[Channel]()
        for bag in self._bags:
            tally.include(bag.topics[topic])
            channels.update({c: count for c, count in bag.channels.items() if c.topic == topic})
        channel = channels.most_common(1)[0][0]
        kind = full_name(channel.type)
        if len(kinds := {full_name(c.type) for c in +channels}) > 1:
            self.complain(f"{topic} mixes {' and '.join(sorted(kinds))}. Record one type a topic.")
        lacking = [bag.path.name for bag in self._bags if not bag.topics[topic].count]
        if tally.count and lacking:
            self.complain(
                f"{topic} is silent in {len(lacking)} of {self.episodes} episodes, first in "
                f"{lacking[0]}. Remove them if the rig needs it."
            )
        if channel.serialisation != "cdr":
            self._obstacles[topic] = f"it is {channel.serialisation}, not ROS 2's CDR. Leave it out"
        elif not deserialiser(channel.type, channel.definition):
            self._obstacles[topic] = (
                f"the bag does not define {kind}. Source the workspace that has that type"
            )
        if tally.count and topic in self._obstacles:
            self.complain(f"{topic} cannot be decoded: {self._obstacles[topic]}.")
        return Stream(kind, tally.count, tally.rate, topic not in self._obstacles)

    def _read(self, episode: int, topics: Collection[str]) -> Iterator[Message]:
        bag = self._bags[episode]
        decoders = {
            channel: deserialiser(channel.type, channel.definition)
            for channel in bag.channels
            if channel.topic in topics
        }
        # A bag that was written topic by topic is read once for each, so that it is never held.
        passes = [(set(topics), bag.whole)]
        if bag.whole.lateness > SORTED_WITHIN:
            passes = [({topic}, bag.topics[topic]) for topic in topics]
        with ExitStack() as stack:
            sources: dict[Path, Source] = {}

            def rows(wanted: Collection[str]) -> Iterator[Row]:
                for file in bag.files:
                    if file not in sources:
                        if len(passes) == 1:
                            stack.close()  # frees the last file's unpacked copy
                        sources[file] = stack.enter_context(unpacked(file, self.complain))
                    yield from _storage(sources[file]).rows(wanted)

            ordered = [_in_order(rows(wanted), tally.lateness) for wanted, tally in passes]
            try:
                for time, channel, payload in heapq.merge(*ordered, key=itemgetter(0)):
                    decode = decoders.get(channel)
                    content = decode(payload) if decode else None
                    yield Message((time - bag.whole.first) / 1e9, channel.topic, content)
            except OSError as error:
                raise InputError(f"Cannot read {bag.path}: {error.strerror}.") from None


def _in_order(rows: Iterable[Row], lateness: int) -> Iterator[Row]:
    waiting: list[tuple[int, int, Row]] = []
    for number, row in enumerate(rows):
        heapq.heappush(waiting, (row[0], number, row))
        while waiting and waiting[0][0] <= row[0] - lateness:
            yield heapq.heappop(waiting)[2]
    yield from (row for _, _, row in sorted(waiting))


def _survey(bag: Bag) -> None:
    """Count what is there, and drop the files that give nothing."""
    damage: list[str] = []
    for file in list(bag.files):
        try:
            _survey_file(bag, file, damage.append)
        except InputError as error:
            damage.append(str(error))
            bag.files.remove(file)
    if not bag.files:
        raise InputError(damage[0] if damage else bag.problems[0])
    if not bag.whole.count:
        cause = damage[0] if damage else "Record again while the topics are published."
        raise InputError(f"{bag.path} holds no whole message. {cause}")
    serialisations = sorted({channel.serialisation for channel in +bag.channels})
    if "cdr" not in serialisations:
        raise InputError(
            f"{bag.path} is not a ROS 2 bag: its messages are {' and '.join(serialisations)}, not "
            "CDR. Give one from `mm record` or `ros2 bag record`."
        )
    if not damage and bag.declared not in (None, bag.whole.count):
        damage.append(
            f"{bag.path} holds {bag.whole.count} messages, but its {METADATA} counts "
            f"{bag.declared}. Copy it again, or run `ros2 bag reindex`."
        )
    bag.problems += damage


def _survey_file(bag: Bag, file: Path, complain: Complain) -> None:
    try:
        with unpacked(file, complain) as source:
            storage = _storage(source)
            for time, channel, _ in storage.rows(None):
                bag.channels[channel] += 1
                bag.topics[channel.topic].add(time)
                bag.whole.add(time)
            bag.channels.update(dict.fromkeys(storage.channels.values(), 0))
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Restore it.") from None


def _storage(source: Source) -> Storage:
    if source.path.exists() and not source.path.is_file():
        raise InputError(f"{source.shown} is no ordinary file. Give a bag's file or folder.")
    with source.path.open("rb") as file:
        start = file.read(32)
    if start.startswith(mcap_storage.MAGIC):
        return mcap_storage.McapStorage(source)
    if start.startswith(sqlite_storage.MAGIC):
        return sqlite_storage.SqliteStorage(source)
    if not start:
        cause = "is empty. Copy or record it again"
    elif start.startswith(b"#ROSBAG"):
        cause = "is a ROS 1 bag. Convert it with `rosbags-convert`"
    elif start.startswith(b"version https://git-lfs"):
        cause = "is only a Git LFS pointer. Run `git lfs pull`"
    else:
        cause = "is neither MCAP nor sqlite3. Give a ROS 2 bag or a LeRobot data set's folder"
    raise InputError(f"{source.shown} {cause}.")


def _bags_of_files(folder: Path) -> list[Bag]:
    """The bags that the files directly in a folder make up."""
    names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    # `ros2 bag play` leaves an unpacked copy beside a compressed file.
    present = [n for n in names if n.endswith(SUFFIXES) and n + PACKED not in names]
    files = sorted((folder / name for name in present), key=_natural)
    reindex = "`ros2 bag reindex` writes one for other tools."
    if METADATA in names:
        try:
            return [_described(folder, files)]
        except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError, RecursionError):
            return [Bag(folder, files, problems=[f"{folder / METADATA} is damaged. {reindex}"])]
    # rosbag2 numbers the parts of a split bag NAME_0, NAME_1 and so on.
    if len({re.sub(r"_(0|[1-9]\d*)\.(mcap|db3).*", "", file.name) for file in files}) != 1:
        return [Bag(file, [file]) for file in files]
    how = "its file is read" if len(files) == 1 else f"its {len(files)} files are read as one bag"
    return [Bag(folder, files, problems=[f"{folder} has no {METADATA}; {how}. {reindex}"])]


def _described(folder: Path, files: list[Path]) -> Bag:
    metadata = yaml.safe_load((folder / METADATA).read_bytes())["rosbag2_bagfile_information"]
    listed = [folder / Path(name).name for name in metadata["relative_file_paths"]]
    listed = [f if f in files or f.suffix == PACKED else _twin(f, files) for f in listed]
    bag = Bag(folder, list(dict.fromkeys(listed)), int(metadata["message_count"]))
    if files and not set(files).intersection(listed):  # they were renamed
        bag.files = files
    if not bag.files:
        raise ValueError("it lists no file")
    bag.problems = [
        f"{file} is not read, since {METADATA} does not list it. Run `ros2 bag reindex`."
        for file in files
        if file not in bag.files
    ]
    return bag


def _twin(file: Path, files: list[Path]) -> Path:
    packed = file.with_name(file.name + PACKED)
    return packed if packed in files else file


def _natural(path: Path) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]
