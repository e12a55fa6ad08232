"""Varied people performing the household's actions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mm_perception.errors import InputError, check_known
from mm_perception.motion import TRACKERS, Demonstration, rotations
from mm_perception.motion.demonstration import MAX_SECONDS
from mm_sim.household.actions import ACTIONS, ROOMS, Move

RATE = 60.0  # frames a second
EYES = 1.62  # metres: the head's height that the actions are written for
AT_REST = np.array([(0, 0, 0), (0.06, 0.22, -0.8), (0.06, -0.22, -0.8)])
SHOULDERS = np.array([(-0.05, 0.19, -0.22), (-0.05, -0.19, -0.22)])
PAUSE = 3.0  # seconds between the motions of a stream
STILL = 0.7  # seconds before and after a single one
LEFT_HANDED = 7  # one performer in so many: 6, 13, 20 and so on
ELSEWHERE = 0.1  # of the performances happen in any room
EMPTY_HANDED = 0.1  # of the objects are mimed, or missed by the sensor
STYLE, SLIP = 0.05, 0.02  # metres by which a point differs between people, and between takes
SWAY, JITTER = 0.006, 0.001  # metres


class Span(NamedTuple):
    """When an action took place in a stream, in seconds."""

    action: str
    start: float
    end: float


class _Person(NamedTuple):
    number: int
    size: float
    tempo: float
    left_handed: bool


def perform(action: str, performer: int = 0, take: int = 0) -> Demonstration:
    """One action, from rest to rest, with orientations, objects and the room."""
    return stream([action], performer, take, pause=STILL)[0]


def stream(
    actions: Sequence[str], performer: int = 0, take: int = 0, pause: float = PAUSE
) -> tuple[Demonstration, list[Span]]:
    """One person doing these actions on one spot, with a pause around each, and when they did."""
    for action in actions:
        check_known("action", action, ACTIONS)
    if not 0 < len(actions) <= MAX_SECONDS / (pause + 7):
        raise InputError(f"Give 1 to {MAX_SECONDS // (pause + 7):.0f} actions.")
    traits = np.random.default_rng([0, performer])
    size, tempo = traits.uniform(0.88, 1.12), traits.lognormal(0, 0.15)
    person = _Person(performer, size, tempo, (performer + 1) % LEFT_HANDED == 0)
    rng = np.random.default_rng([1, performer, take, *map(list(ACTIONS).index, actions)])
    rest = np.tile(AT_REST, (max(round(pause * RATE), 1), 1, 1))
    parts, held, rooms, spans = [rest], [("", "")] * len(rest), list[str](), []
    for action in actions:
        points, objects = _act(action, person, rng)
        spans.append(Span(action, len(held) / RATE, (len(held) + len(points)) / RATE))
        parts += [points, rest]
        held += [objects] * len(points) + [("", "")] * len(rest)
        usual = ROOMS if rng.random() < ELSEWHERE else ACTIONS[action].rooms
        rooms += [str(rng.choice(usual))] * (len(held) - len(rest) // 2 - len(rooms))
    rooms += rooms[-1:] * (len(held) - len(rooms))
    body = np.concatenate(parts)
    times = np.arange(len(body)) / RATE
    body += SWAY * _drift(times, (3, 3), rng) + rng.normal(0, JITTER, body.shape)
    heading = rng.uniform(-np.pi, np.pi)
    world = person.size * rotations.about_z(body, heading)
    world += [*rng.uniform(-3, 3, 2), person.size * EYES]
    demonstration = Demonstration(
        times,
        dict(zip(TRACKERS, world.swapaxes(0, 1), strict=True)),
        dict(
            zip(
                TRACKERS,
                _orientations(body, heading + 0.15 * _drift(times, (3,), rng)),
                strict=True,
            )
        ),
        dict(zip(TRACKERS[1:], zip(*held, strict=True), strict=True)),
        rooms,
    )
    return demonstration, spans


def _act(
    name: str, person: _Person, rng: np.random.Generator
) -> tuple[np.ndarray, tuple[str, str]]:
    """[frames, trackers, 3] in the body's frame, and what the left and right hands hold."""
    action = ACTIONS[name]
    style = np.random.default_rng([2, person.number, list(ACTIONS).index(name)])
    tempo = person.tempo * rng.lognormal(0, 0.08)
    cycles = max(1, round(action.cycles * style.lognormal(0, 0.2) * rng.lognormal(0, 0.12)))
    reach, work = 0.7 / tempo, cycles / action.hertz / tempo
    times = np.arange(0, work + 2 * reach, 1 / RATE)
    out = _ease(times / reach) * _ease((times[-1] - times) / reach)
    phase = 2 * np.pi * cycles * (times - reach) / work + 0.3 * _drift(times, (), rng)
    swinging = _ease(2 * times / reach - 1) * _ease(2 * (times[-1] - times) / reach - 1)
    shared = style.normal(0, STYLE, 3) + rng.normal(0, SLIP, 3)  # both hands work at one place
    points, objects = np.empty((len(times), 3, 3)), []
    for index, given in enumerate((action.head, action.left, action.right)):
        move = given or Move(AT_REST[index])
        own = style.normal(0, STYLE / 2, 3) + rng.normal(0, SLIP / 2, 3)
        goal = move.to + (own + shared if given and index else own / 2)
        swings = np.array([move.swing, move.circle]) * style.lognormal(0, 0.25)
        swings += 0.2 * np.abs(swings).max() * style.normal(size=(2, 3))
        waves = np.column_stack([np.sin(phase), np.cos(phase)]) * swinging[:, None]
        waves *= 1 + 0.15 * _drift(times, (1,), rng)
        points[:, index] = AT_REST[index] + out[:, None] * (goal - AT_REST[index]) + waves @ swings
        holds = move.holds and rng.random() > EMPTY_HANDED
        objects.append(str(rng.choice(move.holds)) if holds else "")
    if person.left_handed:
        return points[:, [0, 2, 1]] * (1, -1, 1), (objects[2], objects[1])
    return points, (objects[1], objects[2])


def _orientations(body: np.ndarray, headings: np.ndarray) -> list[np.ndarray]:
    """The head looks down as it leans forward, and a hand points away from its shoulder."""
    arms = body[:, 1:] - body[:, :1] - SHOULDERS + (0.2, 0, 0)
    pitches = [
        2 * body[:, 0, 0],
        *np.arctan2(-arms[..., 2], np.hypot(arms[..., 0], arms[..., 1])).T,
    ]
    yaws = [0, *np.arctan2(arms[..., 1], np.abs(arms[..., 0])).T]
    return [
        rotations.from_angles(np.zeros(1), pitch, heading + yaw)
        for pitch, yaw, heading in zip(pitches, yaws, headings.T, strict=True)
    ]


def _ease(share: np.ndarray) -> np.ndarray:
    """From 0 to 1 with the least jerk, as people reach."""
    share = share.clip(0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _drift(times: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """[frames, *shape] of slow noise with a deviation of 1."""
    hertz, phases = rng.uniform(0.05, 0.5, (*shape, 4)), rng.uniform(0, 2 * np.pi, (*shape, 4))
    return np.sin(2 * np.pi * np.multiply.outer(times, hertz) + phases).sum(axis=-1) / np.sqrt(2)
