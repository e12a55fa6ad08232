import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stacks import NAMESPACES, PATIENCE
from std_msgs.msg import Header

from mm_control.guard import ARMED, DISARMED, HOLDING, Guard
from mm_control.nodes.client import Client
from mm_control.nodes.outputs import Outputs

MOVE, STOP = np.array([0.5, -0.5, 0.2, 0.8]), [0, 0, 0, 0.8]


@pytest.fixture
def guard(rig):
    guard = Guard(rig)
    guard.submit(MOVE, trusted=True, made=1.0, now=1.0)
    assert (guard.state, list(guard.sent)) == (ARMED, list(MOVE))
    return guard


@pytest.mark.parametrize(
    ("action", "change", "reason"),
    [
        (-MOVE, {"trusted": False}, "not a trusted set"),
        (np.array([0, np.nan, 0, -1]), {}, "finite"),
        (np.array([np.inf, 0, 0, -1]), {}, "finite"),
        (np.zeros(3), {}, "4 finite numbers"),
        (-MOVE, {"made": 0.8}, "stale"),
        (-MOVE, {"made": 99.0}, "stale"),
        (-MOVE, {"made": np.nan}, "stale"),
    ],
)
def test_a_bad_action_stops_the_arm_and_keeps_the_grip(guard, action, change, reason):
    guard.submit(action, **{"trusted": True, "made": 1.0, "now": 1.02} | change)
    assert (guard.state, list(guard.sent)) == (HOLDING, STOP)
    assert reason in guard.reason


def test_silence_brings_the_stop_within_a_quarter_of_a_second(guard):
    guard.watch(1.1)
    assert guard.state == ARMED
    assert guard.deadline < 1.25
    guard.watch(guard.deadline)
    assert (guard.state, list(guard.sent)) == (HOLDING, STOP)


def test_an_action_that_grows_stale_before_it_goes_out_leaves_no_trace(guard):
    guard.submit(-MOVE, trusted=True, made=1.01, now=1.02)
    assert guard.fresh_until == pytest.approx(1.16)
    guard.withdraw()
    assert (guard.state, list(guard.sent), guard.fresh_until) == (HOLDING, STOP, np.inf)
    assert "stale" in guard.reason


def test_a_command_that_is_overdue_by_the_time_it_is_built_is_not_published(rig):
    with Client(next(NAMESPACES)) as client:
        outputs, heard = Outputs(client.node, rig), client.listen("command", "mm_msgs/msg/Command")
        assert client.wait(PATIENCE, lambda: not outputs.unheard())
        assert not outputs.send(-MOVE, Header(), stop=False, until=0)
        client.wait(0.1)
        assert outputs.send(MOVE, Header(), stop=False)
        assert client.wait(PATIENCE, lambda: heard)
        assert [list(command.values) for _, command in heard] == [list(MOVE)]


def test_after_a_stop_only_an_action_made_since_arming_passes(guard):
    guard.disarm("asked")
    guard.submit(MOVE, trusted=True, made=1.01, now=1.01)
    assert (guard.state, list(guard.sent)) == (DISARMED, STOP)
    guard.arm(1.05)
    guard.submit(MOVE, trusted=True, made=1.04, now=1.06)
    assert guard.state == HOLDING
    guard.submit(MOVE, trusted=True, made=1.06, now=1.07)
    assert guard.state == ARMED


ACTIONS = st.tuples(st.lists(st.floats(), min_size=3, max_size=5), st.booleans(), st.floats(0, 0.3))


@given(st.lists(st.tuples(st.floats(0, 0.2), st.sampled_from(["arm", "disarm", "wait"]) | ACTIONS)))
def test_whatever_happens_a_command_is_within_limits_and_moves_only_on_a_good_action(rig, events):
    guard, now, armed, good_at = Guard(rig), 1.0, True, -np.inf
    for delay, event in events:
        now, grip = now + delay, guard.sent[3]
        if event == "arm":
            guard.arm(now)
            armed = True
        elif event == "disarm":
            guard.disarm("asked")
            armed = False
        elif event != "wait":
            values, trusted, age = event
            guard.submit(np.array(values), trusted=trusted, made=now - age, now=now)
            good = trusted and age <= 0.151 and len(values) == 4 and np.isfinite(values).all()
            good_at = now if good else -np.inf
        guard.watch(now)
        assert (np.abs(guard.sent) <= 1).all()
        if not armed or now - good_at > 0.151:
            assert list(guard.sent) == [0, 0, 0, grip]
