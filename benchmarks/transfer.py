"""Policies that transfer between sensors: the tables of docs/transfer.md.

Each row is `mm train` with its words, and then `mm eval --no-guard`; for Metaworld the bundle's own
evidence serves. A finished run is kept.
"""

from pathlib import Path

import runs
from matplotlib.figure import Figure
from runs import Row, Scores
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mm_control import evaluation
from mm_control.conditions import conditions
from mm_perception.bundle import Bundle

EPISODES = {"pendulum": 2000, "hyperhot": 1000, "gymnasium": 100}
TASKS = ("pick-place", "push", "hammer", "box-close", "peg-unplug-side", "basketball")


def faithful(game: str, method: str, latent: int) -> Row:
    """The paper's loss and fusion, frozen, under a policy that only ever has both sensors."""
    recipe = "hyperhot-gmc policy.steps=4000000" if game == "hyperhot" else game
    return Row(f"{recipe} fusion={{method:{method},faithful:true,latent:{latent}}}")


ROWS = {
    "pendulum-both": Row("pendulum", seeds=3),
    "pendulum-sight": Row("pendulum policy.sensors=image", seeds=3),
    "hyperhot-dropout": Row("hyperhot", seeds=3),
    "hyperhot-both": Row("hyperhot-transfer", seeds=3),
    "hyperhot-sight": Row("hyperhot-transfer policy.sensors=image", seeds=3),
    "hyperhot-frozen-f2c": Row("hyperhot-frozen"),
    "hyperhot-frozen-gmc": Row("hyperhot-gmc rig.sensors.image.pool=[2,8]"),
    **{
        f"{game}-faithful-{method}": faithful(game, method, latent)
        for game, latent in (("pendulum", 10), ("hyperhot", 40))
        for method in ("muse", "gmc", "f2c", "mvae")
    },
    "walker": Row("walker"),
    **{
        f"metaworld-{task}": Row(
            f"metaworld-quick rig.world.task={task} evidence.baselines=[concat-dropout]"
        )
        for task in TASKS
    },
    **{
        f"metaworld-by-{method}": Row(f"metaworld-quick fusion.method={method}")
        for method in ("muse", "gmc", "smuco")
    },
    "metaworld-rewards": Row("metaworld-rewards rig.world.task=reach"),
}


def scores(bundle: Bundle) -> Scores:
    """On episodes from seed 0, or else from the evidence."""
    if episodes := EPISODES.get(bundle.rig.world.name):
        few = len(bundle.rig.optional) <= 3
        tried = [c for c in conditions(bundle.rig) if few or c.missing or c.name == "all"]
        found = evaluation.score(bundle, tried, range(episodes), guard=False)
    else:
        found = dict(bundle.evidence.scores)
        for baseline, its in bundle.evidence.baselines.items():
            found |= {f"{baseline}: {key}": score for key, score in its.items()}
    return {key: score.mean for key, score in found.items()}


def draw(curves: Path, out: Path) -> None:
    """The learning curve of a run from rewards, beside that of its blind baseline."""
    figure = Figure((6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, label in ("model", "cameras, each missing half the time"), ("blind", "blind"):
        (folder,) = curves.glob(f"*/{name}-policy")
        points = EventAccumulator(str(folder)).Reload().Scalars("rollout/success_rate")
        axes.plot([its.step for its in points], [100 * its.value for its in points], label=label)
    axes.set(
        xlabel="steps in the world", ylabel="successes of the last 100 episodes", ylim=(0, 100)
    )
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    given = runs.arguments(__doc__, ROWS, "runs/transfer")
    if "metaworld-rewards" in dict(runs.each(given, ROWS, scores)):
        draw(given.out / "metaworld-rewards-0.curves", given.out / "rewards.png")
