import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mm_perception.align import LOCKSTEP_IDLE, LOCKSTEP_PATIENCE, Lockstep, Realtime

PERIOD = 0.025


def stream(name, start, end, period=PERIOD):
    return [(at, name) for at in np.arange(start, end, period)]


def play(rig, arrivals, end):
    """The (time, sensors lost) of each tick, on a clock that jumps from event to event."""
    schedule, ticks, now = Realtime(rig, 0.0), [], 0.0
    for at, name in [*sorted(arrivals), (end, None)]:
        while schedule.due() <= at:
            now = max(now, schedule.due())
            ticks.append((now, schedule.tick(now)))
        now = at
        if name:
            schedule.arrive(name, 0, now)
    return ticks


def together(rig, end, **ends):
    return [
        arrival
        for index, name in enumerate(rig.sensors)
        for arrival in stream(name, 0.01 + index * 1e-4, ends.get(name, end))
    ]


def test_a_complete_set_ticks_at_once(rig):
    times = [at for at, _ in play(rig, together(rig, 2), 2) if at > 0.5]
    np.testing.assert_allclose(times, np.arange(0.5103, 2, PERIOD), atol=1e-9)


@given(st.floats(0, 0.2), st.floats(0, 0.2))
def test_at_any_phase_and_after_any_pause_ticks_soon_follow_the_readings(rig, start, pause):
    rounds = np.r_[np.arange(start, 1, PERIOD), np.arange(1 + pause, 5, PERIOD)]
    arrivals = [(at + i * 1e-4, name) for at in rounds for i, name in enumerate(rig.sensors)]
    times = np.array([at for at, _ in play(rig, arrivals, 5) if at > 4])
    assert np.abs(times[:, None] - rounds - 3e-4).min(1).max() < 1e-6


def test_a_set_that_comes_late_is_not_split_between_two_ticks(rig):
    rounds = np.r_[np.arange(0.01, 1, PERIOD), np.arange(1.03, 2, PERIOD)]
    arrivals = [(at + i * 1e-3, name) for at in rounds for i, name in enumerate(rig.sensors)]
    assert not [at for at, _ in play(rig, arrivals, 2) if 1.03 <= at < 1.0329]


def test_a_silent_camera_leaves_within_a_tenth_of_a_second_and_costs_no_tick(rig):
    ticks = play(rig, together(rig, 2, left=1.0), 2)
    assert next(at for at, lost in ticks if lost == ["left"]) - 0.985 < 0.1
    times = [at for at, _ in ticks if at > 0.5]
    assert len(times) == 60
    assert max(np.diff(times)) <= 1.5 * PERIOD + 1e-9
    assert times[-1] == pytest.approx(1.9853)  # it waits for the dead one no more


def test_with_no_sensor_it_ticks_at_the_rate_and_nothing_serves(rig):
    ticks = play(rig, [], 1.01)
    assert len(ticks) == 40
    assert all(lost == list(rig.sensors) for _, lost in ticks)


def test_a_slow_sensor_serves_between_its_readings(rig):
    slow = rig.sensors["left"].model_copy(update={"rate": 5})
    rig = rig.model_copy(update={"sensors": rig.sensors | {"left": slow}})
    ticks = play(rig, together(rig, 2, left=0) + stream("left", 0, 2, 0.2), 2)
    assert not any(lost for at, lost in ticks if at > 0.1)


def test_readings_that_queued_during_a_suspension_are_dropped(rig):
    schedule = Realtime(rig, 0.0)
    assert schedule.arrive("left", 0, 0.01)
    assert not schedule.arrive("left", 0, 3.0)
    assert "left" in schedule.tick(3.0)
    assert schedule.arrive("left", 0, 3.03)
    assert schedule.due() > 3.0  # and the missed ticks are not made up for


@given(
    st.lists(
        st.tuples(st.floats(0, 0.1), st.floats(0.002, 0.2), st.floats(0, 3)), min_size=4, max_size=4
    )
)
def test_whatever_arrives_ticks_keep_coming_and_use_nothing_stale(rig, streams):
    arrivals = [
        arrival
        for name, (start, period, end) in zip(rig.sensors, streams, strict=True)
        for arrival in stream(name, start, end, period)
    ]
    ticks = play(rig, arrivals, 3)
    assert max(np.diff([at for at, _ in ticks])) <= 1.5 * PERIOD + 1e-9
    assert 0.97 * 120 <= len(ticks) <= 1.03 * 120
    for now, lost in ticks[::7]:
        for name in set(rig.sensors) - set(lost):
            assert any(who == name and 0 <= now - at <= rig.max_age(name) for at, who in arrivals)


def test_lockstep_ticks_once_a_step_and_waits_once_for_a_silent_sensor(rig):
    schedule = Lockstep(rig, 0.0)

    def step(stamp, now, names):
        schedule.announce(stamp, now)
        for name in names:
            assert schedule.due() > now
            schedule.arrive(name, stamp, now)
        waited = schedule.due() - now
        return round(waited, 6), schedule.tick(schedule.due())

    assert step(1, 0.0, rig.sensors) == (0, [])
    assert step(2, 1.0, ["right", "wrist", "hand"]) == (LOCKSTEP_PATIENCE, ["left"])
    assert step(3, 2.0, ["right", "wrist", "hand"]) == (0, ["left"])
    assert math.isclose(schedule.due(), 2.0 + LOCKSTEP_IDLE)
    assert schedule.tick(schedule.due()) == list(rig.sensors)


@pytest.mark.parametrize("every", [PERIOD, LOCKSTEP_PATIENCE / 2])
def test_a_world_that_sends_sooner_than_the_patience_is_not_kept_waiting_by_a_silent_sensor(
    rig, every
):
    schedule, lost = Lockstep(rig, 0.0), {}
    for step in range(1, 5):
        now = step * every
        schedule.announce(step, now)
        for name in "right", "wrist", "hand":
            schedule.arrive(name, step, now)
        if schedule.due() <= now:
            lost[step] = schedule.tick(now)
    assert lost == {2: ["left"], 3: ["left"], 4: ["left"]}


@pytest.mark.parametrize("offset", [0, -40, 1e9])
def test_a_backlog_that_is_handed_over_slowly_after_a_stall_is_still_dropped(rig, offset):
    schedule = Realtime(rig, 100)

    def arrives(made, now):
        while schedule.due() < now < schedule.due() + 0.05:
            schedule.tick(schedule.due())
        return schedule.arrive("left", round((made + offset) * 1e9), now)

    assert arrives(100, 100.01)
    assert not any(arrives(100.1 + n / 40, 102 + n / 100) for n in range(20))
    assert arrives(102.19, 102.2)
