"""`mm eval`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mm_control.commands.options import AsJson, Cluster
from mm_control.commands.timeline import conclude
from mm_perception.errors import InputError


def evaluate(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped name.")],
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="The first episode's seed.")] = 0,
    episodes: Annotated[int, typer.Option(min=1, max=20_000, help="For each condition.")] = 200,
    guard: Annotated[bool, typer.Option(help="Hold while the sensors are not trusted.")] = True,
    data: Annotated[
        Path | None,
        typer.Option(help="Recordings or an .npz file [what was held out in training]."),
    ] = None,
    rig: Annotated[str, typer.Option(help="A rig file in place of the bundle's own.")] = "",
    provider: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "cpu",
    communication: Annotated[
        str,
        typer.Option(help="For a team, in place of the levels: a probability, matrix or scheme."),
    ] = "",
    timeline: Annotated[str, typer.Option(help="Play this timeline in place of the subsets.")] = "",
    cluster: Cluster = "",
    as_json: AsJson = False,
) -> None:
    """Score a bundle afresh, on each subset of its sensors: in its world, or on data."""
    from mm_control import evaluation, recorded_evaluation, tables, team_play
    from mm_control.cluster import joined
    from mm_control.conditions import conditions
    from mm_perception.bundle import Bundle
    from mm_perception.evidence import Evidence

    loaded = Bundle.load(bundle, rig)
    loaded = replace(loaded, rig=loaded.rig.communicating(communication))
    links = loaded.rig.communication
    if cluster and (timeline or not loaded.rig.world):
        raise InputError("--cluster spreads the episodes of a world's conditions. Leave it out.")
    if timeline:
        from mm_control.timeline import evaluated
        from mm_control.timeline.script import Timeline

        if data or not loaded.rig.world:
            raise InputError("--timeline plays in a world. On a robot, use `mm timeline`.")
        phases = Timeline.load(timeline).drawn(loaded, seed)
        verdicts = evaluated.run(loaded, phases, seed, guard=guard, provider=provider)
        conclude(loaded, verdicts, as_json=as_json)
    if not loaded.rig.actions:
        from mm_control import array_report

        found = array_report.afresh(loaded, data, provider)
        print(json.dumps(array_report.document(*found)) if as_json else array_report.text(*found))
        return
    if not loaded.rig.world:
        measured, guard = recorded_evaluation.afresh(loaded, data), False
    elif data:
        raise InputError("A simulated rig is scored in its world. Leave --data out.")
    else:
        tried, seeds = conditions(loaded.rig), range(seed, seed + episodes)
        with joined(cluster):
            if loaded.rig.team:  # its robots are always trusted, so the guard changes nothing
                name = "matrix" if isinstance(links, tuple) else str(links)
                levels = team_play.LEVELS if links is None else {name: links}
                scores = team_play.score(loaded, levels, seeds, provider)
            else:
                scores = evaluation.score(loaded, tried, seeds, guard=guard, provider=provider)
        measured = Evidence(
            metric=loaded.evidence.metric, first_seed=seed, episodes=episodes, scores=scores
        )
    if as_json:
        print(json.dumps(tables.scores_document(loaded, measured, guard=guard)))
    else:
        print(tables.scores(loaded, measured, guard=guard))
