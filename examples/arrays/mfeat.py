"""Writes mfeat-train.npz and mfeat-test.npz (every fourth numeral), with the six views as they are.

Usage: python mfeat.py DATA OUT [--validation]

With --validation the test split is left out, and another fourth stands in for it.
"""

import numpy as np
from splits import arguments, save

VIEWS = ("fou", "fac", "kar", "pix", "zer", "mor")


def main() -> None:
    """The labels are written for scoring. The recipe keeps them from the fusion."""
    given = arguments(__doc__)
    file = np.load(given.data / "uci_mfeat/mfeat.npz")
    arrays = {view: file[view] for view in VIEWS} | {"label": file["digit"]}
    fourth = np.arange(len(arrays["label"])) % 4
    held = int(given.validation)
    for split, rows in ("train", fourth > held), ("test", fourth == held):
        save(given.out / f"mfeat-{split}.npz", {n: x[rows] for n, x in arrays.items()})


if __name__ == "__main__":
    main()
