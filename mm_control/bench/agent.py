"""`Agent.step`, with health checks and the guard, against the same model in eager torch."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from mm_control.agent import Agent
from mm_control.bench.scene import Scene
from mm_control.bench.timing import Case, Compared, in_turns

METHODS = ("f2c", "gmc", "muse", "smuco", "mvae", "mmvae", "avae", "concat")
CASES = {  # the method, the encoder, and how many cameras are dead
    f"agent-{encoder}-{method}{'-dead-camera' * dead}": (method, encoder, dead)
    for encoder in ("small", "resnet18")
    for method, dead in (*((method, 0) for method in METHODS), ("f2c", 1))
}


def run(names: list[str], folder: Path, seconds: float) -> Iterator[tuple[str, Compared]]:
    """On three cameras of 64x64."""
    scene, cases = Scene.record(folder / "scene", (64, 64)), {}
    for name in names:
        scene.bundle(*CASES[name][:2])
        given = scene, *CASES[name]
        cases[name] = Case(partial(ours, *given), partial(_baseline, *given))
    return in_turns(cases, seconds / 2)


def _ticks(scene: Scene, dead: int) -> Iterator[dict[str, np.ndarray]]:
    return cycle([dict(list(tick.items())[: len(tick) - dead]) for tick in scene.ticks()])


def ours(scene: Scene, method: str, encoder: str, dead: int = 0) -> Callable[[], None]:
    """One tick at each call."""
    agent, ticks = Agent.load(scene.bundle(method, encoder)), _ticks(scene, dead)

    def step() -> None:
        readings = next(ticks)
        if len((done := agent.step(readings)).used) < len(readings):
            raise RuntimeError(f"A sensor was left out, which would flatter us: {done.reasons}")

    return step


def _baseline(scene: Scene, method: str, encoder: str, dead: int) -> Callable[[], object]:
    model, ticks = scene.eager(method, encoder), _ticks(scene, dead)
    return lambda: model.act(model.fuse(next(ticks)))
