"""`mm recalibrate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mm_perception.errors import InputError

if TYPE_CHECKING:
    from mm_perception.bundle import Bundle

FEWEST_SECONDS = 4.0
CHECKED_TICKS = 2000
FIRST_SEED = 10**12  # beyond the episodes of `mm eval` and of the evidence, below training's


def recalibrate(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped name: metaworld.")],
    data: Annotated[
        Path | None, typer.Option(help="New recordings of the robot at work, with healthy sensors.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Where to write it [in place].")] = None,
    rig: Annotated[str, typer.Option(help="A rig file with the recordings' topics.")] = "",
    episodes: Annotated[
        int, typer.Option(min=4, max=2000, help="How many to collect in a simulated world.")
    ] = 200,
) -> None:
    """Learn anew what healthy readings look like. The policy is not retrained."""
    import tempfile
    from dataclasses import replace

    from mm_perception.bundle import SHIPPED, Bundle, check_destination, locate
    from mm_perception.data.episodes import Episodes
    from mm_perception.health import alarms
    from mm_perception.health.calibration import calibrate

    own, bound = Bundle.load(bundle), Bundle.load(bundle, rig)
    own.check_acts()
    if own.rig.team:
        raise InputError("A team has no health thresholds, so there is nothing to recalibrate.")
    if not out and locate(bundle).parent == SHIPPED:
        raise InputError(f"{bundle} is shipped with mm_control. Give --out for the new copy.")
    out = out or locate(bundle)
    check_destination(out)
    with tempfile.TemporaryDirectory() as folder:
        paths = _read(bound, data, Path(folder)) if data else _play(bound, episodes, Path(folder))
        healthy = Episodes.load(paths, list(bound.rig.sensors))
    seconds = len(healthy) / bound.rig.rate
    for name, present in healthy.present.items():
        if (heard := present.sum() / bound.rig.rate) < FEWEST_SECONDS:
            raise InputError(
                f"There are {heard:.1f} s of readings of {name}. Record every sensor for "
                f"{FEWEST_SECONDS:g} s at the very least, and better a few whole demonstrations."
            )
    new = calibrate(bound, healthy)
    before, after = (alarms.count(its, healthy, CHECKED_TICKS) for its in (bound, new))
    try:
        replace(own, health=new.health).save(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    print(f"Wrote {out}, with health thresholds from {seconds:.0f} s of readings.")
    print(f"Alarms on them before: {before}\nAlarms on them now: {after}")
    print(
        "The policy was not retrained, and its evidence is from before. If a camera has moved or "
        "the room has changed much, it may fail with no alarm: check with `mm eval`, or `mm train`."
    )


def _read(bundle: "Bundle", data: Path, folder: Path) -> list[Path]:
    from mm_control import workers
    from mm_perception.data.opening import open_recording
    from mm_perception.data.replay import replay

    recording = open_recording(data)
    with workers.progress("Reading episodes", recording.episodes) as advance:
        paths = replay(recording, bundle.rig, folder, actions=False, advance=advance)
    for problem in recording.problems:
        print(f"Warning: {problem}", file=sys.stderr)
    return paths


def _play(bundle: "Bundle", count: int, folder: Path) -> list[Path]:
    from mm_control import collection

    if not bundle.rig.world:
        raise InputError("This rig is a real robot. Give --data, with new recordings of it.")
    return collection.healthy(bundle, range(FIRST_SEED, FIRST_SEED + count), folder)
