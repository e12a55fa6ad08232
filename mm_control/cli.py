"""The `mm` command. Each command imports what it needs, so that none waits for the others'."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mm_control.arguments import ARGUMENTS
from mm_perception.errors import InputError

if TYPE_CHECKING:
    from mm_control.nodes.client import Client

app = typer.Typer(
    help="Keep a robot working when its sensors fail.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

Namespace = Annotated[str, typer.Option(help="The running stack's ROS namespace.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
SensorName = Annotated[str, typer.Argument(help="A sensor's name, as `mm status` lists it.")]

_RUN_ARGUMENTS = "\b\n" + "\n".join(
    f"{f'{name}:={default}':21}{meaning}" for name, (default, meaning) in ARGUMENTS.items()
)


@app.command(epilog=_RUN_ARGUMENTS)
def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...")] = None,
) -> None:
    """Start the stack, and restart any node that dies."""
    from mm_control.settings import Settings
    from mm_control.supervisor import supervise

    raise typer.Exit(supervise(Settings.parse(arguments or [])))


@app.command()
def status(namespace: Namespace = "mm", as_json: AsJson = False) -> None:
    """Report on the running stack."""
    from mm_control import tables

    with _client(namespace) as client:
        found = client.status()
    print(json.dumps(found) if as_json else tables.status(found))


@app.command()
def unplug(sensor: SensorName, namespace: Namespace = "mm") -> None:
    """Stop a sensor at its source."""
    with _client(namespace) as client:
        print(client.plug(sensor, plugged=False))


@app.command()
def plug(sensor: SensorName, namespace: Namespace = "mm") -> None:
    """Restore a sensor."""
    with _client(namespace) as client:
        print(client.plug(sensor))


@app.command()
def arm(namespace: Namespace = "mm") -> None:
    """Let the guard pass commands."""
    with _client(namespace) as client:
        print(client.arm())


@app.command()
def stop(namespace: Namespace = "mm") -> None:
    """Send the stop, and disarm the guard."""
    with _client(namespace) as client:
        print(client.stop())


@app.command()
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


@app.command("eval")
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


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where the animation goes.")] = Path("runs/demo.gif"),
) -> None:
    """Run the simulated arm, unplug its cameras and plug them back."""
    from mm_control.demo import demonstrate

    raise typer.Exit(0 if demonstrate(out) else 1)


def _client(namespace: str) -> "Client":
    from mm_control.nodes.client import Client

    return Client(namespace)


def main() -> None:
    """Run `mm`. Bad input gives one message and exit status 2."""
    try:
        app(prog_name="mm")
    except InputError as error:
        print(f"mm: {error}", file=sys.stderr)
        sys.exit(2)
