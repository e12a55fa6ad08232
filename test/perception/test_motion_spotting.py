import numpy as np
import pytest

from mm_perception.motion import Library, spotting
from mm_perception.motion.spotting import Spotter
from mm_sim import household

ACTIONS = ["wave", "bow", "sweep"]
STREAM, SPANS = household.stream(ACTIONS[:2], take=1)
MIDDLE = (SPANS[0].start + SPANS[0].end) / 2
REST = {"head": (1, 0, 1.7), "left_hand": (1, 0.2, 0.9), "right_hand": (1, -0.2, 0.9)}


@pytest.fixture(scope="module")
def library():
    library = Library()
    for action in ACTIONS:
        library.teach(action, household.perform(action))
    return library


def play(spotter, shown, spoil=lambda now, positions: positions, every=2):
    found = []
    for frame in range(0, len(shown.times), every):
        positions, orientations, objects = (
            {tracker: values[frame] for tracker, values in part.items()}
            for part in (shown.positions, shown.orientations, shown.objects)
        )
        now = shown.times[frame]
        if (positions := spoil(now, positions)) is not None:
            found.append(spotter.feed(now, positions, orientations, objects, shown.location[frame]))
    return list(filter(None, found))


def lifted(spotter, height, seconds):
    """The right hand follows `height(now)`, with jitter."""
    rng, found = np.random.default_rng(0), []
    for now in np.arange(0, seconds, 1 / 30):
        hand = REST["right_hand"] + rng.normal(0, 0.003, 3) + (0, 0, height(now))
        found.append(spotter.feed(now, REST | {"right_hand": hand}))
    return list(filter(None, found))


@pytest.mark.parametrize("every", [1, 6])
def test_each_motion_of_a_stream_is_found_once_and_a_new_one_has_no_name(library, every):
    shown, spans = household.stream([*ACTIONS, "hug"], take=1)
    found = play(Spotter(library), shown, every=every)
    assert [spotted.result.name for spotted in found] == [*ACTIONS, None]
    for spotted, span in zip(found, spans, strict=True):
        assert spotted.demonstration.times[[0, -1]] == pytest.approx(span[1:], abs=0.5)
    assert "body" in found[-1].demonstration.objects["left_hand"]


def test_jitter_swaying_and_fidgeting_are_no_motions(library):
    def height(now):
        return 0.03 * np.sin(now) + 0.08 * (4 < now < 4.5)

    assert lifted(Spotter(library), height, 10) == []


def test_a_held_posture_does_not_cut_a_motion_in_two(library):
    found = lifted(Spotter(library), lambda t: np.interp(t, [1, 2, 3.5, 4.5], [0, 0.8, 0.8, 0]), 6)
    assert [round(spotted.demonstration.duration) for spotted in found] == [4]


def test_a_motion_that_never_ends_is_reported_in_parts(library):
    (spotted,) = lifted(Spotter(library), lambda t: 0.3 * np.sin(6 * t), spotting.LONGEST + 2)
    assert spotted.demonstration.duration < spotting.LONGEST + 1


@pytest.mark.parametrize("seconds", [0.04, 1.0])
@pytest.mark.parametrize(
    "fault",
    [
        lambda positions: {"head": positions["head"]},
        lambda positions: {},
        lambda positions: positions | {"right_hand": (0, 0, 0)},
        lambda positions: positions | {"right_hand": (np.nan, 0, 1)},
        lambda positions: positions | {"right_hand": positions["right_hand"] + (1, 0, 0)},
    ],
)
def test_f25_a_lost_or_teleporting_tracker_aborts_the_motion_and_spares_the_next(
    library, fault, seconds
):
    spotter = Spotter(library)
    found = play(spotter, STREAM, lambda t, p: fault(p) if 0 <= t - MIDDLE < seconds else p)
    assert ([spotted.result.name for spotted in found], spotter.aborted) == (["bow"], 1)


def test_f25_a_gap_in_the_stream_aborts_the_motion(library):
    found = play(Spotter(library), STREAM, lambda t, p: None if 0 <= t - MIDDLE < 0.6 else p)
    assert [spotted.result.name for spotted in found] == ["bow"]


def test_f25_a_tracker_that_stays_at_the_origin_is_done_without(library):
    found = play(Spotter(library), STREAM, lambda _, p: p | {"left_hand": (0, 0, 0)})
    assert [spotted.result.name for spotted in found] == ["wave", "bow"]
