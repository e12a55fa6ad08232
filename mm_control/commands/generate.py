"""`mm generate`."""

from pathlib import Path
from typing import Annotated

import typer

from mm_perception.errors import InputError


def generate(
    bundle: Annotated[str, typer.Argument(help="A bundle whose fusion method is generative.")],
    data: Annotated[Path, typer.Argument(help="An .npz file with an array for each given sensor.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("runs/generated"),
    given: Annotated[
        str, typer.Option("--from", help="Sensors, separated by commas [all that the file has].")
    ] = "",
    count: Annotated[int, typer.Option(min=1, max=10_000, help="Of the first samples.")] = 10,
) -> None:
    """Fill in the missing sensors, as pictures, sound files and one .npz."""
    from mm_perception import Perception, media
    from mm_perception.data.npz import Npz

    perception, file = Perception.load(bundle, "cpu"), Npz(data)
    sensors = perception.rig.sensors
    names = [name.strip() for name in given.split(",") if name.strip()]
    perception.rig.check_sensors(names)
    names = names or [name for name in sensors if name in file.headers] or list(sensors)
    if len(set(names)) == len(sensors) and file.count(names):
        raise InputError(f"No sensor is missing. Give --from with some of: {', '.join(sensors)}.")
    file.count(names)
    arrays = {name: file.read(name) for name in names}
    rows = [row for row in range(file.count(names)) if all(on[row] for _, on in arrays.values())]
    if not rows:
        raise InputError(
            f"No sample of {data} has all of {', '.join(names)}. Give fewer to --from."
        )
    rows = rows[:count]
    made = perception.generate({name: values[rows] for name, (values, _) in arrays.items()})
    media.write(out, perception.rig, made, rows)
    source = f"{', '.join(names)} of the first {len(rows)} samples"
    print(f"Wrote {', '.join(made)} to {out}, from {source}.")
