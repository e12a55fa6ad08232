import os
import re
from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from mm_perception.errors import InputError
from mm_perception.motion import TRACKERS, Demonstration, Library
from mm_perception.motion.reading import read
from mm_perception.motion.table import write_table
from mm_sim.household import perform

DRINK = perform("drink")
FEW = slice(None, None, 8)
SHOWN = Demonstration(
    DRINK.times[FEW],
    {tracker: xyz[FEW] for tracker, xyz in DRINK.positions.items()},
    {tracker: turns[FEW] for tracker, turns in DRINK.orientations.items()},
    {"right_hand": ["=mug" if name else "" for name in DRINK.objects["right_hand"][FEW]]},
    "living room",
)
OWN_TOPICS = [f"/mm/sensors/{tracker}" for tracker in TRACKERS]


def assert_same(ours, theirs=SHOWN):
    assert ours.times - ours.times[0] == pytest.approx(theirs.times, abs=1e-4)
    assert (ours.objects, ours.location) == (theirs.objects, theirs.location)
    for part in "positions", "orientations":
        assert list(getattr(ours, part)) == list(getattr(theirs, part))
        for tracker, values in getattr(theirs, part).items():
            assert np.allclose(getattr(ours, part)[tracker], values, atol=1e-4)


@pytest.fixture
def edited(tmp_path):
    def write(edit):
        write_table(path := tmp_path / "motion.csv", SHOWN)
        path.write_bytes(edit(path.read_text()).encode())
        return path

    return write


def lines(edit):
    return lambda text: "\n".join(edit(text.splitlines()))


@pytest.mark.parametrize(
    "edit",
    [
        str,
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "\ufeff" + text.replace("\n", ",\r\n"),
        lambda text: 'My "time, and x, y\n\n' + text.replace("\n", "\n\n,,,\n"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: "# " + text + "# the end, at last\n",
        lines(
            lambda rows: [rows[0].title().replace("_", " ").replace("Time", "TIME (s)"), *rows[1:]]
        ),
        lines(lambda rows: [",".join(["note", *row.split(",")[::-1]]) for row in rows]),
        lines(lambda rows: [*rows[:9], rows[8], rows[0], *rows[9:]]),
    ],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(edited, edit):
    assert_same(read(edited(edit)))


def test_a_written_name_is_no_formula(edited):
    assert ",'=mug," in edited(str).read_text()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: "", "no header"),
        (lines(lambda rows: rows[1:]), "no header"),
        (lambda text: text.replace("time", "t"), "time is missing"),
        (lambda text: text.replace("left_hand_z", "other"), "left_hand_z is missing"),
        (lambda text: text.replace("head_qw", "other"), "head_qw is missing"),
        (lambda text: text.replace("left_hand", "lhand"), "'lhand_x' is no tracker's"),
        (lambda text: text.replace("left_hand_", "LHand"), "'LHandx' is no tracker's"),
        (lambda text: re.sub(r"(left_hand_q?.)", r"\1_cm", text), "'left_hand_x_cm' is no"),
        (lambda text: re.sub("0.40000(.*)", r"#REF!\1,", text), "Line 5 has '#REF!'"),
        (lambda text: text.replace("location", "Head X"), "twice"),
        (lambda text: text.replace("time", "time (ms)"), "other units"),
        (lambda text: text.replace("head_x", "head_x [cm]"), "other units"),
        (lambda text: text.replace(".", ","), "decimal commas"),
        (lambda text: text.replace("0.40000", "soon"), "Line 5 has 'soon' under 'time'"),
        (lambda text: text.replace("0.40000", ""), "no time"),
        (lambda text: text[:-80], "ends before"),
        (lines(lambda rows: rows[:1]), "too short"),
        (lines(lambda rows: rows[:3]), "too short"),
        (lines(lambda rows: rows + rows[1:]), "backwards"),
    ],
)
def test_a_csv_that_cannot_be_right_is_refused_by_name(edited, edit, message):
    with pytest.raises(InputError, match=f"motion.csv: .*{message}"):
        read(edited(edit))


