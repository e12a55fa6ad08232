import numpy as np
import pytest

from mm_sim.simulation import Simulation, Tally

MOVE = np.array([1.0, 0, 0, 0.5])


def started(world, *, lockstep):
    simulation = Simulation(world, 7, Tally(), lockstep=lockstep)
    simulation.sent(100)
    simulation.advance(5.0)
    assert simulation.step == 0  # nothing has answered yet
    simulation.command(MOVE, 100, 6.0)
    simulation.command(MOVE, 100, 7.0)
    simulation.advance(7.0)
    simulation.sent(101)
    assert (simulation.step, list(simulation.applied)) == (1, list(MOVE))
    return simulation


def test_in_real_time_the_world_goes_on_and_stops_its_robot_when_commands_stop(world):
    simulation = started(world, lockstep=False)
    simulation.advance(7.2)
    assert (simulation.step, list(simulation.applied)) == (2, [0, 0, 0, 0.5])
    assert simulation.due > 7.2


def test_in_lockstep_only_an_answer_to_the_last_readings_steps_the_world(world):
    simulation = started(world, lockstep=True)
    for stamp in 0, 100:
        simulation.command(MOVE, stamp, 8.0)
        simulation.advance(9.0)
    assert simulation.step == 1
    simulation.command(MOVE, 101, 10.0)
    assert simulation.due == 10.0
    simulation.advance(20.0)
    assert simulation.step == 2


@pytest.mark.parametrize(("values", "stamp"), [(MOVE, 101), (MOVE * np.nan, 102), (MOVE[:2], 102)])
def test_a_malformed_command_or_one_for_the_last_episode_is_ignored(world, values, stamp):
    simulation = started(world, lockstep=False)
    simulation.begin_episode()
    simulation.sent(102)
    simulation.command(values, stamp, 7.1)
    simulation.advance(7.1)
    assert not simulation.applied.any()
