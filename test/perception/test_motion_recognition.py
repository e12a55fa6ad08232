import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from mm_perception.motion import TRACKERS, Demonstration, Library, prototypes, rotations
from mm_perception.motion.context import Context, Weights
from mm_perception.motion.demonstration import interpolate
from mm_perception.motion.primitives import MAX_KERNELS, SIZE, UNLIKE, Primitives, segments
from mm_perception.motion.warping import warp
from mm_sim.household import perform

ACTIONS = ["wave", "bow", "hug", "sweep", "drink"]
TIMES = np.linspace(0, 3, 120)
ARC = np.sin(np.pi * TIMES / 3)[:, None] ** 2
STANDING = {"head": (0, 0, 1.7), "left_hand": (0.05, 0.2, 0.9), "right_hand": (0.05, -0.2, 0.9)}
SITTING = {"head": (0, 0, 1.2), "left_hand": (0.25, 0.15, 0.65), "right_hand": (0.25, -0.15, 0.65)}


def taught(demonstrations, method="default"):
    library = Library(method)
    for name, demonstration in demonstrations.items():
        library.teach(name, demonstration)
    return library


def posed(seed, pose=STANDING, orientations=None, objects=None, location=None, **reaches):
    """A posture with jitter, in which some trackers go so far and come back."""
    rng = np.random.default_rng(seed)
    positions = {
        tracker: at + ARC * reaches.get(tracker, 0) + rng.normal(0, 0.002, (len(TIMES), 3))
        for tracker, at in pose.items()
    }
    return Demonstration(TIMES, positions, orientations, objects, location)


def only(shown, trackers):
    return Demonstration(shown.times, {tracker: shown.positions[tracker] for tracker in trackers})


@pytest.fixture(scope="module")
def library():
    return taught({action: perform(action) for action in ACTIONS})


@pytest.mark.parametrize("action", ACTIONS)
def test_one_demonstration_names_another_persons_motion(library, action):
    result = library.recognize(perform(action, performer=2))
    assert result.name == result.ranking[0] == action
    assert sorted(result.ranking) == sorted(ACTIONS)


@settings(max_examples=20)
@given(
    action=st.sampled_from(ACTIONS),
    heading=st.floats(-4, 4),
    place=st.tuples(*[st.floats(-500, 500)] * 3),
    size=st.floats(0.7, 1.25),
    slowness=st.floats(0.4, 3),
    rate=st.integers(15, 240),
)
def test_place_heading_size_speed_and_rate_do_not_matter(
    library, action, heading, place, size, slowness, rate
):
    shown = perform(action, take=1)
    at = np.linspace(0, shown.duration, int(rate * shown.duration))
    positions = {
        tracker: size * rotations.about_z(interpolate(at, shown.times, xyz), heading) + place
        for tracker, xyz in shown.positions.items()
    }
    assert library.recognize(Demonstration(1.7e9 + at * slowness, positions)).name == action


def test_waiting_before_and_after_and_a_wild_frame_do_not_matter(library):
    shown = perform("wave", take=1)
    frames = np.arange(-900, 900).clip(0, len(shown.times) - 1)
    positions = {tracker: xyz[frames] for tracker, xyz in shown.positions.items()}
    positions["left_hand"][[50, 1000]] += 2
    positions["right_hand"][1010:1015] = 0
    positions["head"][1020:1030] = np.nan
    assert library.recognize(Demonstration(np.arange(1800) / 60, positions)).name == "wave"


@pytest.mark.parametrize("trackers", [TRACKERS, TRACKERS[1:], TRACKERS[::2], TRACKERS[2:]])
def test_trackers_orientations_and_context_may_be_missing_on_either_side(library, trackers):
    partial = taught({action: only(perform(action), trackers) for action in ACTIONS})
    for action in "wave", "sweep", "drink":
        assert library.recognize(only(perform(action, take=1), trackers)).name == action
        assert partial.recognize(perform(action, take=1)).name == action


def test_idle_trackers_do_not_stand_in_for_the_one_that_moved():
    library = taught({"wave": perform("wave"), "rest": only(posed(0), ["head"])})
    assert library.recognize(only(perform("wave", take=1), TRACKERS[:2])).name != "wave"
    assert library.recognize(perform("wave", performer=2)).name == "wave"
    result = taught({"nod": only(perform("bow"), ["head"])}).recognize(only(posed(0), TRACKERS[1:]))
    assert (result.name, result.ranking) == (None, ["nod"])


@pytest.mark.parametrize("seed", range(1, 4))
def test_sitting_is_not_standing(seed):
    library = taught({"stand": posed(0)})
    assert library.recognize(posed(seed, SITTING)).name is None
    library.teach("sit", posed(0, SITTING))
    for name, pose in ("stand", STANDING), ("sit", SITTING):
        for floor in 0, -0.5, 0.5:
            raised = {tracker: np.add(at, (0, 0, floor)) for tracker, at in pose.items()}
            assert library.recognize(posed(seed, raised)).name == name


@pytest.mark.parametrize("trackers", [TRACKERS, TRACKERS[1:], TRACKERS[2:]])
def test_keeping_still_and_a_motion_are_never_taken_for_each_other(trackers):
    still = only(posed(0), trackers)
    jump = only(posed(1, **dict.fromkeys(TRACKERS, (0, 0, 0.3))), trackers)
    assert taught({"still": still}).recognize(jump).name is None
    assert taught({"jump": jump}).recognize(still).name is None


