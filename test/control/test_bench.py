"""That `mm bench` runs each kind of case. What the figures are is not for a test to say."""

import json

import pytest

from mm_control.bench import live


def figures(mm, *cases):
    done = mm("bench", *cases, "--seconds", "0.2", "--json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for its in found.values():
        assert 0 < its["ours"] <= its["ours_p99"]
        assert 0 < its["baseline"] <= its["baseline_p99"]
        assert its["ours_memory"] > 10**7
    return found


@pytest.mark.yielding
def test_it_times_cases_beside_their_baselines(mm):
    cases = "batch-hear-see", "motion-same-model", "bags-raw"
    assert tuple(figures(mm, *cases)) == cases


@pytest.mark.realtime
def test_both_live_graphs_answer_with_the_models_own_commands(tmp_path):
    scene = live.prepared(tmp_path / "scene", (80, 60), rate=10)
    for side in "ours", "stock":
        assert live.turn(scene, side, 2, 0.5).seconds


def test_an_unknown_case_is_refused_with_the_known_ones(mm):
    done = mm("bench", "lvie")
    assert done.returncode == 2
    assert "live-64x64" in done.stderr
