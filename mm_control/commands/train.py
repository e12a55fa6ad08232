"""`mm train`."""

from pathlib import Path
from typing import Annotated

import typer

from mm_perception.errors import InputError


def train(
    recipe: Annotated[str, typer.Argument(help="A recipe's file, or a shipped name: metaworld.")],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    out: Annotated[Path | None, typer.Option(help="The bundle's folder [runs/RECIPE].")] = None,
) -> None:
    """Make a bundle from a recipe. If interrupted, the same command resumes."""
    from mm_control import tables
    from mm_control.recipe import Recipe

    loaded = Recipe.load(recipe, overrides or [])
    out = out or Path("runs", Path(recipe).stem)
    try:
        from mm_control.learn import training
    except ModuleNotFoundError as error:
        raise InputError(
            f"Training needs {error.name}. In the checkout, run `make setup` or "
            "`pip install '.[train]'`."
        ) from None
    bundle = training.train(loaded, out)
    evidence = bundle.evidence
    print(
        f"Wrote {out}. The bare policy, {tables.episodes(evidence.first_seed, evidence.episodes)}"
    )
    print(tables.scores(bundle, evidence.scores))
