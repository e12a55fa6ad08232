"""The registry of fusion methods. A new one is one file here and one line below.

This package needs the extra `[train]`.
"""

from mm_perception.fusion.concat import Concat
from mm_perception.fusion.f2c import F2C
from mm_perception.fusion.method import Method

METHODS: dict[str, type[Method]] = {
    "f2c": F2C,
    "concat": Concat,
}
