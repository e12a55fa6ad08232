import gc
import os
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mm_sim
from mm_perception.errors import InputError
from mm_perception.rig import World
from mm_sim.metaworld import TASKS


def for_task(rig, task):
    return rig.model_copy(update={"world": World(name="metaworld", task=task)})


def episode(world, seed, steps):
    seen = [world.reset(seed=seed)[0]]
    seen += [world.step(world.expert())[0] for _ in range(steps)]
    return np.concatenate([reading.ravel() for tick in seen for reading in tick.values()])


def test_it_passes_gymnasiums_checker(world):
    check_env(world, skip_render_check=True, skip_close_check=True)
    assert world.reset(seed=0)[0] in world.observation_space


@pytest.mark.parametrize("task", TASKS)
def test_a_seed_fixes_the_episode_of_any_task_whatever_came_before(rig, task):
    with mm_sim.make(for_task(rig, task)) as world:
        first, other, again = (episode(world, seed, 3) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_only_the_cameras_tell_where_the_object_and_the_goal_are(world):
    (one, info), (other, _) = world.reset(seed=1), world.reset(seed=2)
    assert list(one) == ["left", "right", "wrist", "hand"]
    assert info == {"success": False}
    np.testing.assert_allclose(one.pop("hand"), other["hand"], atol=1e-4)
    assert not any(np.array_equal(picture, other[name]) for name, picture in one.items())


def test_the_goal_is_in_view_and_in_place_from_the_first_picture(world):
    def goal(picture):
        red, _, blue = picture.astype(int).transpose(2, 0, 1)
        return np.argwhere(blue > red + 80).mean(0)

    world.reset(seed=5)
    first, later = world.reset(seed=0)[0], world.step(np.zeros(4))[0]
    for camera in "left", "right", "wrist":
        assert goal(first[camera]) == pytest.approx(goal(later[camera]), abs=1)


def test_an_episode_ends_at_success_or_after_200_simulator_steps(world):
    world.plugged = ()
    world.reset(seed=0)
    assert [world.step(np.zeros(4))[3] for _ in range(100)] == [False] * 99 + [True]
    world.reset(seed=0)
    ended = truncated = False
    while not (ended or truncated):
        _, _, ended, truncated, info = world.step(world.expert())
    assert (ended, truncated, info) == (True, False, {"success": True})


def test_dropping_one_world_leaves_anothers_pictures_whole(world, rig):
    other = mm_sim.make(rig)
    before = episode(world, 0, 0)
    del other
    gc.collect()
    np.testing.assert_array_equal(episode(world, 0, 0), before)


def test_an_unknown_task_or_a_bad_action_is_named(world, rig):
    with pytest.raises(InputError, match=r"No Metaworld task 'juggle'.*pick-place"):
        mm_sim.make(for_task(rig, "juggle"))
    with pytest.raises(InputError, match="4 finite numbers"):
        world.step([0, np.nan, 0, 0])


def test_it_draws_with_no_display_though_mujoco_was_imported_first():
    code = "import mujoco, mm_sim; print(mm_sim.make('metaworld').reset()[0]['left'].any())"
    env = {
        name: value for name, value in os.environ.items() if name not in ("MUJOCO_GL", "DISPLAY")
    }
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "True\n"
