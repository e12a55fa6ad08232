"""Training a team from rewards: MARO's predictor beside Q-learning, and the evidence."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import mm_sim
from mm_control import evaluation, team_play
from mm_control.arena import training_seed
from mm_control.learn import fitting, world_evidence
from mm_control.learn.q_values import Learner, Replay, Values
from mm_control.learn.work import kept
from mm_control.recipe import Recipe
from mm_perception import communication, documents
from mm_perception.bundle import Bundle, decoder
from mm_perception.evidence import Evidence, Score
from mm_perception.fusion.export import export
from mm_perception.fusion.fit import Fit, best_device
from mm_perception.fusion.maro import Belief, Maro, Options, Predictor
from mm_perception.fusion.method import Losses

REUSE = 4  # how often an episode is learnt from, on average
KEPT_PLAYS, KEPT_VALUES = 12, 2**27  # of the replay buffer, at most
FOLLOW_EVERY, PREDICT_EVERY = 20, 4  # updates
PREDICTION_WEIGHT = 0.02  # it shares no weight with the values, but does share the gradient's limit
EXPLORING, LEAST_RANDOM = 0.1, 0.03  # the share of training in which chance falls from 1 to this
CUT_SHARE = 0.03  # of the episodes with dropout, in which even the first step's messages are lost
ZEROS = {"predict": False, "flags": False}
BASELINES = {  # their `fusion`, and their communication in training
    "own": (ZEROS | {"teammates": False}, communication.CUT),
    "shared": (ZEROS, 1.0),
    "message-dropout": (ZEROS, 0.5),
}
TRIED = team_play.LEVELS | {name: name for name in communication.SCHEMES}


def options(recipe: Recipe) -> Options:
    """Its `fusion`, checked."""
    return documents.validate(Options, recipe.fusion, "fusion")


def train(recipe: Recipe, work: Path) -> Bundle:
    """The team's bundle, with its evidence."""
    seeds, bundle = world_evidence.seeds(recipe), _fitted(recipe, work, "model")

    def baseline(name: str) -> dict[str, Score]:
        fusion, links = BASELINES[name]
        policy = recipe.policy.model_copy(update={"communication": links})
        its = recipe.model_copy(update={"fusion": recipe.fusion | fusion, "policy": policy})
        return team_play.score(_fitted(its, work, name), TRIED, seeds, what=f"Evaluating {name}")

    baselines = {"still": {team_play.MEAN: evaluation.score_holding_still(recipe.rig, seeds)}}
    for name in recipe.evidence.baselines:
        path = work / f"scores-{name}.json"
        baselines[name] = kept(path, dict[str, Score], partial(baseline, name))
    evidence = Evidence(
        metric="return",
        first_seed=seeds.start,
        episodes=len(seeds),
        scores=team_play.score(bundle, TRIED, seeds),
        baselines=baselines,
        trusted=((),),  # a robot needs only its own observation
    )
    return replace(bundle, evidence=evidence, recipe=recipe.told(options(recipe)))


