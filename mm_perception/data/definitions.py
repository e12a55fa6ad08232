"""Message definitions: those in a bag, those of standard ROS 2, and those that are installed."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from mm_perception.data.storage import ZSTD_MAGIC, decompress

MOST_SPARE_BYTES = 256
SEPARATOR = "=" * 80 + "\n"

Deserialise = Callable[[bytes | memoryview], Any]


def full_name(name: str) -> str:
    """`package/msg/Name`, also for a type that is spelt `package/Name`."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


@lru_cache(maxsize=1024)
def deserialiser(name: str, definition: str) -> Deserialise | None:
    """What turns a payload into a message, or into None if it is malformed.

    The result is None if the type is unknown. Types that `definition` leaves out are looked up
    among the standard ones and then the installed ones.
    """
    name = full_name(name)
    store = get_typestore(Stores.EMPTY)
    try:
        given, types, pending = _parse(definition, name), {}, [name]
        while pending:
            if (part := pending.pop()) not in types:
                types[part] = given.get(part) or _standard().get(part) or _installed_type(part)
                pending += _parts(types[part])
        store.register(types)
        store.get_msgdef(name)
    except Exception:  # the parsers and the code generator raise many kinds
        return deserialiser(name, "") if definition else None

    def deserialise(payload: bytes | memoryview) -> Any:
        try:
            if payload[:4] == ZSTD_MAGIC:  # so it needs no metadata.yaml to say so
                payload = decompress(payload)
            # Fast DDS leaves up to four bytes over for each empty array, which rosbags refuses.
            for spare in range(0, min(MOST_SPARE_BYTES, len(payload)), 4):
                with suppress(SerdeError):
                    return store.deserialize_cdr(memoryview(payload)[: len(payload) - spare], name)
        except Exception:  # generated code, on bytes that may be anything
            pass
        return None

    return deserialise


def installed_definition(name: str) -> str:
    """An installed type's definition with all that it uses, as rosbag2 stores it, or ""."""
    texts, pending = {}, [name]
    try:
        while pending:
            if (part := pending.pop(0)) not in texts:
                texts[part] = _installed_text(part)
                pending += _parts(get_types_from_msg(texts[part], part)[part])
    except Exception:  # not installed as .msg files, or beyond the parser
        return ""
    return texts.pop(name) + "".join(
        f"\n{SEPARATOR}MSG: {part.replace('/msg/', '/')}\n{text}" for part, text in texts.items()
    )


def _parse(definition: str, name: str) -> dict[str, Any]:
    if not definition.strip():
        return {}
    if not definition.startswith(f"{SEPARATOR}IDL: "):
        return get_types_from_msg(definition, name)
    types: dict[str, Any] = {}
    for section in definition.split(SEPARATOR)[1:]:
        # The parser knows no #include, and what is included has a section of its own.
        types |= get_types_from_idl(re.sub(r"(?m)^(IDL: |#include ).*", "", section))
    return types


def _parts(parsed: Any) -> Iterator[str]:
    """The message types among a type's fields."""
    for _, (kind, detail) in parsed[1]:
        if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            kind, detail = detail[0]
        if kind == Nodetype.NAME:
            yield detail


@lru_cache(maxsize=1)
def _standard() -> dict[str, Any]:
    # Later releases store their definitions, so a bag without any is Humble's or older.
    return get_typestore(Stores.ROS2_HUMBLE).fielddefs


def _installed_type(name: str) -> Any:
    return get_types_from_msg(_installed_text(name), name)[name]


def _installed_text(name: str) -> str:
    if re.fullmatch(r"\w+/msg/\w+", name):
        for prefix in *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep), sys.prefix:
            if prefix and (path := Path(prefix, "share", f"{name}.msg")).is_file():
                return path.read_text(encoding="utf-8")
    raise LookupError(name)
