"""Learning from rewards, and the bundles that were made so."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mm_sim
from mm_control import Agent, evaluation, workers
from mm_control.conditions import Condition, conditions
from mm_control.guard import Guard
from mm_control.learn import reinforcement, training
from mm_control.learn.reward_scale import RewardScale
from mm_control.recipe import Recipe
from mm_perception import faults
from mm_perception.bundle import SHIPPED, Bundle
from mm_perception.errors import InputError
from mm_perception.fusion import METHODS, checked_options
from mm_perception.rig import Rig

GAMES = ["pendulum", "hyperhot"]


class Echo(gymnasium.Env):
    """Two views tell the same number, and the action should have its sign."""

    observation_space = gymnasium.spaces.Box(-9, 9, (2,))

    def __init__(self, discrete):
        self.action_space = (
            gymnasium.spaces.Discrete(2) if discrete else gymnasium.spaces.Box(0, 1, (1,))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice([-1, 1])
        number = self.sign * self.np_random.uniform(0.5, 1)
        return np.float32([number, 3 - 5 * number]), {}

    def step(self, action):
        reward = float(self.sign * (2 * np.sum(action) - 1))
        return self.reset()[0], reward, False, False, {}


gymnasium.register("Echo-v0", Echo, max_episode_steps=10)


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(workers, "MAX_WORKERS", 1)


def echo(fusion, discrete=False, **policy):
    views = {"sight": [0], "hearing": [1]}
    world = {"task": "Echo-v0", "options": {"discrete": discrete}, "views": views}
    action = {"kind": "continuous", "names": ["x"], "low": [0], "high": [1]}
    rig = Rig(
        rate=10,
        world={"name": "gymnasium"} | world,
        sensors={name: {"kind": "vector"} for name in views},
        actions={"say": {"kind": "discrete", "choices": ["no", "yes"]} if discrete else action},
    )
    usual = {"learner": "ppo", "steps": 1500, "batch": 64, "worlds": 8, "width": 16, "rollout": 16}
    return Recipe(
        rig=rig,
        fusion=fusion,
        pretraining={"ticks": 300, "steps": 40, "batch": 32},
        policy=usual | {"learning_rate": 3e-3, "discount": 0.1} | policy,
        evidence={"episodes": 4},
    )


@pytest.mark.parametrize(
    ("learner", "discrete"), [("ppo", False), ("ppo", True), ("td3", False), ("dqn", True)]
)
def test_a_policy_learns_by_sight_on_a_frozen_latent_and_acts_by_ear(tmp_path, learner, discrete):
    fusion = {"method": "gmc", "supervised": False}
    recipe = echo(fusion, discrete, learner=learner, sensors="sight")
    evidence = training.train(recipe, tmp_path / "bundle").evidence
    assert evidence.metric == "return"
    assert min(evidence.scores[name].mean for name in ("sight", "hearing")) > 8
    assert () not in evidence.trusted
    (folder,) = tmp_path.glob("bundle.curves/*/model-policy")
    assert EventAccumulator(str(folder)).Reload().Scalars("rollout/ep_rew_mean")


@pytest.mark.parametrize("method", METHODS)
def test_any_fusion_and_ppo_learn_together_while_sensors_drop_out(tmp_path, method):
    fusion = {"method": method, "dropout": True}
    recipe = echo(fusion, True, dropout=0.3, steps=900, epochs=2, width=32, entropy=0.1)
    scores = training.train(recipe, tmp_path / "bundle").evidence.scores
    assert min(scores[name].mean for name in ("all", "sight", "hearing")) > 7


def test_the_policy_never_gets_a_sensor_that_the_recipe_does_not_name(tmp_path, monkeypatch):
    masks, forward = [], reinforcement.Fusing.forward

    def spy(self, seen):
        masks.append(seen["-mask"].numpy())
        return forward(self, seen)

    monkeypatch.setattr(reinforcement.Fusing, "forward", spy)
    recipe = echo({"method": "f2c", "weight": 1}, sensors="hearing", steps=200, dropout=0.5)
    training.train(recipe, tmp_path / "bundle")
    sight, hearing = np.concatenate(masks).mean(0)
    assert sight == 0
    assert 0.3 < hearing < 0.7


def test_interrupted_learning_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    recipe, seen = echo({"method": "f2c"}, steps=1024), []

    def on_step(self):
        seen.append(self.num_timesteps)
        if len(seen) == 70:
            raise KeyboardInterrupt
        return True

    monkeypatch.setattr(reinforcement, "SAVE_EVERY", 0)
    monkeypatch.setattr(reinforcement._Keeper, "_on_step", on_step)
    with pytest.raises(KeyboardInterrupt):
        training.train(recipe, tmp_path / "bundle")
    assert training.train(recipe, tmp_path / "bundle").evidence.scores["all"].mean > 7
    assert seen[69:71] + seen[-1:] == [560, 520, 1024]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pendulum policy.learner=dqn", "cannot learn a continuous action. Use imitation or ppo"),
        ("hyperhot policy.learner=td3", "cannot learn a discrete action. Use ppo or dqn"),
        ("pendulum policy.sensors=imag", "No sensor 'imag'"),
        ("pendulum policy.learner=td3 fusion.supervised=true", "cannot train the fusion"),
        ("hyperhot policy.sensors=image", "Nothing would train sound"),
        ("pendulum policy.dropout=2", "less than or equal to 1"),
        ("pendulum data.rounds=1", "takes no `data`"),
        ("metaworld rig=pendulum", "no expert to imitate"),
        ("metaworld policy.unplugged=0.5", "for learning from rewards"),
        ("walker rig.world.views.lidar=[24,1,2,3,4,5,6,7,8,9]", "index 24"),
    ],
)
def test_what_cannot_be_learnt_is_refused_before_anything_is_done(tmp_path, words, message):
    name, *overrides = words.split()
    with pytest.raises(InputError, match=message):
        training.train(Recipe.load(name, overrides), tmp_path / "bundle")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [*GAMES, "hyperhot-frozen"])
def test_a_games_recipe_takes_any_fusion_method(name):
    for method in METHODS:
        fusion = Recipe.load(name, [f"fusion.method={method}"]).fusion
        assert checked_options(fusion).method == method


def test_rewards_are_scaled_by_their_episodes_peaks_however_seldom_they_come():
    scale = RewardScale(1, discount=0.9)
    for tick in range(1, 501):
        over = np.array([tick % 100 == 0])
        assert scale(1000.0 * over, over) == over


def test_just_so_many_views_are_missing_and_others_at_each_tick():
    rng = np.random.default_rng(0)
    condition = next(its for its in conditions(Rig.load("walker")) if its.name == "missing-3")
    drawn = {tuple(condition.draw(rng)) for _ in range(200)}
    assert ({len(its) for its in drawn}, len(drawn)) == ({2}, 10)


def test_the_guard_holds_a_discrete_action_at_its_stop_and_passes_only_a_choice():
    rig = Rig.load("hyperhot")
    ship = rig.actions["ship"].model_copy(update={"stop": "shoot"})
    guard = Guard(rig.model_copy(update={"actions": {"ship": ship}}))
    for action, trusted, sent in (5, True, 5), (5, False, 3), (1.5, True, 3), (6, True, 3):
        guard.submit(np.array([float(action)]), trusted=trusted, made=0, now=0)
        assert guard.sent.tolist() == [sent]


@pytest.mark.parametrize("name", GAMES)
def test_many_episodes_at_once_score_as_the_agent_does(name):
    bundle = replace(Bundle.load(name), health=None)
    condition, seeds = Condition("", bundle.rig.optional, dropout=0.1), range(3)
    at_once = evaluation._play_at_once(bundle, condition, "cpu", seeds)
    np.testing.assert_allclose(
        at_once, evaluation._play(bundle, condition, "cpu", False, seeds), 0.02
    )


@pytest.mark.parametrize("name", GAMES)
def test_a_shipped_game_goes_on_with_either_sensor_and_holds_with_none(name):
    agent = Agent.load(name)
    world = mm_sim.make(agent.rig)
    for plugged in ("image",), ("sound",):
        world.plugged, won = plugged, []
        for seed in range(3):
            agent.reset()
            readings, ended, truncated = world.reset(seed=seed)[0], False, False
            while not (ended or truncated):
                step = agent.step(readings)
                readings, _, ended, truncated, info = world.step(step.action)
                assert (step.used, step.trusted) == (plugged, True)
            won.append(info["success"])
        assert sum(won) >= 2
    step = agent.step({})
    assert (step.trusted, step.action.tolist()) == (False, [0])


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("sensor", ["image", "sound"])
@pytest.mark.parametrize(("fault", "state"), [("freeze", "frozen"), ("black", "blank")])
def test_a_games_spoiled_sensor_is_found(name, sensor, fault, state):
    agent = Agent.load(name)
    world, spoil = mm_sim.make(agent.rig), faults.make(fault, agent.rig.sensors[sensor])
    readings = world.reset(seed=0)[0]
    for _ in range(40):
        step = agent.step(readings | {sensor: spoil(readings[sensor], 0)})
        readings = world.step(step.action)[0]
    assert step.health == dict.fromkeys(readings, "ok") | {sensor: state}


def test_the_shipped_bundles_together_are_under_15_mb():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 15e6
