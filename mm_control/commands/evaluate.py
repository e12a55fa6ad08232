"""`mm eval`."""

import json
from typing import Annotated

import typer

from mm_control.commands.options import AsJson


def evaluate(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped name: metaworld.")],
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="The first episode's seed.")] = 0,
    episodes: Annotated[int, typer.Option(min=1, max=20_000, help="For each condition.")] = 200,
    guard: Annotated[bool, typer.Option(help="Hold while the sensors are not trusted.")] = True,
    rig: Annotated[str, typer.Option(help="A rig file in place of the bundle's own.")] = "",
    provider: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "cpu",
    as_json: AsJson = False,
) -> None:
    """Score a bundle afresh, on each subset of its sensors."""
    from mm_control import evaluation, tables
    from mm_perception.bundle import Bundle

    loaded, seeds = Bundle.load(bundle, rig), range(seed, seed + episodes)
    tried = evaluation.conditions(loaded.rig)
    scores = evaluation.score(loaded, tried, seeds, guard=guard, provider=provider)
    if as_json:
        print(json.dumps(tables.scores_document(loaded, scores, seeds, guard=guard)))
    else:
        print(
            f"{'With the guard' if guard else 'The bare policy'}, {tables.episodes(seed, episodes)}"
        )
        print(tables.scores(loaded, scores))
