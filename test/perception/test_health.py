import pytest
from hypothesis import given
from hypothesis import strategies as st

from mm_perception.health import INVALID, Health


def states(events):
    """Each tick's state by its first letter, for good (g), bad (b) and absent (-) readings."""
    health, seen = Health(), ""
    for tick, event in enumerate(events):
        now = tick / 4
        if event == "g":
            health.good(now)
        elif event == "b":
            health.bad(now, INVALID, "why")
        else:
            health.absent(now, "why")
        seen += health.state[0]
    return seen


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param("g--g-g", "ommomo", id="a brief gap costs only its own ticks"),
        pytest.param("gbg", "oio", id="one bad reading costs only itself"),
        pytest.param("gbbgggg", "oiiiioo", id="a spoiled sensor needs a run"),
        pytest.param("bbggbggg", "iiiiiiio", id="a bad reading restarts the run"),
        pytest.param("g-----ggg", "ommmmmmmo", id="a long absence needs a run"),
        pytest.param("--------g", "mmmmmmmmo", id="a late starter is presumed healthy"),
    ],
)
def test_health_follows_the_readings(events, expected):
    assert states(events) == expected


@given(st.text("gb-", max_size=30))
def test_only_a_good_reading_is_ok_and_three_always_are(events):
    seen = states(events + "ggg")
    assert seen[-1] == "o"
    assert all(event == "g" for event, state in zip(events, seen, strict=False) if state == "o")
