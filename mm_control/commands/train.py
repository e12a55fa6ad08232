"""`mm train`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mm_control.commands.options import Cluster
from mm_perception.errors import lacking


def train(
    recipe: Annotated[
        str, typer.Argument(help="A recipe's file, or a shipped name, such as pendulum.")
    ],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    data: Annotated[Path | None, typer.Option(help="Bags, a LeRobot data set or an .npz.")] = None,
    out: Annotated[Path | None, typer.Option(help="The bundle's folder [runs/NAME].")] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="Train with each value; no spaces between them."),
    ] = None,
    cluster: Cluster = "",
) -> None:
    """Make a bundle from a recipe. If interrupted, the same command resumes."""
    from mm_control import tables
    from mm_control.cluster import joined
    from mm_control.recipe import Recipe
    from mm_control.recipe_document import combinations

    path = Path(recipe).resolve()
    out = out or Path("runs", path.parent.name if path.stem == "recipe" else path.stem)
    runs = combinations(sweep) if sweep else {"": []}
    recipes = {n: Recipe.load(recipe, [*(overrides or []), *its], data) for n, its in runs.items()}
    try:
        from mm_control.learn import sweeps, training
    except ModuleNotFoundError as error:
        raise lacking("Training", error, "train") from None
    if sweep:
        with joined(cluster):
            bundles = sweeps.train(recipes, out)
        print(f"{tables.side_by_side(bundles)}\n\nThe bundles are in {out}/*/.")
        return
    loaded = recipes[""]
    if not loaded.rig.actions:
        kinds = (
            f"{name} ({sensor.kind} {'x'.join(map(str, sensor.layout))})"
            for name, sensor in loaded.rig.sensors.items()
        )
        print(
            f"Sensors: {', '.join(kinds)}. rig.sensors.NAME.kind=KIND corrects one.",
            file=sys.stderr,
        )
    with joined(cluster):
        bundle = training.train(loaded, out)
    print(f"Wrote {out}.")
    print(tables.scores(bundle, bundle.evidence, guard=False))
