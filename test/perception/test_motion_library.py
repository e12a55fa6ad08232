import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from mm_perception.errors import InputError
from mm_perception.motion import TRACKERS, Demonstration, Library
from mm_sim.household import perform

WAVE, BOW = perform("wave"), perform("bow")
WRITER = """
import sys, numpy as np
from mm_perception.motion import Demonstration, Library
path, who, count = sys.argv[1:]
library, rng = Library.open(path), np.random.default_rng(0)
print(flush=True), sys.stdin.readline()
for n in range(int(count)):
    shown = Demonstration(np.arange(99) / 30, {"head": rng.normal(1, 0.01, (99, 3))})
    library.teach(f"{who}{n}", shown)
    print(f"{who}{n}", flush=True)
"""
DIES_WHILE_WRITING = """
import os, signal, sys, pathlib
from mm_perception.motion.storage import Packed, Storage
with Storage(pathlib.Path(sys.argv[1])).transaction(writing=True) as rows:
    rows.remove(rows.taught()[0])
    rows.add("half", Packed("", "", bytes(8_000_000)))  # more than SQLite keeps in memory
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def path(tmp_path):
    Library.open(tmp_path / "library").teach("wave", WAVE)
    return tmp_path / "library"


def test_the_file_keeps_the_demonstrations_for_any_recogniser(path):
    (kept,) = Library.open(path).demonstrations("wave")
    assert (kept.objects, kept.location) == (WAVE.objects, WAVE.location)
    assert np.array_equal(kept.times, WAVE.times)
    for tracker, xyz in WAVE.positions.items():
        assert np.array_equal(kept.positions[tracker], xyz)
        assert kept.orientations[tracker] == pytest.approx(WAVE.orientations[tracker])
    assert Library.open(path, "omcl").recognize(WAVE).name == "wave"
    assert list(path.parent.iterdir()) == [path]


def test_an_open_library_sees_what_others_teach_and_forget(path):
    ours, theirs = Library.open(path), Library.open(path)
    assert ours.recognize(BOW).name is None
    theirs.teach("bow", BOW)
    assert ours.recognize(BOW).name == "bow"
    theirs.forget("wave")
    assert ours.recognize(WAVE).ranking == ours.names == ["bow"]
    path.unlink()
    assert ours.recognize(BOW).ranking == []


def test_a_correction_moves_the_demonstration_and_a_repeat_adds_nothing(path):
    library = Library.open(path)
    library.teach("wave", BOW)
    library.teach("wave", BOW)
    assert library.counts() == {"wave": 2}
    library.correct("bow", BOW)
    assert library.counts() == {"wave": 1, "bow": 1}
    assert library.recognize(perform("bow", take=1)).name == "bow"


def test_two_writers_lose_nothing_and_a_killed_one_keeps_what_it_reported(tmp_path):
    path = tmp_path / "new"

    def writer(*arguments):
        command = [sys.executable, "-c", WRITER, path, *arguments]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with writer("a", "15") as steady, writer("b", "200") as doomed:
        for process in steady, doomed:
            process.stdout.readline()
        for process in steady, doomed:
            process.stdin.close()
        reported = [doomed.stdout.readline().strip() for _ in range(15)]
        doomed.kill()
        assert steady.wait(timeout=120) == 0
    assert set(Library.open(path).recognize(WAVE).ranking) >= {
        *reported,
        *(f"a{n}" for n in range(15)),
    }


def test_a_kill_in_the_middle_of_a_change_leaves_the_old_library(path):
    size = path.stat().st_size
    killed = subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, path], timeout=120)
    assert (killed.returncode, path.stat().st_size > size) == (-signal.SIGKILL, True)
    assert Library.open(path).recognize(WAVE).ranking == ["wave"]


@pytest.mark.parametrize(
    "name", ["007", "1e3", "null", "=A1", "'; DROP TABLE x;--", "../x", "挥手 👋"]
)
def test_a_name_stays_text(path, name):
    Library.open(path).teach(f" {name} ", BOW)
    assert Library.open(path).recognize(BOW).name == name
    Library.open(path).forget(name)
    assert Library.open(path).names == ["wave"]


@pytest.mark.parametrize("name", ["", "  ", None, 7, "a\nb", "\x1b[2J", "\udcff", "x" * 201])
def test_what_is_no_name_is_refused_before_a_file_is_made(tmp_path, name):
    with pytest.raises(InputError, match="name"):
        Library.open(tmp_path / "new").teach(name, WAVE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (b"time,head_x\n", "not a motion library"),
        (b"x", "not a motion library"),
        ("PRAGMA application_id = 0", "not a motion library"),
        ("CREATE TRIGGER t AFTER INSERT ON demonstrations BEGIN SELECT 1; END", "not a motion"),
        ("PRAGMA user_version = 2", "version 2"),
        ("UPDATE demonstrations SET frames = zeroblob(length(frames))", "damaged"),
        (slice(9000), "damaged"),
    ],
)
def test_a_file_that_is_no_sound_library_is_refused_and_left_alone(path, spoil, message):
    if isinstance(spoil, str):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(spoil)
    else:
        path.write_bytes(spoil if isinstance(spoil, bytes) else path.read_bytes()[spoil])
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Library.open(path).recognize(WAVE)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"times": WAVE.times * 1000}, "milliseconds"),
        ({"times": WAVE.times * np.where(WAVE.times < 4.4, 1, 1000)}, "jumps .* milliseconds"),
        ({"times": WAVE.times[::-1]}, "backwards"),
        ({"times": WAVE.times * 0}, "too short"),
        ({"times": WAVE.times[1:]}, "shape"),
        ({"times": []}, "too short"),
        ({"positions": {}}, "No tracker"),
        ({"positions": {"haed": WAVE.positions["head"]}}, "No tracker 'haed'"),
        ({"positions": WAVE.positions["head"]}, "by tracker"),
        ({"positions": {"head": WAVE.positions["head"] * 100}}, "centimetres"),
        ({"positions": {t: xyz * 100 for t, xyz in WAVE.positions.items()}}, "centimetres"),
        ({"positions": {t: xyz * 0 for t, xyz in WAVE.positions.items()}}, "No tracker is tracked"),
        ({"positions": {"head": WAVE.positions["head"] * np.inf}}, "infinite"),
        ({"orientations": {"head": WAVE.orientations["head"] * 90}}, "unit quaternions"),
        ({"objects": {"left_hand": ["mug"]}}, "one for each"),
        ({"location": 3}, "location"),
    ],
)
def test_arrays_that_cannot_be_right_are_named(change, message):
    with pytest.raises(InputError, match=message):
        Demonstration(**{"times": WAVE.times, "positions": WAVE.positions} | change)


def test_f25_a_tracker_stuck_at_the_origin_is_missing_unless_all_is_measured_from_the_head():
    for tracker in "head", "left_hand":
        stuck = WAVE.positions | {tracker: np.zeros((len(WAVE.times), 3))}
        assert tracker not in Demonstration(WAVE.times, stuck).positions
    relative = {tracker: xyz - WAVE.positions["head"] for tracker, xyz in WAVE.positions.items()}
    assert "head" in Demonstration(WAVE.times, relative).positions


def circle(frames=90, radius=0.25, height=1.0):
    angles = np.linspace(0, 2 * np.pi, frames)
    offsets = np.column_stack([0 * angles, np.sin(angles), np.cos(angles)])
    return angles / np.pi, radius * offsets + (0, 0, height)


@pytest.mark.parametrize("trackers", [TRACKERS, TRACKERS[::2], TRACKERS[2:]])
@pytest.mark.parametrize("part", [np.s_[:3], np.s_[100:110], np.s_[-1:], np.s_[:, 2]])
def test_centimetres_in_some_rows_or_in_one_column_are_named(trackers, part):
    positions = {tracker: WAVE.positions[tracker].copy() for tracker in trackers}
    for xyz in positions.values():
        xyz[part] *= 100
    with pytest.raises(InputError, match="centimetres"):
        Demonstration(WAVE.times, positions)


@pytest.mark.parametrize(("radius", "axes"), [(3, [0, 1, 2]), (6, [2, 1, 0])])
def test_a_lone_trackers_small_motion_in_centimetres_is_named(radius, axes):
    times, xyz = circle(radius=radius, height=10)
    with pytest.raises(InputError, match="centimetres"):
        Demonstration(times, {"right_hand": xyz[:, axes]})


def test_noise_at_a_high_rate_is_not_taken_for_centimetres():
    times, xyz = circle(frames=2000)
    noisy = xyz + np.random.default_rng(0).normal(0, 0.01, xyz.shape)
    assert np.array_equal(Demonstration(times, {"head": noisy}).positions["head"], noisy)


def test_one_track_may_be_given_for_all_trackers():
    (times, xyz), library = circle(), Library()
    demo = Demonstration(times.tolist(), dict.fromkeys(TRACKERS, xyz.tolist()))
    library.teach("wave", demo)
    assert library.recognize(demo).name == "wave"
    with pytest.raises(InputError, match="centimetres"):
        Demonstration(times, dict.fromkeys(TRACKERS, 100 * xyz))
