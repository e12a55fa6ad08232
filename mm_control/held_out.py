"""Which samples a bundle of arrays has not seen. Its files are known by their contents."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mm_perception.bundle import Bundle
from mm_perception.data.npz import Npz
from mm_perception.data.samples import Samples, training_and_test
from mm_perception.errors import InputError


@dataclass(frozen=True)
class Split:
    """The samples to score a bundle on, and those that it learnt from, if they are still there."""

    training: Samples | None
    test: Samples
    as_in_training: bool  # whether its evidence is of these very samples

    @classmethod
    def of(cls, bundle: Bundle, data: Path | None) -> Self:
        """All of `data`; or, if that is the training file or is not given, what was held out."""
        told, digests = bundle.recipe["data"], bundle.recipe["digests"]
        given = Npz(data).digest if data else None
        files = {}
        for key, digest in digests.items():
            path = Path(told[key])
            if data and digest == given:
                files[key] = data
            elif path.is_file() and Npz(path).digest == digest:
                files[key] = path
            elif key == "path" and data and data.resolve() == path:
                raise InputError(
                    f"{path} has changed since the bundle was trained on it, so nothing tells "
                    "which of its samples are unseen. Train again, or give another file."
                )
        training, test = None, None
        if "path" in files and "test" not in digests:
            training, test = training_and_test(files["path"], None, bundle.rig)
        elif "path" in files:
            training = Samples.load(files["path"], bundle.rig)
        foreign = data if given not in digests.values() else None
        if other := foreign or files.get("test"):
            test = Samples.load(other, bundle.rig, whole=False)
        if test is None:
            raise InputError(
                f"{told.get('test') or told['path']} is gone or has changed. Give --data with its "
                "new place, or with a file of unseen samples."
            )
        warn_of(training, test, bundle.evidence.classes)
        return cls(training, test, not foreign)


def warn_of(training: Samples | None, test: Samples, classes: tuple[str, ...]) -> None:
    """Say what would make scores on these samples mislead."""
    found = []
    if training and (seen := test.count_among(training)):
        found.append(f"{seen} of the {len(test)} held-out samples equal a training sample.")
    if classes and not test.classes():
        found.append("The held-out samples have no `label`, so only alignment is scored.")
    if classes and (new := sorted(set(test.classes()) - set(classes))):
        found.append(f"Training had no class {', '.join(new):.200}. Those samples count as wrong.")
    for warning in found:
        print(f"Warning: {warning}", file=sys.stderr)
