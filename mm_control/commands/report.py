"""`mm report`."""

from pathlib import Path
from typing import Annotated

import typer

from mm_perception.errors import InputError

MAX_BUNDLES = 10


def report(
    bundles: Annotated[list[str], typer.Argument(help="Folders, or shipped names.")],
    out: Annotated[Path, typer.Option(help="The page's file.")] = Path("runs/report.html"),
    episodes: Annotated[
        int, typer.Option(min=2, max=20_000, help="For each fault and dropout rate, in a world.")
    ] = 18,
    seed: Annotated[int, typer.Option(min=0, max=10**9, help="The first episode's seed.")] = 0,
    data: Annotated[
        Path | None, typer.Option(help="Recordings or an .npz [what was held out in training].")
    ] = None,
) -> None:
    """Write one HTML page that says which sensors can be lost. Several bundles are compared."""
    from mm_control.report import findings, page
    from mm_perception.bundle import Bundle, locate
    from mm_perception.files import check_writable, replacing

    if len(bundles) > MAX_BUNDLES:
        raise InputError(f"A report compares {MAX_BUNDLES} bundles at most. Give fewer.")
    loaded, names = list(map(Bundle.load, bundles)), [locate(name).name for name in bundles]
    if len(set(names)) < len(names):
        names = [f"{number}. {name}" for number, name in enumerate(bundles, 1)]
    if data and all(bundle.rig.world for bundle in loaded):
        raise InputError("A simulated rig is scored in its world. Leave --data out.")
    check_writable(out, ".html")
    seeds = range(seed, seed + episodes)
    text = page.render(
        [findings.measure(*its, seeds, data) for its in zip(names, loaded, strict=True)]
    )
    with replacing(out) as file:
        file.write(text.encode())
    print(f"Wrote {out}.")
