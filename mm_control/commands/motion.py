"""`mm motion`: teaching and recognising motions in files."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mm_control.commands.options import AsJson
from mm_perception.errors import InputError

if TYPE_CHECKING:
    from mm_perception.motion import Library

app = typer.Typer(
    help="Teach a motion by showing it once, and recognise it.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

LibraryFile = Annotated[Path, typer.Argument(metavar="LIBRARY", help="The library's file.")]
Name = Annotated[str, typer.Argument(help="The concept's name: any one line of text.")]
RUNNERS_UP = 3


@app.command()
def teach(
    library: LibraryFile,
    name: Name,
    file: Annotated[Path, typer.Argument(help="One demonstration: a CSV or a bag.")],
    correct: Annotated[
        bool, typer.Option("--correct", help="Withdraw it from any other name that it has.")
    ] = False,
) -> None:
    """Learn a concept from one demonstration, or add one to it. The library is made if need be."""
    from mm_perception.motion import Library
    from mm_perception.motion.demonstration import checked_name
    from mm_perception.motion.reading import read

    name, opened, demonstration = checked_name(name), Library.open(library), read(file)
    (opened.correct if correct else opened.teach)(name, demonstration)
    print(
        f"Taught {name!r} from {demonstration.duration:.1f} s of "
        f"{', '.join(demonstration.positions)}. It has {_counted(opened.counts().get(name, 0))}."
    )


@app.command()
def recognize(
    library: LibraryFile,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="CSVs or bags.")],
    method: Annotated[str, typer.Option(help="default, or omcl for the thesis's.")] = "default",
    as_json: AsJson = False,
) -> None:
    """Name the motion in each file, or say that it is new."""
    from mm_perception.motion.reading import read

    opened = _existing(library, method)
    results = [(file, opened.recognize(read(file))) for file in files]
    if as_json:
        print(json.dumps([{"file": f, "name": r.name, "ranking": r.ranking} for f, r in results]))
        return
    for file, result in results:
        nearest = ", ".join(map(repr, result.ranking[:RUNNERS_UP])) or "none"
        answer = repr(result.name) if result.name else f"a new motion (nearest: {nearest})"
        print(f"{file}: {answer}")


@app.command("list")
def list_concepts(library: LibraryFile, as_json: AsJson = False) -> None:
    """List the concepts."""
    counts = _existing(library).counts()
    if as_json:
        print(json.dumps([{"name": name, "demonstrations": n} for name, n in counts.items()]))
    else:
        lines = [f"{name}: {_counted(count)}" for name, count in counts.items()]
        print("\n".join(lines) or "The library is empty.")


@app.command()
def forget(library: LibraryFile, name: Name) -> None:
    """Remove a concept and its demonstrations."""
    _existing(library).forget(name)
    print(f"Forgot {name!r}.")


@app.command()
def sample(
    actions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ACTION]...", help="Such as wave, bow or 'stir pot' [all 22]."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path(),
    performer: Annotated[int, typer.Option(min=0, max=10**9, help="Which person.")] = 0,
    take: Annotated[int, typer.Option(min=0, max=10**9, help="Which of their tries.")] = 0,
    stream: Annotated[
        bool, typer.Option("--stream", help="One unbroken file, with pauses between the actions.")
    ] = False,
) -> None:
    """Write synthetic performances from the simulated household as CSV, and print their paths."""
    from mm_perception.motion.table import write_table
    from mm_sim import household

    names = [action.replace("_", " ").lower() for action in actions or household.ACTIONS]
    if stream:
        performances = {"stream": household.stream(names, performer, take)[0]}
    else:
        performances = {name: household.perform(name, performer, take) for name in names}
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, performance in performances.items():
            path = out / f"{name.replace(' ', '_')}-p{performer}-t{take}.csv"
            write_table(path, performance)
            print(path)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Give another --out.") from None


def _existing(path: Path, method: str = "default") -> "Library":
    from mm_perception.motion import Library

    library = Library.open(path, method)
    if not path.expanduser().exists():
        raise InputError(f"{path} does not exist. `mm motion teach` makes a library.")
    return library


def _counted(demonstrations: int) -> str:
    return f"{demonstrations} demonstration{'s' * (demonstrations != 1)}"
