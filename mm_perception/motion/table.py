"""Motion files as CSV: the project's own columns, and those of the Quest activity recorder."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from mm_perception.errors import InputError
from mm_perception.files import replacing
from mm_perception.motion import rotations
from mm_perception.motion.demonstration import MAX_FRAMES, TRACKERS, Demonstration

MAX_BYTES = 64 * 2**20
HEADER_WITHIN = 50  # lines
DELIMITERS = ",;\t| "
POSITION, ORIENTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
QUEST = {"head": "headset", "left_hand": "controller_left", "right_hand": "controller_right"}
UNTRACKED = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
UNITS = {"", "s", "sec", "seconds", "m", "metres", "meters"}
FORMULA = ("=", "+", "-", "@", "'")  # a spreadsheet takes text that starts so for something else
_UNIT = re.compile(r"[(\[]([^()\[\]]{0,20})[)\]]\s*$")


class Table:
    """The cells under a header, found by a column's name in any case and punctuation."""

    def __init__(self, text: str) -> None:
        delimiter, skipped = _find_header(text)
        rows = _rows(text, delimiter, skipped)
        _, self.header = next(rows)
        while not self.header[-1]:
            self.header.pop()
        self._keys = [_key(cell) for cell in self.header]
        self._lines, self._rows = list[int](), list[list[str]]()
        width = len(self.header)
        for line, row in rows:
            fits = len(row) >= width and any(row[1:width]) and not any(row[width:])
            is_comment = row[0].startswith("#") and not fits  # or it is a cell such as #REF!
            if is_comment or row[:width] == self.header:  # the header, again on each page
                continue
            if any(row[width:]):
                raise InputError(
                    f"Line {line} has {len(row)} cells under a header of {width}. With decimal "
                    "commas, separate the cells by semicolons."
                )
            if len(self._rows) == MAX_FRAMES:
                raise InputError(f"It has over {MAX_FRAMES} rows. Cut it to one motion.")
            self._lines.append(line)
            self._rows.append(row)

    def has(self, name: str) -> bool:
        """Whether there is such a column."""
        return _key(name) in self._keys

    def x_columns(self) -> list[str]:
        """The titles that have an x where another has a y."""
        keys = set(self._keys)
        return [
            title
            for title, key in zip(self.header, self._keys, strict=True)
            if "x" in key and "y".join(key.rsplit("x", 1)) in keys
        ]

    def texts(self, name: str) -> list[str]:
        """A column of names."""
        column = self._column(name)
        cells = (row[column] if column < len(row) else "" for row in self._rows)
        return ["" if cell.lower() in UNTRACKED else cell.removeprefix("'") for cell in cells]

    def numbers(self, *names: str) -> np.ndarray:
        """[rows, names]; NaN for an empty cell."""
        if missing := [name for name in names if not self.has(name)]:
            raise InputError(f"The column {', '.join(missing)} is missing. Add it to the header.")
        return np.column_stack([self._numbers(self._column(name)) for name in names])

    def _column(self, name: str) -> int:
        if self._keys.count(_key(name)) > 1:
            raise InputError(f"The column {name} is there twice. Remove one.")
        return self._keys.index(_key(name))

    def _numbers(self, column: int) -> np.ndarray:
        title = self.header[column]
        if (unit := _UNIT.search(title)) and unit[1].strip().lower() not in UNITS:
            raise InputError(f"The column {title!r} is in other units. Give seconds and metres.")
        values = np.empty(len(self._rows))
        for index, (line, row) in enumerate(zip(self._lines, self._rows, strict=True)):
            if column >= len(row):
                raise InputError(f"Line {line} ends before {title!r}. Complete or remove it.")
            try:
                values[index] = float(row[column].replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            except ValueError:
                if row[column].lower() not in UNTRACKED:
                    raise InputError(
                        f"Line {line} has {row[column][:40]!r} under {title!r}. Give a plain "
                        "number, or leave the cell empty."
                    ) from None
                values[index] = np.nan
        return values


def read_table(path: Path) -> Demonstration:
    """The header tells which of the two layouts a file has."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"It is larger than {MAX_BYTES // 2**20} MB. Cut it to one motion.")
    try:
        table = Table(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Save it as CSV UTF-8, or give a bag.") from None
    is_quest = any(table.has(f"{device}_pos.x") for device in QUEST.values())
    return _from_quest(table) if is_quest else _from_own(table)


def write_table(path: Path, demonstration: Demonstration) -> None:
    """Write the project's own layout, atomically."""
    shown = demonstration
    header = ["time"]
    header += [f"{tracker}_{axis}" for tracker in shown.positions for axis in POSITION]
    header += [f"{tracker}_{axis}" for tracker in shown.orientations for axis in ORIENTATION]
    numbers = np.column_stack(
        [shown.times, *shown.positions.values(), *shown.orientations.values()]
    )
    labels = {f"{tracker}_object": names for tracker, names in shown.objects.items()}
    if shown.location:
        labels["location"] = shown.location
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*header, *labels])
    for values, *names in zip(numbers, *labels.values(), strict=True):
        quoted = [f"'{name}" if name.startswith(FORMULA) else name for name in names]
        writer.writerow([*(f"{value:.5f}" for value in values), *quoted])
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _from_own(table: Table) -> Demonstration:
    def columns(axes: tuple[str, ...], *implied_by: str) -> dict[str, np.ndarray]:
        return {
            tracker: table.numbers(*(f"{tracker}_{axis}" for axis in axes))
            for tracker in TRACKERS
            if any(table.has(f"{tracker}_{axis}") for axis in (*axes, *implied_by))
        }

    positions = columns(POSITION, *ORIENTATION)
    if absent := [f"{tracker}_x" for tracker in TRACKERS if tracker not in positions]:
        # Beside a missing tracker, x and y of another name are probably that one, misspelt.
        known = tuple(map(_key, positions))
        strange = [title for title in table.x_columns() if not _key(title).startswith(known)]
        if strange or not positions:
            raise InputError(
                f"The columns {', '.join(absent)} and so on are missing"
                + (
                    f", and {strange[0]!r} is no tracker's. Rename or remove it."
                    if strange
                    else ". Add those of one tracker or more."
                )
            )
    return Demonstration(
        table.numbers("time")[:, 0],
        positions,
        columns(ORIENTATION),
        {t: table.texts(f"{t}_object") for t in TRACKERS if table.has(f"{t}_object")},
        table.texts("location") if table.has("location") else None,
    )


