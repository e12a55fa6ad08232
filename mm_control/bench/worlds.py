"""A step of a world with its readings: Metaworld against stock, and batches against one by one."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle
from multiprocessing.util import Finalize
from pathlib import Path

import numpy as np

import mm_sim
from mm_control.bench.timing import Case, Compared, in_turns
from mm_perception.limits import Limits
from mm_perception.rig import Rig

WORLDS, STEPS = 256, 300  # a timing spans so many steps, so that it has its share of resets
BATCHED = ("pendulum", "hyperhot", "spread-xy", "spread-blindfold", "hear-see", "speaker-listener")


def _single(rig: Rig) -> Callable[[], None]:
    world, seeds, limits = mm_sim.make_world(rig), count(), Limits(rig)
    actions = cycle(limits.random(np.random.default_rng(0), 1000))
    world.reset(seed=next(seeds))

    def step() -> None:
        if any(world.step(next(actions))[2:4]):
            world.reset(seed=next(seeds))

    return step


def _batch(rig: Rig) -> Callable[[], None]:
    batch, seeds, rows = mm_sim.make_batch(rig, WORLDS), count(), np.arange(WORLDS)
    actions = cycle(Limits(rig).random(np.random.default_rng(0), 100, WORLDS).astype(np.float32))
    for row in range(WORLDS):
        batch.begin(row, next(seeds))

    def step() -> None:
        outcome = batch.step(rows, next(actions))
        for row in np.flatnonzero(outcome.ended | outcome.truncated).tolist():
            batch.begin(row, next(seeds))
        for name in rig.sensors:
            batch.read(rows, name)

    return step


def _repeated(side: Callable[[Rig], Callable[[], None]], rig: Rig) -> Callable[[], object]:
    step = side(rig)
    return lambda: [step() for _ in range(STEPS)]


def _stock_metaworld() -> Callable[[], None]:
    from mm_sim.metaworld import CAMERAS  # first, since it chooses how MuJoCo draws

    # isort: split
    import metaworld

    tasks = metaworld.MT1("pick-place-v3", seed=0)
    task = tasks.train_classes["pick-place-v3"](render_mode="rgb_array", width=64, height=64)
    task.set_task(tasks.train_tasks[0])
    task.reset()
    Finalize(None, task.close, exitpriority=0)  # or it is closed too late, with a traceback
    actions = cycle(np.random.default_rng(0).uniform(-1, 1, (1000, 4)))

    def step() -> None:
        if task.step(next(actions))[3]:
            task.reset()
        for camera in CAMERAS.values():
            task.mujoco_renderer.camera_id = task.model.camera(camera).id
            task.render()

    return step


CASES = ("metaworld", *(f"batch-{name}" for name in BATCHED))


def run(names: list[str], _: Path, seconds: float) -> Iterator[tuple[str, Compared]]:
    """With random actions, and the resets that those bring."""
    cases = {}
    for name in names:
        rig = mm_sim.load_rig(name.removeprefix("batch-"))
        if name == "metaworld":
            once = rig.model_copy(update={"rate": 80})  # one step of the physics, as stock takes
            cases[name] = Case(partial(_single, once), _stock_metaworld)
        else:
            ours, baseline = (partial(_repeated, side, rig) for side in (_batch, _single))
            cases[name] = Case(ours, baseline, (WORLDS * STEPS, STEPS))
    return in_turns(cases, seconds / 2)
