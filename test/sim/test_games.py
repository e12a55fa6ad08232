"""Pendulum, Hyperhot and Gymnasium's worlds."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mm_sim
from mm_perception import documents
from mm_perception.errors import InputError
from mm_perception.limits import Limits
from mm_perception.rig import Rig
from mm_sim import hyperhot
from mm_sim.pendulum import Pendulums

RIGS = ["pendulum", "hyperhot", "walker"]
ONE = np.zeros(1, int)


def changed(name, key, value):
    document = Rig.load(name).model_dump(mode="json", exclude_none=True)
    *parents, last = key.split(".")
    place = document
    for parent in parents:
        place = place[parent]
    place[last] = value
    return documents.validate(Rig, document, "rig")


def played(name, count, act):
    """Each episode's success, return and length."""
    batch, rows = mm_sim.make_batch(name, count), np.arange(count)
    for row in rows:
        batch.begin(row, row)
    totals = np.zeros((3, count))
    while rows.size:
        outcome = batch.step(rows, act(len(rows)))
        totals[:, rows] += outcome.success, outcome.rewards, np.ones(len(rows))
        rows = rows[~(outcome.ended | outcome.truncated)]
    return totals


def at_random(name):
    limits, rng = Limits(Rig.load(name)), np.random.default_rng(0)
    return lambda count: limits.random(rng, count)


@pytest.mark.filterwarnings("ignore:.*not having a spec")
@pytest.mark.parametrize("name", RIGS)
def test_it_passes_gymnasiums_checker(name):
    check_env(mm_sim.make(name))


@pytest.mark.parametrize("name", RIGS)
def test_a_batch_plays_each_seed_as_one_world_does(name):
    world, batch, act = mm_sim.make(name), mm_sim.make_batch(name, 3), at_random(name)
    rows = np.arange(3)
    for row in rows:
        batch.begin(row, 10 + row)
    readings, ended = world.reset(seed=12)[0], False
    for _ in range(40):
        for key, sensor in world.rig.sensors.items():
            many = batch.read(rows, key)
            np.testing.assert_array_equal(many[2], readings[key])
            wanted = sensor.preprocess(readings[key])
            np.testing.assert_allclose(sensor.preprocess_many(many)[2], wanted, atol=1e-3)
        actions = act(3).astype(np.float32)
        readings, reward, ended, _, _ = world.step(actions[2])
        assert batch.step(rows, actions).rewards[2] == reward
        if ended:
            break


def test_random_torques_score_what_they_do_in_the_authors_pendulum():
    _, returns, lengths = played("pendulum", 1000, at_random("pendulum"))
    assert set(lengths) == {300}
    assert (returns / 300).mean() == pytest.approx(-6.14, abs=0.15)


def test_the_pendulum_moves_is_seen_and_is_heard_by_its_formulas():
    its = Pendulums(1)
    its.angles[0], its.speeds[0] = np.pi / 2, 2.0  # its tip is on the left, and falling
    rows, columns = np.nonzero(its.read(ONE, "image")[0, ..., 0])
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (28, 31, 5, 31)
    squared = 1.2**2 + 2.2**2
    wanted = 440 * 20 / (20 - 2 * 2.2 / squared**0.5), 1 / squared
    np.testing.assert_allclose(its.read(ONE, "sound")[0, :2], wanted, rtol=1e-6)
    assert its.step(ONE, np.ones((1, 1))).rewards[0] == pytest.approx(-(np.pi**2 / 4 + 0.401))
    assert (its.speeds[0], its.angles[0]) == pytest.approx((2.9, np.pi / 2 + 0.145))


def test_fixed_play_scores_what_it_does_in_the_authors_hyperhot():
    wins, _, lengths = played("hyperhot", 3000, at_random("hyperhot"))
    assert 0.01 < wins.mean() < 0.03
    assert 54 < lengths.mean() < 61
    wins, returns, lengths = played("hyperhot", 3000, lambda count: np.full((count, 1), 4))
    assert 0.14 < wins.mean() < 0.19
    assert 107 < lengths.mean() < 119
    np.testing.assert_array_equal(returns, np.where(wins, 10, -1))