def test_height_tells_postures_apart_when_nothing_else_does():
    heads = {"stand": {"head": STANDING["head"]}, "sit": {"head": SITTING["head"]}}
    library = taught({name: posed(0, pose) for name, pose in heads.items()})
    assert [library.recognize(posed(1, pose)).name for pose in heads.values()] == list(heads)


def test_either_hand_will_do_until_both_sides_are_taught():
    left, right = np.array([0.3, 0.3, 0.9]), np.array([0.36, -0.24, 0.84])
    library = taught({"right": posed(0, right_hand=right), "bow": perform("bow")})
    assert library.recognize(posed(1, left_hand=left)).name == "right"
    library.teach("left", posed(0, left_hand=left))
    # Each is closer to the mirror image of the other side's demonstration than to its own.
    assert library.recognize(posed(1, right_hand=left * (1, -1, 1))).name == "right"
    assert library.recognize(posed(1, left_hand=right * (1, -1, 1))).name == "left"


def test_orientations_tell_a_nod_from_a_shake_however_the_tracker_is_mounted():
    def turning(seed, axis, mounted):
        turns = Rotation.from_euler(axis, 0.4 * np.sin(4 * TIMES)[:, None]) * mounted
        return posed(seed, orientations={"head": turns.as_quat() * np.sign(np.cos(TIMES))[:, None]})

    axes = {"nod": "y", "shake": "z"}
    library = taught({name: turning(0, axis, Rotation.identity()) for name, axis in axes.items()})
    askew = Rotation.from_euler("xz", (1.5, 2))
    assert [library.recognize(turning(1, axis, askew)).name for axis in axes.values()] == list(axes)


@pytest.mark.parametrize("method", ["default", "omcl"])
def test_a_motion_that_was_not_taught_is_new(method):
    library = Library(method)
    assert (library.recognize(perform("wave")).name, library.names) == (None, [])
    for action in "wave", "bow", "hug":
        assert library.recognize(perform(action)).name is None
        library.teach(action, perform(action))
        assert library.recognize(perform(action)).name == action


@pytest.mark.parametrize("method", ["default", "omcl"])
@pytest.mark.parametrize("key", ["objects", "location"])
def test_context_tells_equal_motions_apart(method, key):
    def shown(seed, name):
        context = {"objects": {"right_hand": name}, "location": name}
        return posed(seed, right_hand=(0.3, 0, 0.8), **{key: context[key]})

    library = taught({name: shown(0, name) for name in ("a", "b")}, method)
    assert [library.recognize(shown(1, name)).ranking[0] for name in "BA"] == ["b", "a"]


@pytest.mark.parametrize("method", ["default", "omcl"])
def test_a_concept_shown_with_many_objects_cares_less_about_them(method):
    def shown(held):
        return posed(0, objects={"right_hand": held}, right_hand=(0.3, 0, 0.8))

    library = taught({"throw": shown("ball")}, method)
    before = library.recognize(shown("pear")).costs["throw"]
    library.teach("throw", shown("mug"))
    assert library.recognize(shown("pear")).costs["throw"] == pytest.approx(0.9 * before, abs=0.01)


def test_weights_follow_the_majority_and_ignore_what_was_not_said():
    weights = Weights()
    for held, room in ("mug", "a"), ("mug", "b"), ("mug", None), (None, "c"):
        weights.adapt(Context.of(posed(0, objects=held and {"left_hand": held}, location=room)))
    assert weights.factors == pytest.approx([1.1**2, 0.9**2])


def test_costs_do_not_depend_on_how_prototypes_are_grouped(library, monkeypatch):
    whole = library.recognize(perform("pet")).costs
    monkeypatch.setattr(prototypes, "BLOCK", 2)
    grouped = Library()
    for action in ACTIONS:
        grouped.teach(action, perform(action))
        costs = grouped.recognize(perform("pet")).costs
    assert costs == pytest.approx(whole, abs=1e-4)


def test_primitives_grow_only_for_unlike_segments_and_stay_small():
    rng, primitives = np.random.default_rng(0), Primitives(bandwidth=0.05, reach=2)
    kinds = rng.normal(0, 0.3, (3, SIZE))
    for kind in list(kinds) * 3 * MAX_KERNELS:
        primitives.update(kind + rng.normal(0, 0.005, SIZE))
    kinds[:, SIZE // 2 :] = np.nan  # no orientations
    assert [primitives.label(kind) for kind in kinds] == [0, 1, 2]
    assert (primitives.count, primitives.label(np.ones(SIZE))) == (3, UNLIKE)


def test_a_track_is_cut_where_it_turns_back():
    track = np.cos(np.pi * np.arange(61) / 12)[:, None] * (0.2, 0, 0)
    assert segments(track, None)[:, SIZE // 2 - 3] == pytest.approx([-0.4, 0.4, -0.4, 0.4, -0.4])


@settings(max_examples=30)
@given(st.integers(1, 7), st.integers(1, 7))
def test_warping_agrees_with_the_textbook_recurrence(n, m):
    costs = np.random.default_rng([n, m]).random((n, m, 2))
    table = np.full((n + 1, m + 1, 2), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(n, m):
        table[i + 1, j + 1] = costs[i, j] + np.min(
            [table[i, j], table[i + 1, j], table[i, j + 1]], 0
        )
    assert warp(costs) == pytest.approx(table[-1, 1:])
