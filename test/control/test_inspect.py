import json
import os

import pytest

from mm_perception.bundle import Bundle, encoder
from mm_perception.data.bag_writer import BagWriter
from mm_perception.evidence import Evidence, Score

NUMBER = b"\0\1\0\0\7\0\0\0"


@pytest.fixture
def bag(tmp_path):
    (folder := tmp_path / "bag").mkdir()
    writer = BagWriter(folder)
    for tick in range(10):
        writer.write(tick * 10**8, "/count", "std_msgs/msg/Int32", NUMBER[: 5 if tick == 3 else 8])
    writer.close()
    return folder


def test_json_is_one_document_of_streams(mm, bag):
    result = mm("inspect", bag, "--json")
    stream = {"type": "std_msgs/msg/Int32", "count": 10, "rate": 10, "readable": True}
    assert (result.returncode, json.loads(result.stdout)) == (
        0,
        {"kind": "recording", "episodes": 1, "streams": {"/count": stream}, "problems": []},
    )


def test_f29_cut_bag_shows_what_is_intact_and_the_remedy(mm, bag):
    os.truncate(bag / "bag_0.mcap", (bag / "bag_0.mcap").stat().st_size - 50)
    result = mm("inspect", bag)
    assert result.returncode == 0
    assert "/count std_msgs/msg/Int32 10 10.0" in " ".join(result.stdout.split())
    assert "mcap recover" in result.stdout


def test_deep_finds_a_malformed_message(mm, bag):
    found = json.loads(mm("inspect", bag, "--deep", "--json").stdout)
    assert found["streams"]["/count"]["decoded"] == 9
    assert "Only 9 of /count's 10 messages decode." in found["problems"]


def test_bundle_that_trusts_nothing_says_so(mm, rig, tmp_path):
    graphs = dict.fromkeys(["fusion", "policy", *map(encoder, rig.sensors)], b"never run")
    evidence = Evidence(scores={"all": Score(mean=0.25, low=0, high=1)})
    Bundle(rig, graphs, evidence, {}).save(tmp_path / "weak")
    found = json.loads(mm("inspect", "weak", "--json").stdout)
    assert (found["scores"], list(found["sensors"])) == ({"all": 0.25}, list(rig.sensors))
    assert "Problem: No subset is trusted" in mm("inspect", "weak/bundle.json").stdout


def test_shipped_bundle_shows_its_sensors_and_evidence(mm, rig, bundle_copy):
    found = json.loads(mm("inspect", "metaworld", "--json").stdout)
    assert (found["kind"], list(found["sensors"])) == ("bundle", list(rig.sensors))
    assert found["trusted"]
    shown = mm("inspect", bundle_copy).stdout
    assert all(name in shown for name in [*rig.sensors, *rig.actions, *found["scores"]])


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent", "does not exist"), ("empty.mcap", "is empty"), ("bundle", "is damaged")],
)
def test_bad_input_gives_one_line_and_exit_2(mm, tmp_path, path, cause):
    (tmp_path / "empty.mcap").touch()
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/bundle.json").touch()
    result = mm("inspect", path, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
