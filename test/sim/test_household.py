import numpy as np
import pytest

from mm_perception.errors import InputError
from mm_sim import household


def test_there_are_the_thesiss_22_actions_in_4_rooms():
    rooms = {room for action in household.ACTIONS.values() for room in action.rooms}
    assert (len(household.ACTIONS), rooms) == (22, set(household.ROOMS))


def test_performer_and_take_fix_a_performance_and_vary_it():
    hands = [
        household.perform("cut", *who).positions["right_hand"][:100]
        for who in ((1, 1), (1, 1), (1, 2), (2, 1))
    ]
    assert [np.array_equal(hands[0], other) for other in hands[1:]] == [True, False, False]


@pytest.mark.parametrize("performer", range(3))
def test_a_stream_is_unbroken_within_reach_and_at_rest_between_actions(performer):
    shown, spans = household.stream(list(household.ACTIONS), performer)
    head, *hands = points = np.array(list(shown.positions.values()))
    speeds = np.linalg.norm(np.diff(points, axis=1), axis=2).max(axis=0) / np.diff(shown.times)
    acting = np.any([(s.start <= shown.times) & (shown.times < s.end) for s in spans], axis=0)
    assert speeds.max() < 8
    assert speeds[~acting[1:]].max() < 0.6
    assert np.linalg.norm(hands - head, axis=2).max() < 1.2
    assert set(np.array(shown.objects["right_hand"])[~acting]) == {""}


def test_an_unknown_action_lists_the_known():
    with pytest.raises(InputError, match="Choose from: bow, comb hair"):
        household.perform("juggle")