def _from_quest(table: Table) -> Demonstration:
    """Milliseconds, and Unity's axes: x right, y up, z forward, turned about z, then x, then y."""
    positions, orientations = {}, {}
    for tracker, device in QUEST.items():
        if any(table.has(f"{device}_pos.{axis}") for axis in POSITION):
            x, y, z = table.numbers(*(f"{device}_pos.{axis}" for axis in POSITION)).T
            positions[tracker] = np.column_stack([z, -x, y])
        if any(table.has(f"{device}_rot.{axis}") for axis in POSITION):
            x, y, z = np.radians(table.numbers(*(f"{device}_rot.{axis}" for axis in POSITION))).T
            orientations[tracker] = rotations.from_angles(roll=-z, pitch=x, yaw=-y)
    milliseconds = table.numbers("time")[:, 0]
    if len(milliseconds) > 1 and 0 < np.median(np.diff(milliseconds)) < 0.5:
        raise InputError("Its time looks like seconds, but a Quest recording's is in milliseconds.")
    return Demonstration(milliseconds / 1000, positions, orientations)


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", title)).casefold()


def _rows(text: str, delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold something, each with its line's number."""
    lines = islice(io.StringIO(text, newline=None), skipped, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield skipped + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"Line {skipped + reader.line_num} is no CSV: {error}.") from None


def _find_header(text: str) -> tuple[str, int]:
    """The delimiter, and the number of lines above the header."""
    found = []
    for skipped, line in enumerate(islice(io.StringIO(text, newline=None), HEADER_WITHIN)):
        for delimiter in DELIMITERS:
            keys = [_key(cell) for cell in line[:20_000].split(delimiter)]
            named = sum(key == "time" or key.endswith(POSITION) for key in keys)
            found.append(("time" in keys and named > 1, named, -skipped, delimiter))
    timed, named, skipped, delimiter = max(found, default=(False, 0, 0, ","))
    if not timed and named < 3:
        raise InputError("It has no header. Start it with time, head_x, head_y, head_z and so on.")
    return delimiter, -skipped
