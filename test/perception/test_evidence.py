import pytest

from mm_perception.evidence import Evidence, Score, deserving_trust, subsets
from mm_perception.rig import Trust


def score(wins, of=200):
    return Score.of_successes([True] * wins + [False] * (of - wins))


def test_the_interval_is_wilsons():
    assert (score(50, 50).low, score(50, 50).high) == pytest.approx((0.9287, 1), abs=1e-4)
    assert (score(5, 10).low, score(5, 10).high) == pytest.approx((0.2366, 0.7634), abs=1e-4)


def test_a_subset_needs_seventy_percent_of_the_gain_over_blind():
    scores = {("a", "b"): score(200), ("a",): score(154), ("b",): score(150), (): score(40)}
    assert deserving_trust(scores, [score(40), score(0)]) == [("a", "b"), ("a",)]


def test_a_gain_within_noise_earns_no_trust():
    assert deserving_trust({("a",): score(2, 2), (): score(0, 2)}, [score(0, 2)]) == []


def test_a_task_that_can_be_done_blind_is_judged_against_holding_still():
    scores = {("a",): score(200), (): score(198)}
    assert deserving_trust(scores, [score(199), score(0)]) == [("a",), ()]


def test_subsets_grow_with_the_sensors_and_not_as_their_power():
    assert len(subsets("abc")) == 8
    names = [f"s{index}" for index in range(20)]
    chosen = subsets(names)
    assert len(chosen) <= 2 + 3 * 20
    assert {tuple(names), (), ("s7",), tuple(names[1:])} <= set(chosen)


@pytest.mark.parametrize(
    ("sensors", "trust", "expected"),
    [
        ("hand left", {}, True),
        ("left", {}, False),
        ("hand left wrist", {}, True),  # not measured, but it contains a trusted one
        ("hand left right", {}, False),  # measured, and bad
        ("hand wrist", {}, False),
        ("hand wrist", {"always": [["wrist"]]}, True),
        ("wrist", {"always": [["wrist"]]}, False),
        ("hand left", {"never": [["left", "hand"]]}, False),
        ("hand left wrist", {"never": [["hand", "left"]]}, False),
    ],
)
def test_trust_follows_the_evidence_and_the_rig(rig, sensors, trust, expected):
    evidence = Evidence(trusted=[["left"]], untrusted=[["left", "right"]])
    rig = rig.model_copy(update={"trust": Trust(**trust)})
    assert evidence.trusts(sensors.split(), rig) is expected
