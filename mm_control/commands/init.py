"""`mm init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    out: Annotated[Path, typer.Option(help="The folder for rig.yaml and recipe.yaml.")],
    path: Annotated[
        Path | None, typer.Argument(help="Bags or a LeRobot data set [the live graph].")
    ] = None,
) -> None:
    """Draft a rig and a recipe from recordings, or from the topics that are live now."""
    from mm_control import drafting

    drafting.check_destination(out)
    if path:
        from mm_perception.data.opening import open_recording

        recording = open_recording(path)
    else:
        from mm_control.nodes.glimpse import Glimpse

        recording = Glimpse()
    draft = drafting.draft(recording)
    drafting.write(draft, out, path)
    print(f"Wrote {out / 'rig.yaml'} and {out / 'recipe.yaml'}.")
    for section in "sensors", "actions":
        entries = (f"{name} ({entry['kind']})" for name, entry in draft.rig[section].items())
        print(f"{section.title()}: {', '.join(entries)}.")
    for doubt in recording.problems + draft.doubts:
        print(f"Check: {doubt}")
