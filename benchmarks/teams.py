"""Teams whose links drop: the tables and pictures of docs/teams.md.

Each row is `mm train` with its words, and then `mm eval --episodes 5000`. A finished run is kept.
With all rows it draws teams.png.
"""

from pathlib import Path

import runs
from matplotlib.figure import Figure
from runs import Row, Scores

from mm_control import team_play
from mm_perception.bundle import Bundle
from mm_sim.particles import TASKS

EPISODES = 5000
ZEROS = "fusion.predict=false fusion.flags=false"
EVERYWHERE = {
    "own": f"{ZEROS} fusion.teammates=false policy.communication=cut",
    "shared": f"{ZEROS} policy.communication=1",
    "message-dropout": f"{ZEROS} policy.communication=0.5",
}
ON_TWO = {
    "iql": "policy.learner=iql",
    "no-dropout": "fusion.flags=false policy.communication=1",
    "no-predictor": "fusion.predict=false",
}
ROWS = {f"{task}-maro": Row(task, seeds=3) for task in TASKS}
for tasks, variants in (TASKS, EVERYWHERE), (("spread-xy", "hear-see"), ON_TWO):
    ROWS |= {f"{t}-{name}": Row(f"{t} {words}") for t in tasks for name, words in variants.items()}


def scores(bundle: Bundle) -> Scores:
    """At each level of communication, and their mean."""
    found = team_play.score(bundle, team_play.LEVELS, range(EPISODES))
    return {name: score.mean for name, score in found.items()}


def draw(results: dict[str, Scores], out: Path) -> None:
    """Return against communication, for each world."""
    figure, levels = Figure((9, 6), layout="constrained"), team_play.LEVELS
    for axes, task in zip(figure.subplots(2, 2, sharex=True).flat, TASKS, strict=True):
        for name in "maro", *EVERYWHERE:
            returns = [results[f"{task}-{name}"][level] for level in levels]
            axes.plot(levels.values(), returns, "o-", label=name, zorder=3 if name == "maro" else 2)
        axes.set_title(task)
        axes.grid(alpha=0.3)
    figure.supxlabel("the chance that a message arrives")
    figure.supylabel("return")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    given = runs.arguments(__doc__, ROWS, "runs/teams")
    if (results := dict(runs.each(given, ROWS, scores))).keys() == ROWS.keys():
        draw(results, given.out / "teams.png")
