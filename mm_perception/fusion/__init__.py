"""The registry of fusion methods. A new one is one file here and one line below.

This package needs the extra `[train]`.
"""

from collections.abc import Mapping
from typing import Any

from mm_perception import documents
from mm_perception.errors import check_known
from mm_perception.fusion.avae import AVAE
from mm_perception.fusion.concat import Concat
from mm_perception.fusion.f2c import F2C
from mm_perception.fusion.gmc import GMC
from mm_perception.fusion.method import Method, Options
from mm_perception.fusion.mmvae import MMVAE
from mm_perception.fusion.muse import MUSE
from mm_perception.fusion.mvae import MVAE
from mm_perception.fusion.smuco import SMuCo

METHODS: dict[str, type[Method]] = {
    "muse": MUSE,
    "gmc": GMC,
    "f2c": F2C,
    "smuco": SMuCo,
    "mvae": MVAE,
    "mmvae": MMVAE,
    "avae": AVAE,
    "concat": Concat,
}


def checked_options(fusion: Mapping[str, Any]) -> Options:
    """A recipe's `fusion`, checked by its method and with that method's defaults."""
    check_known("fusion.method", str(fusion["method"]), METHODS)
    return documents.validate(METHODS[fusion["method"]].Options, fusion, "fusion")
