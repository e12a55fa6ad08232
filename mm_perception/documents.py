"""Strict reading of the YAML that people type, and one wording for what is wrong with it."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mm_perception.errors import InputError, check_known

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 50_000  # with aliases expanded
_NUMBERS = (int, float, int | None, float | None)


class Section(BaseModel):
    """A part of a document. It is immutable, and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                check_known("key", key, cls.model_fields)
                if isinstance(given[key], bool) and cls.model_fields[key].annotation in _NUMBERS:
                    raise InputError(f"{key!r} takes a number, not {given[key]}.")
        return given


S = TypeVar("S", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen:
                problem = f"the key {key.value!r} is repeated; keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
            # Only text can be a key here: `y`, `no` and `on` must not turn into booleans.
            if key.tag != "tag:yaml.org,2002:merge":
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def parse(text: str | bytes, source: str) -> Any:
    """The value of a YAML text. `source` names it in errors."""
    too_deep = InputError(
        f"{source} nests more than {MAX_DEPTH} deep or holds more than {MAX_VALUES} values. "
        "Simplify it."
    )
    try:
        value = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{source} is not valid YAML in UTF-8: {cause}.") from None
    except RecursionError:
        raise too_deep from None
    pending, count = [(value, 0)], 0
    while pending:
        item, depth = pending.pop()
        count += 1
        if depth > MAX_DEPTH or count > MAX_VALUES:
            raise too_deep
        if isinstance(item, dict | list):
            pending += [(x, depth + 1) for x in (item.values() if isinstance(item, dict) else item)]
    return value


def read(path: Path) -> dict[str, Any]:
    """The keys and values of a YAML file."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 1024} kB. Is it the right file?")
    document = parse(text, str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no `key: value` lines. Is it the right file?")
    return document


def validate(section: type[S], document: object, source: str) -> S:
    """`document` as a `section`, or an error that says where in `source` the first fault is."""
    try:
        return section.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            cause = "This key is missing. Add it."
        else:
            cause = f"{fault['msg']}, not {fault['input']!r:.60}."
        place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        raise InputError(f"{source}{place and ', ' + place}: {cause}") from None
