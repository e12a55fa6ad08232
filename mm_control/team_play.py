"""A team's episodes, many at once, each robot acting on what reaches it; and their scores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

import mm_sim
from mm_control import workers
from mm_control.policy import Policy
from mm_perception import communication
from mm_perception.bundle import Bundle
from mm_perception.communication import Communication
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.evidence import Score
from mm_perception.limits import Limits
from mm_perception.networks import Networks
from mm_perception.rig import Rig
from mm_sim.batch import Batch

LEVELS = {f"{tenths / 10:.1f}": tenths / 10 for tenths in range(0, 11, 2)}
MEAN = "mean"

# (readings, who is heard [world, sender], its last choice [world, 1]) -> its choices [world].
# One is made for each set of episodes, and remembers them.
Player = Callable[[dict[str, np.ndarray], np.ndarray, np.ndarray], np.ndarray]


class Played(NamedTuple):
    """Episodes side by side, [step, world, ...]. Rewards are zero after an episode's end."""

    readings: dict[str, np.ndarray]  # with one step more
    choices: np.ndarray  # [step, world, robot]
    rewards: np.ndarray
    played: np.ndarray
    ended: np.ndarray  # as against running out of time


def play(
    rig: Rig,
    batch: Batch,
    seeds: Sequence[int],
    links: Sequence[Communication],
    players: Sequence[Player],
) -> Played:
    """An episode of each seed. The players also see the last readings, to no effect."""
    count, longest = len(seeds), mm_sim.team_kind(rig).LONGEST
    pairs = zip(links, seeds, strict=True)
    heard = np.stack(
        [communication.heard(its, len(players), s, longest + 1) for its, s in pairs], 2
    )
    for row, seed in enumerate(seeds):
        batch.begin(row, seed)
    every, going, seen, steps = np.arange(count), np.ones(count, bool), [], []
    sent = np.tile(Limits(rig).rest.astype(np.float32), (count, 1))
    for arrives in heard:
        try:
            seen.append(
                {n: s.preprocess_many(batch.read(every, n)) for n, s in rig.sensors.items()}
            )
        except InvalidReadingError as error:
            raise InputError(f"An observation of the world is invalid: {error}. Mend it.") from None
        chosen = [act(seen[-1], arrives[i], sent[:, i : i + 1]) for i, act in enumerate(players)]
        if not (rows := np.flatnonzero(going)).size:
            break
        sent = np.stack(chosen, 1).astype(np.float32)
        outcome, rewards, ended = batch.step(rows, sent[rows]), np.zeros(count), ~going
        rewards[rows], ended[rows] = outcome.rewards, outcome.ended
        steps.append((sent, rewards, going.copy(), ended))
        going[rows] = ~(outcome.ended | outcome.truncated)
    readings = {name: np.stack([its[name] for its in seen]) for name in rig.sensors}
    return Played(readings, *map(np.stack, zip(*steps, strict=True)))


def score(
    bundle: Bundle,
    tried: Mapping[str, Communication],
    seeds: range,
    provider: str = "cpu",
    what: str = "Evaluating",
) -> dict[str, Score]:
    """The return under each kind of communication, and over all LEVELS if they are among them."""
    parts = workers.batches(seeds, 2 * mm_sim.kind(bundle.rig).AT_ONCE)
    jobs = [partial(_returns, bundle, provider, list(tried.values()), part) for part in parts]
    returns = dict(zip(tried, np.hstack(workers.spread(what, jobs)), strict=True))
    if returns.keys() >= LEVELS.keys():
        levels = {name: returns.pop(name) for name in LEVELS}
        returns = levels | {MEAN: np.mean(list(levels.values()), 0)} | returns
    return {name: Score.of_values(its) for name, its in returns.items()}


def _returns(
    bundle: Bundle, provider: str, tried: Sequence[Communication], seeds: range
) -> np.ndarray:
    rig, batch = bundle.rig, mm_sim.make_batch(bundle.rig, len(seeds))
    graphs = [(Networks(its, provider), Policy(its, provider)) for its in bundle.each_robot()]
    episodes = (
        play(rig, batch, seeds, [links] * len(seeds), [_player(*its) for its in graphs])
        for links in tried
    )
    return np.array([its.rewards.sum(0) for its in episodes])


def _player(networks: Networks, policy: Policy) -> Player:
    carry = None

    def act(readings: dict[str, np.ndarray], heard: np.ndarray, sent: np.ndarray) -> np.ndarray:
        nonlocal carry
        features = {name: networks.encode(name, its) for name, its in readings.items()}
        present = dict(zip(readings, heard.T, strict=True))
        latents, carry = networks.fuse(features, carry, sent, present)
        return policy.chunks(latents)[:, 0, 0]

    return act