def test_f26_a_quest_recording_is_turned_to_x_forward_y_left_z_up(tmp_path):
    header = ["time", *(f"headset_{part}.{axis}" for part in ("pos", "rot") for axis in "xyz")]
    # In Unity: 1 m right, 2 up, 3 forward; 30 degrees down, 90 to the left, rolled 10 to the left.
    rows = [f"{14 * frame},1,2,3,30,270,10," for frame in range(30)]
    (tmp_path / "quest.csv").write_text("\n".join([",".join(header), *rows]))
    shown = read(tmp_path / "quest.csv")
    assert shown.duration == pytest.approx(0.406)
    assert shown.positions["head"][0].tolist() == [3, -1, 2]
    angles = Rotation.from_quat(shown.orientations["head"][0]).as_euler("xyz", degrees=True)
    assert angles == pytest.approx([-10, 30, 90])


@pytest.mark.skipif("MM_DATA" not in os.environ, reason="MM_DATA does not name the public data")
def test_real_quest_recordings_are_read_as_they_were_saved():
    folder, library = Path(os.environ["MM_DATA"], "vr_quest_activities"), Library()
    for activity in "SIT", "STD", "OHD":
        library.teach(activity, read(folder / f"by_person/{activity}_P1_01.csv"))
    for activity in library.names:
        assert library.recognize(read(folder / f"by_person/{activity}_P1_02.csv")).name == activity
    assert library.recognize(read(folder / "person_unknown/ARC_001.csv")).name is None


def write_bag(folder, topics, *, stamped=True, delay=0.0, silent=None):
    store = get_typestore(Stores.ROS2_JAZZY)
    rng, links = np.random.default_rng(0), {}

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def write(topic, time, message):
        kind = message.__msgtype__
        links[topic] = links.get(topic) or writer.add_connection(topic, kind, typestore=store)
        writer.write(links[topic], 10**18 + int(1e9 * time), store.serialize_cdr(message, kind))

    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        write("/mm/sensors/location", -0.001, make("std_msgs/String", "living room"))
        for frame, time in enumerate(SHOWN.times):
            held = make("std_msgs/String", SHOWN.objects["right_hand"][frame])
            write("/mm/sensors/right_hand/object", time - 0.001, held)
            stamp = make("builtin_interfaces/Time", *divmod(int(time * 1e9) * stamped, 10**9))
            for topic, tracker in zip(topics, TRACKERS * 2, strict=False):
                point = make("geometry_msgs/Point", *SHOWN.positions[tracker][frame])
                turn = make("geometry_msgs/Quaternion", *SHOWN.orientations[tracker][frame])
                fields = make("std_msgs/Header", stamp, ""), make("geometry_msgs/Pose", point, turn)
                if topic != silent or frame < 3:
                    write(
                        topic,
                        time + rng.uniform(0, delay),
                        make("geometry_msgs/PoseStamped", *fields),
                    )
    return folder


@pytest.mark.parametrize(
    ("topics", "options"),
    [
        ([*OWN_TOPICS, "/vr/hmd"], {"delay": 0.05}),
        (["/vr/HMD/pose", "/vr/leftController", "/q2r_right_hand_pose"], {"stamped": False}),
    ],
)
def test_a_bag_is_read_by_its_topics_names(tmp_path, topics, options):
    assert_same(read(write_bag(tmp_path / "bag", topics, **options)))


def test_f25_a_tracker_that_falls_silent_in_a_bag_is_missing(tmp_path):
    shown = read(write_bag(tmp_path / "bag", OWN_TOPICS, silent=OWN_TOPICS[1]))
    assert list(shown.positions) == ["head", "right_hand"]


@pytest.mark.parametrize(
    ("topics", "message"), [(["/odom"], "poses: /odom"), (["/a/left", "/b/left"], "unclear")]
)
def test_a_bag_whose_trackers_cannot_be_told_is_refused(tmp_path, topics, message):
    with pytest.raises(InputError, match=message):
        read(write_bag(tmp_path / "bag", topics))
