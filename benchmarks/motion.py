"""Motion concepts beside their baselines: `python benchmarks/motion.py [PART ...] [--data DIR]`.

With no part, all are run. docs/motion.md explains the protocols and the data folder.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import motion_settings
import numpy as np
from motion_protocols import (
    SETS,
    Clip,
    NearestDtw,
    answers,
    changed,
    from_empty,
    household_clips,
    one_shot,
    print_table,
    ranked_first,
    right,
)

from mm_perception.motion import Demonstration, Library, rotations
from mm_perception.motion.demonstration import interpolate
from mm_perception.motion.spotting import Spotter
from mm_sim import household

Sets = dict[str, list[Clip]]
METHODS = {"Default": Library, "OMCL": partial(Library, "omcl")}


def accuracy(sets: Sets) -> None:
    """The one-shot cross-person protocol."""
    rows: dict[str, list[float]] = {}
    for name, clips in sets.items():
        lessons = one_shot(clips, range(10))
        for method, make in (
            METHODS | {"DTW": partial(NearestDtw, from_head=name == "Quest")}
        ).items():
            first, named = ranked_first(lessons, make)
            rows.setdefault(method, []).append(first)
            if method in METHODS:
                rows.setdefault(f"{method}, also named", []).append(named)
    errors = {method: [*row, 100 - np.mean(row)] for method, row in rows.items()}
    print_table("One shot, another person, % ranked first", [*sets, "Mean error"], errors)


def novelty(sets: Sets) -> None:
    """The test for a new motion."""
    protocols = {
        "Learning from empty, one person": partial(from_empty, seeds=range(100)),
        "Half of the labels taught, another person": lambda clips: changed(
            one_shot(clips, range(10), 0.5), None, every=max(1, len(clips) // 200)
        ),
    }
    for title, protocol in protocols.items():
        rows = {
            f"{name}, {method}": right(answers(protocol(clips), make))
            for name, clips in sets.items()
            for method, make in METHODS.items()
        }
        print_table(f"{title}, % right", ["All", "Known", "New"], rows)


def invariance(sets: Sets) -> None:
    """The default, taught as before, with the clips that are asked changed."""
    rng = np.random.default_rng(0)

    def elsewhere(shown: Demonstration) -> Demonstration:
        angle, size, shift = (
            rng.uniform(-np.pi, np.pi),
            rng.uniform(0.75, 1.25),
            rng.normal(0, 3, 3),
        )
        moved = {
            t: size * rotations.about_z(xyz, angle) + shift for t, xyz in shown.positions.items()
        }
        return Demonstration(shown.times, moved)

    def retimed(shown: Demonstration) -> Demonstration:
        at = np.linspace(*shown.times[[0, -1]], max(6, int(12 * shown.duration)))
        sampled = {t: interpolate(at, shown.times, xyz) for t, xyz in shown.positions.items()}
        return Demonstration(at * rng.uniform(0.5, 2), sampled)

    def only(*trackers: str) -> Callable[[Demonstration], Demonstration]:
        return lambda shown: Demonstration(shown.times, {t: shown.positions[t] for t in trackers})

    changes = {
        "Unchanged": None,
        "Any place, floor and heading; 0.75 to 1.25 times the size; no orientations": elsewhere,
        "12 frames a second, at half to twice the speed": retimed,
        "No head": only("left_hand", "right_hand"),
        "No left hand": only("head", "right_hand"),
        "The right hand alone": only("right_hand"),
    }
    rows = {
        title: [
            ranked_first(changed(one_shot(c, range(10)), change, max(1, len(c) // 70)), Library)[0]
            for c in sets.values()
        ]
        for title, change in changes.items()
    }
    print_table("One shot, another person, a sample of the clips, % ranked first", sets, rows)


def in_household() -> None:
    """Ten simulated performers, in files and in unbroken streams."""
    rows: dict[str, list[float]] = {}
    for context in True, False:
        lessons = changed(one_shot(household_clips(range(10), context=context), range(10)), None, 2)
        for method, make in (METHODS | {"DTW": NearestDtw}).items():
            rows.setdefault(method, []).append(ranked_first(lessons, make)[0])
    print_table("Household (synthetic), % ranked first", ["With context", "Without"], rows)
    library, counts = Library(), np.zeros(4, int)
    for action in household.ACTIONS:
        library.teach(action, household.perform(action, performer=0))
    for performer in range(1, 6):
        shown, spans = household.stream(list(household.ACTIONS), performer)
        spotter, found = Spotter(library), []
        for frame, now in enumerate(shown.times):
            parts = shown.positions, shown.orientations, shown.objects
            values = ({tracker: rows[frame] for tracker, rows in part.items()} for part in parts)
            if spotted := spotter.feed(now, *values, shown.location[frame]):
                found.append((spotted.demonstration.times.mean(), spotted.result.name))
        within = [[name for at, name in found if s.start < at < s.end] for s in spans]
        named = sum(names == [span.action] for names, span in zip(within, spans, strict=True))
        once = sum(len(names) == 1 for names in within)
        counts += len(spans), once, named, len(found) - sum(map(len, within))
    print(
        "\nStreams (synthetic): {} motions, {} found once, {} named, {} in pauses".format(*counts)
    )


def speed() -> None:
    """Each concept is a household clip of about 5 s at 60 Hz, with orientations and context."""
    actions = list(household.ACTIONS)
    clips = [household.perform(actions[n % 22], n // 22) for n in range(1030)]
    asked, rows = clips[1000:], dict[str, list[float]]()

    def note(title: str, call: Callable[[Demonstration], object]) -> None:
        seconds = []
        for clip in asked:
            start = np.array([time.process_time(), time.perf_counter()])
            call(clip)
            seconds.append([time.process_time(), time.perf_counter()] - start)
        rows.setdefault(title, []).extend(1000 * np.median(seconds, axis=0))

    for size in 100, 1000:
        with tempfile.TemporaryDirectory() as folder:
            libraries = {method: make() for method, make in METHODS.items()}
            libraries["Default, with a file"] = Library.open(Path(folder) / "library")
            for method, library in libraries.items():
                for number, clip in enumerate(clips[:size]):
                    library.teach(str(number), clip)
                note(f"{method}: recognise", library.recognize)
                note(f"{method}: teach", lambda clip, library=library: library.teach("more", clip))
    header = "100, CPU", "100, in all", "1000, CPU", "1000, in all"
    print_table("Median milliseconds, by the number of concepts", header, rows)


WITH_DATA = {
    "accuracy": accuracy,
    "novelty": novelty,
    "invariance": invariance,
    "settings": motion_settings.choose,
    "omcl": motion_settings.choose_for_omcl,
}
SYNTHETIC = {"household": in_household, "speed": speed}


def main() -> None:
    """Run the parts that were asked for."""
    every = [*SYNTHETIC, *WITH_DATA]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(every))
    parser.add_argument("--data", type=Path, default=os.environ.get("MM_DATA"))
    arguments = parser.parse_args()
    parts, sets = arguments.parts or every, {}
    if unknown := set(parts) - set(every):
        parser.error(f"no part {unknown.pop()!r}; choose from {', '.join(every)}")
    if set(parts) & set(WITH_DATA):
        if not arguments.data or not arguments.data.is_dir():
            parser.error(
                "give the data sets' folder as --data or MM_DATA, or run household or speed"
            )
        sets = {name: load(arguments.data) for name, load in SETS.items()}
    for part in parts:
        if part in SYNTHETIC:
            SYNTHETIC[part]()
        else:
            WITH_DATA[part](sets)


if __name__ == "__main__":
    main()
