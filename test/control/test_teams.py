"""Training, scoring and running a team."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from mm_msgs.msg import Vector
from stacks import running

import mm_sim
from mm_control import Agent, team_play
from mm_control.learn import training
from mm_control.recipe import Recipe
from mm_perception.align import MEETING, Meeting
from mm_perception.bundle import Bundle
from mm_perception.errors import InputError
from mm_perception.rig import Rig
from mm_perception.runtime import Graph
from mm_sim.particles import TASKS


@pytest.fixture
def corridor(tmp_path, monkeypatch):
    monkeypatch.setenv("MM_PETTINGZOO_IMPORTS", "corridor")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.chdir(tmp_path)
    Path("corridor.yaml").write_text("rate: 10\nworld: {name: pettingzoo, task: corridor-v0}")


def played(bundle, seed, links):
    """Each step's choices and the return, by each robot's own Agent."""
    agents = {name: Agent(bundle.of_robot(name)) for name in bundle.rig.robots}
    env, choices, total = mm_sim.make(bundle.rig.communicating(links)), [], 0
    _, infos = env.reset(seed=seed)
    while env.agents:
        steps = {name: agent.step(infos[name]["readings"]) for name, agent in agents.items()}
        assert all(step.trusted for step in steps.values())
        choices.append([step.action.item() for step in steps.values()])
        _, rewards, _, _, infos = env.step({name: step.action for name, step in steps.items()})
        total += sum(rewards.values())
    return choices, total


@pytest.mark.usefixtures("corridor")
@pytest.mark.parametrize("learner", ["qmix", "iql"])
def test_a_users_environment_is_learnt_and_needs_its_link(learner):
    words = f"rig=corridor.yaml policy.learner={learner} policy.steps=1500 policy.worlds=64"
    words += " policy.width=32 fusion.memory=8 policy.learning_rate=0.01 evidence.episodes=50"
    words += " evidence.baselines=[own]" * (learner == "iql")
    training.train(Recipe.load("team", words.split()), Path("team"))
    evidence = Bundle.load("team").evidence
    assert evidence.scores["mean"].mean > 0.9 > 0.5 > evidence.scores["cut"].mean
    assert all(its["mean"].mean < 0.5 for its in evidence.baselines.values())


@pytest.mark.usefixtures("corridor")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hear-see rig=corridor.yaml rig.world.options.continuous=true", "guide acts in Box"),
        ("hear-see rig=corridor.yaml rig.world.options.wordy=true", "guide observes Sequence"),
        ("hear-see rig=corridor.yaml rig.world.task=os:getcwd", "MM_PETTINGZOO_IMPORTS"),
        ("hear-see rig.world.name=spread-xy", "robots are x: 8 values"),
        ("hear-see policy.learner=ppo", "qmix or iql"),
        ("hear-see policy.communication=[[1]]", "1x1"),
        ("hear-see policy.dropout=0.5", "not for a team"),
        ("hear-see fusion.method=gmc", "maro"),
        ("hear-see evidence.baselines=[concat]", "own, shared"),
        ("hyperhot policy.learner=qmix", "ppo or dqn"),
        ("hyperhot policy.communication=1", "for a team"),
    ],
)
def test_what_a_team_cannot_learn_is_refused_before_anything_is_done(words, cause):
    name, *overrides = words.split()
    with pytest.raises(InputError, match=cause):
        training.train(Recipe.load(name, overrides), Path("team"))
    assert not list(Path().glob("team*"))


@pytest.mark.parametrize("task", TASKS)
def test_the_evaluation_scores_what_the_agents_do(task):
    bundle = Bundle.load(task)
    scores = team_play.score(bundle, {"half": 0.5}, range(3, 4))
    assert scores["half"].mean == pytest.approx(played(bundle, 3, "0.5")[1], abs=1e-3)


def test_a_robot_predicts_a_silent_teammate_better_than_its_last_word_does():
    bundle, errors = Bundle.load("spread-blindfold"), []
    agents, env = list(map(Agent, bundle.each_robot())), mm_sim.make(bundle.rig.communicating("0"))
    for seed in range(8):
        first, infos = env.reset(seed=seed)
        for agent in agents:
            agent.reset()
        for _ in range(10):
            true = infos["b"]["readings"]["b"]
            steps = [
                agent.step(infos[n]["readings"]) for n, agent in zip("abc", agents, strict=True)
            ]
            infos = env.step({n: s.action for n, s in zip("abc", steps, strict=True)})[-1]
        believed = Graph(bundle.graphs["a-decoder-b"])({"latent": steps[0].latent[None]})[0][0]
        errors.append([np.abs(its - true)[2:4].mean() for its in (believed, first["b"])])
    predicted, kept = np.mean(errors, 0)
    assert predicted < 0.85 * kept


@pytest.mark.parametrize("message", [[1.0], [np.nan] * 8, [1e9] * 8, "words"])
def test_a_malformed_message_counts_as_lost_and_costs_only_itself(message):
    readings = mm_sim.make("spread-xy").reset(seed=0)[0]
    spoiled, lost = (Agent.load("spread-xy", robot="x") for _ in "ab")
    for sound in True, False, False, False, True:
        ours = spoiled.step(readings if sound else readings | {"y": message})
        assert (ours.latent == lost.step(readings if sound else {"x": readings["x"]}).latent).all()
    assert ours.used == ("x", "y")
    assert not lost.step({"y": readings["y"]}).trusted


def test_a_teams_agent_is_one_robots():
    with pytest.raises(InputError, match="robot='x'"):
        Agent.load("spread-xy")
    assert mm_sim.make(Agent.load("spread-xy", robot="y").rig).possible_agents == ["x", "y"]


def test_a_late_message_is_a_lost_one_and_the_next_is_awaited_again():
    schedule = Meeting(Rig.load("spread-xy").of_robot("x"), 0, lockstep=False)
    for step, now, theirs in (1, 0.0, 0), (2, 0.1, 1), (3, 0.2, 3):
        schedule.announce(step, now)
        schedule.arrive("x", step, now)
        assert schedule.due() == pytest.approx(now + MEETING / 10)
        schedule.arrive("y", theirs, now)
        assert schedule.tick(schedule.due()) == ["y"] * (theirs != step)


def test_eval_scores_each_level_and_their_mean(mm):
    scores = json.loads(mm("eval", "hear-see", "--episodes", 600, "--json").stdout)["scores"]
    mean = scores.pop("mean")
    assert list(scores) == ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]
    assert mean == pytest.approx(np.mean(list(scores.values())), abs=1e-3)


def test_the_live_team_plays_just_what_the_agents_do():
    with running("bundle:=spread-xy", "pace:=lockstep", "communication:=0.5") as stack:
        steps = stack.client.listen("world_step", "mm_msgs/msg/WorldStep")
        stack.until(lambda: steps)
        seed = steps[0][1].seed + 2
        stack.until(lambda: steps[-1][1].seed > seed)
    live = {step.step: list(step.applied) for _, step in steps if step.seed == seed and step.step}
    assert list(live.values()) == played(Bundle.load("spread-xy"), seed, "0.5")[0]


def test_a_team_outlasts_a_cut_link_nonsense_and_a_killed_robot_and_all_of_it_stops():
    with running("bundle:=hear-see") as stack:
        client = stack.client
        latents = client.listen("see/latent", "mm_msgs/msg/Latent")
        stack.next(latents, lambda latent: list(latent.used) == ["hear", "see"])
        client.plug("hear", plugged=False)
        status = stack.status(lambda its: its["robots"]["see"]["sensors"]["hear"] == "missing")
        assert status["sensors"] == {"hear": "missing", "see": "ok"}
        assert status["robots"]["hear"]["sensors"] == {"hear": "ok", "see": "missing"}
        nonsense = client.node.create_publisher(Vector, "hear/shared", 1)
        timer = client.node.create_timer(0.02, lambda: nonsense.publish(Vector(data=[np.inf])))
        os.kill(status["pids"]["hear/perception"], signal.SIGKILL)
        assert list(stack.next(latents, lambda latent: latent.trusted).used) == ["see"]
        stack.status(
            lambda its: its["pids"]["hear/perception"] != status["pids"]["hear/perception"]
        )
        client.node.destroy_timer(timer)
        client.plug("hear")
        stack.next(latents, lambda latent: list(latent.used) == ["hear", "see"])
        client.stop()
        stack.status(lambda its: {r["guard"] for r in its["robots"].values()} == {"disarmed"})