class _Team(nn.Module):
    """The robots in training, and their worlds."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        rig, settings, self._recipe = recipe.rig, options(recipe), recipe
        self.worlds = recipe.worlds
        self._batch, self.rng = (
            mm_sim.make_batch(rig, self.worlds),
            np.random.default_rng(recipe.seed),
        )
        torch.manual_seed(recipe.seed)
        self.predictor = Predictor(rig, settings)
        robots = [Maro(rig.of_robot(name), settings, self.predictor) for name in rig.robots]
        self.robots: Sequence[Maro] = nn.ModuleList(robots)  # type: ignore[assignment]
        self.first = self._play([partial(self._random, robot) for robot in robots])
        inside = np.vstack([self.first.played[:1], self.first.played])
        self.readings = {name: its[inside] for name, its in self.first.readings.items()}
        for robot in robots:
            robot.calibrate(self.readings, dict.fromkeys(rig.sensors, inside[inside]))
        self.predictor.moves[:] = False  # until its loss sees them move
        values = Values(robots, recipe.policy.width, mixed=recipe.policy.learner == "qmix")
        rewards = torch.from_numpy(self.first.rewards[self.first.played])
        self.learner = Learner(values, recipe.policy.discount, recipe.policy.huber, rewards)

    @torch.no_grad()
    def experience(self, chance: float) -> Replay:
        """New episodes, in which each choice is a random one with this chance."""
        given: list[list[Tensor]] = [[] for _ in self.robots]
        parts = zip(self.robots, self.learner.values.heads, given, strict=True)
        played = self._play([self._player(*its, chance) for its in parts])
        readings, choices, rewards, *flags = played
        joint = torch.cat(self._features(readings), -1)
        told = map(_tensor, (choices.astype(int), rewards.astype(np.float32), *flags))
        return Replay(list(map(torch.stack, given)), joint, *told)

    def _play(self, players: Sequence[team_play.Player]) -> team_play.Played:
        links, seeds = self._recipe.links, [training_seed(self.rng) for _ in range(self.worlds)]
        cut = self.rng.random(self.worlds) < CUT_SHARE * isinstance(links, str)
        each = [communication.CUT if its else links for its in cut]
        return team_play.play(self._recipe.rig, self._batch, seeds, each, players)

    def _random(self, robot: Maro, *_: object) -> np.ndarray:
        return self.rng.integers(len(robot.rig.choices), size=self.worlds)

    def _features(self, readings: dict[str, np.ndarray]) -> list[Tensor]:
        pairs = zip(self.robots[0].encoders, readings.values(), strict=True)
        return [encoder(_tensor(its)) for encoder, its in pairs]

    def _player(
        self, robot: Maro, head: nn.Module, given: list[Tensor], chance: float
    ) -> team_play.Player:
        carry = torch.zeros(self.worlds, robot.carry_size, device=best_device())

        def act(readings: dict[str, np.ndarray], heard: np.ndarray, sent: np.ndarray) -> np.ndarray:
            nonlocal carry
            latent, carry = robot.tick(
                self._features(readings), _tensor(heard), carry, _tensor(sent)
            )
            given.append(latent[:, robot.settings.memory :])
            best = head(latent).argmax(1).cpu().numpy()
            return np.where(self.rng.random(self.worlds) < chance, self._random(robot), best)

        return act


def _tensor(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).to(best_device())


def _fitted(recipe: Recipe, work: Path, name: str) -> Bundle:
    team, predicts = _Team(recipe), options(recipe).predict
    length, batch = team.first.played.sum(0).mean(), min(recipe.batch, team.worlds)
    updates = max(round(REUSE * recipe.steps / length / batch), 1)
    checkpoint, rate = work / f"{name}.pt", recipe.learning_rate
    fit = Fit(team, checkpoint, steps=updates, learning_rate=rate, seed=recipe.seed)
    team.rng, plays = np.random.default_rng([recipe.seed, fit.step, 1]), deque[Replay]()

    def losses() -> Losses:
        if not plays or fit.step % round(REUSE * team.worlds / batch) == 0:
            plays.append(new := team.experience(max(1 - fit.progress / EXPLORING, LEAST_RANDOM)))
            size = sum(its.numel() for its in (*new.given, new.joint))
            if len(plays) > min(KEPT_PLAYS, KEPT_VALUES // size + 1):
                plays.popleft()
        if fit.step % FOLLOW_EVERY == 0:
            team.learner.follow()
        replay = plays[team.rng.integers(len(plays))].of(torch.randperm(team.worlds)[:batch])
        terms = {"value": team.learner.loss(replay)}
        if predicts and fit.step % PREDICT_EVERY == 0:
            surprise = team.predictor.loss(replay.joint, replay.choices, replay.played)
            terms["prediction"] = PREDICTION_WEIGHT * surprise
        return terms

    def returns() -> dict[str, float]:
        return {"rollout/return": plays[-1].rewards.sum(0).mean().item()}

    whose = "" if name == "model" else f" as the {name} baseline"
    fitting.run(fit, updates, losses, f"Learning to act{whose}", returns)
    robots, sent = {}, np.zeros((len(team.first.rewards), 1), np.float32)
    for robot, head in zip(team.robots, team.learner.values.heads, strict=True):
        beliefs = {decoder(other): Belief(robot, other) for other in robot.optional if predicts}
        robots[robot.rig.required[0]] = export(
            robot, {"policy": head} | beliefs, team.readings, sent
        )
    return Bundle.of_team(recipe.rig, robots)
