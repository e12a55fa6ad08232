import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test

import mm_sim
from mm_perception import communication
from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_sim.particles import TASKS
from mm_sim.simulation import Simulation, Tally

ROWS = np.zeros(1, int)


@pytest.mark.parametrize("task", TASKS)
def test_it_passes_pettingzoos_checks_and_a_batch_plays_the_same(task):
    parallel_api_test(env := mm_sim.make(task), 30)
    parallel_seed_test(lambda: mm_sim.make(task), 30)
    batch, rng, rows = mm_sim.make_batch(task, 3), np.random.default_rng(0), np.arange(3)
    for row in rows:
        batch.begin(row, 4 + row)
    env.reset(seed=5)
    for step in range(25):
        actions = rng.integers(3, size=(3, env.num_agents))
        seen, rewards, _, cut, _ = env.step(dict(zip(env.agents, actions[1], strict=True)))
        assert sum(rewards.values()) == pytest.approx(batch.step(rows, actions).rewards[1])
        assert all((batch.read(rows, name)[1] == its).all() for name, its in seen.items())
        assert all(cut.values()) == (step == 24)


def placed(task, positions, landmarks):
    batch = mm_sim.make_batch(task, 1)
    batch.begin(0, 0)
    batch.positions[0], batch.landmarks[0], batch.goals[0] = positions, landmarks, 0
    return batch


@pytest.mark.parametrize(
    ("task", "positions", "landmarks", "reward"),
    [
        ("spread-xy", [(0, 0), (1, 0)], [(0, 0), (1, 0)], -100 / 25),
        ("spread-blindfold", [(0, 0), (1, 0), (0, 1)], [(0, 0), (1, 0), (0, 0.5)], -9 - 9 * 0.5),
        ("hear-see", [(0, 0), (2, 0)], [(0, 0)], -4 * 2),
        ("speaker-listener", [(0, 0), (0, 2)], [(0, 0), (0, 2), (1, 1)], -4 * 4),
    ],
)
def test_rewards_are_on_the_thesiss_scale(task, positions, landmarks, reward):
    outcome = placed(task, positions, landmarks).step(ROWS, np.zeros((1, len(positions))))
    assert outcome.rewards[0] == pytest.approx(reward)


def test_the_velocity_changes_before_the_position_and_robots_push_each_other():
    batch = placed("spread-xy", [(0, 0), (1, 0)], [(0, 0), (1, 0)])
    batch.step(ROWS, np.array([[2, 4]]))
    assert batch.read(ROWS, "x")[0, :4] == pytest.approx([0.05, 1, 0.5, 0])
    assert batch.read(ROWS, "y")[0, :4] == pytest.approx([0, 0.05, 0, 0.5])
    batch = placed("spread-xy", [(0, 0), (0.2, 0)], [(0, 0), (1, 0)])
    batch.step(ROWS, np.zeros((1, 2)))
    assert batch.velocities[0, :, 0] == pytest.approx([-1, 1])


@given(st.sampled_from([0.0, 0.3, 1.0, *communication.SCHEMES]), st.integers(0, 10**9))
def test_a_robot_hears_itself_and_everyone_at_first_however_long_the_episode(links, seed):
    heard = communication.heard(links, 3, seed, 40)
    assert heard.diagonal(0, 1, 2).all()
    assert heard[0].all() == (links != "cut")
    assert (heard[:7] == communication.heard(links, 3, seed, 7)).all()


def test_each_scheme_varies_where_it_should():
    def rates(links):
        heard = np.array([communication.heard(links, 2, seed, 1000) for seed in range(40)])
        return heard[:, 1:, 0, 1].mean(1), heard[:, 1:, 1, 0].mean(1)

    assert np.mean(rates(((1, 0.2), (0.9, 1))), 1) == pytest.approx([0.2, 0.9], abs=0.02)
    there, back = rates("episode")
    assert there.std() > 0.2 > 0.05 > np.abs(there - back).mean()
    assert np.abs(np.subtract(*rates("asymmetric"))).mean() > 0.2
    assert rates("changing")[0].std() < 0.05


def test_readings_hold_what_arrived():
    env = mm_sim.make(Rig.load("spread-xy").communicating("[[1, 0], [1, 1]]"))
    assert list(env.reset(seed=0)[1]["x"]["readings"]) == ["x", "y"]
    infos = env.step({"x": 0, "y": 0})[-1]
    assert [list(infos[name]["readings"]) for name in "xy"] == [["x"], ["x", "y"]]
    with pytest.raises(InputError, match="below 5"):
        env.step({"x": 0, "y": 5})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.5", "1.5 is no probability"),
        ("[[1, -0.1], [1, 1]]", "-0.1 is no probability"),
        (".nan", "nan is no probability"),
        ("[[1, 1, 1], [1, 1, 1]]", "is 2x3, but there are 2 robots"),
        ("[[1, 1], [1]]", "rows of one length"),
        ("[0.5, 0.5]", "a matrix"),
        ("often", "episode, asymmetric"),
    ],
)
def test_wrong_communication_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Rig.load("spread-xy").communicating(text)


def test_a_silent_robot_is_stopped_and_its_teammate_goes_on():
    simulation = Simulation(mm_sim.make_world(Rig.load("spread-xy")), 0, Tally(), lockstep=False)
    simulation.sent(1)
    for now, robots in (0, [0]), (1, [0]), (2, [0, 1]), (3, [1]):
        for robot in robots:
            simulation.command(np.array([2.0]), 1, now, robot=robot)
        simulation.advance(now)
        assert simulation.step == (now == 3)
    assert list(simulation.applied) == [0, 2]