def test_hyperhots_sound_is_the_sum_of_fading_square_waves_and_stays_within_full_scale():
    games, loudest = hyperhot.Hyperhots(1), 0
    games.begin(0, 3)
    for _ in range(30):
        games.step(ONE, np.array([[3]]))
        game, heard = games.games[0], games.read(ONE, "sound")[0, :, 3]
        distances = np.hypot(game["x"] - game["ship"] - 12, game["y"] - 184)
        phases = ((4 * game["age"] + 3) * 1047 + np.arange(1047)[:, None]) % hyperhot.PERIODS
        waves = np.where(phases < hyperhot.PERIODS / 2, 1, -1)
        wanted = waves @ (np.exp(-0.025 * distances) * (game["state"] > 0))
        span = wanted.min(), wanted.max()
        np.testing.assert_allclose(heard, np.interp(wanted, span, np.clip(span, -1, 1)), atol=1e-4)
        loudest = max(loudest, span[1])
    assert loudest > 0.5


def test_views_cut_the_observation_and_any_discrete_environment_acts():
    rig = Rig(
        rate=50,
        world={"name": "gymnasium", "task": "CartPole-v1", "views": {"a": [2, 0], "b": [3]}},
        sensors={"a": {"kind": "vector"}, "b": {"kind": "vector"}},
        actions={"push": {"kind": "discrete", "choices": ["left", "right"]}},
    )
    world = mm_sim.make(rig)
    world.reset(seed=0)
    readings = world.step(1)[0]
    state = np.float32(world._env.unwrapped.state)
    np.testing.assert_array_equal(np.r_[readings["a"], readings["b"]], state[[2, 0, 3]])
    with pytest.raises(InputError, match="whole number below 2"):
        world.step(0.5)


@pytest.mark.parametrize(
    ("name", "key", "value", "message"),
    [
        ("walker", "world.views.lidar", [*range(15, 25)], r"index 24.*0 to 23"),
        ("walker", "world.views.contact", [-1, 8], "index -1"),
        ("walker", "world.views", {}, "says nothing of 'angles'"),
        ("walker", "world.views.lidar", "render", "does not fit a vector"),
        ("walker", "world.task", "Walker-v99", "cannot make Walker-v99"),
        ("walker", "world.task", "antigravity:Walker-v0", "MM_GYMNASIUM_IMPORTS"),
        ("walker", "world.task", "CartPole-v1", "one of 2 actions"),
        ("walker", "world.options", {"hard": True}, "hard"),
        ("walker", "actions.legs.high", [2, 1, 1, 1], "takes 4 values"),
        ("pendulum", "world.task", "reach", "takes no `task`"),
        ("pendulum", "actions.torque.high", [3], "-2 to 2"),
        ("pendulum", "sensors.image.size", [40, 40], r"size: \[60, 60\]"),
        ("pendulum", "sensors.image.pool", [7, 7], "whole blocks"),
        ("pendulum", "world", None, "only a `world`"),
        ("hyperhot", "actions.ship", {"kind": "discrete", "choices": ["a", "b"]}, "shoot_left"),
        ("hyperhot", "actions.ship.stop", "halt", "No choice 'halt'"),
        ("hyperhot", "actions.ship.max_rate", [1], "no `max_rate`"),
        ("hyperhot", "sensors.sound.tones", [440, 441], "cannot be told apart"),
        ("hyperhot", "sensors.sound.tones", [30000], "below half"),
    ],
)
def test_a_rig_that_does_not_fit_its_world_is_refused(name, key, value, message):
    with pytest.raises(InputError, match=message):
        mm_sim.make(changed(name, key, value))
