"""The arguments of a run, read and checked before anything starts."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator

from mm_control.arguments import ARGUMENTS
from mm_perception import documents
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known

NODES = ("simulator", "perception", "control", "guard")
MAX_SEED = 10**9  # training and evidence use seeds far above


def absolute_namespace(name: str) -> str:
    """`/mm` for `mm`, if it is a namespace at all."""
    name = "/" + name.strip("/")
    if not re.fullmatch(r"(/[A-Za-z]\w*)+", name, re.ASCII) or "__" in name or len(name) > 100:
        raise InputError(
            f"{name!r:.120} is no ROS namespace. Use up to 100 letters, digits and single "
            "underscores, starting with a letter."
        )
    return name


class Settings(Section):
    """See `ARGUMENTS`, which has the defaults and the meanings."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    bundle: str
    rig: str
    sensors: str
    seed: int = Field(ge=0, le=MAX_SEED)
    episodes: int = Field(ge=0, le=MAX_SEED)
    pace: Literal["realtime", "lockstep"]
    console: int
    provider: Literal["auto", "cpu", "cuda"]
    role: Literal["all", "robot", "compute"]
    namespace: Annotated[str, AfterValidator(absolute_namespace)]
    params_file: str
    use_sim_time: bool
    others: dict[str, dict[str, Any]]  # node: its other parameters, from `params_file`

    @field_validator("console")
    @classmethod
    def _no_console(cls, port: int) -> int:
        if port:
            raise InputError("This version has no web console. Leave it out, or give 0.")
        return port

    @classmethod
    def parse(cls, words: Sequence[str]) -> Self:
        """Read `name:=value` words. They win over `params_file`, which wins over the defaults."""
        given: dict[str, Any] = {}
        for word in words:
            name, separator, value = word.partition(":=")
            if not separator:
                raise InputError(f"Write {word!r} as name:=value, for example seed:=3.")
            check_known("argument", name, ARGUMENTS)
            if name in given:
                raise InputError(f"The argument {name!r} is given twice. Keep one.")
            given[name] = value
        values: dict[str, Any] = {name: default for name, (default, _) in ARGUMENTS.items()}
        others: dict[str, dict[str, Any]] = {node: {} for node in NODES}
        if file := given.get("params_file"):
            namespace = absolute_namespace((values | given)["namespace"])
            values |= _read_parameters(Path(file).expanduser(), namespace, others)
        return documents.validate(cls, values | given | {"others": others}, "Argument")


def _read_parameters(
    path: Path, namespace: str, others: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """The arguments in a ROS parameter file. Other parameters of our nodes go into `others`."""
    arguments: dict[str, Any] = {}
    sections = _sections(documents.read(path), "", path)
    for pattern, parameters in sections:
        for node in (node for node in NODES if fnmatchcase(f"{namespace}/{node}", pattern)):
            for key, value in parameters.items():
                if key in ARGUMENTS and key not in ("namespace", "params_file"):
                    value = ",".join(map(str, value)) if isinstance(value, list) else value
                    if arguments.setdefault(key, value) != value:
                        raise InputError(f"{path} gives {key!r} two values. Keep one.")
                elif key.startswith("qos_overrides"):
                    others[node][key] = value
                else:
                    known = [*ARGUMENTS.keys() - {"namespace", "params_file"}, "qos_overrides"]
                    check_known("parameter", key, sorted(known), str(path))
    if not arguments and not any(others.values()):
        raise InputError(f"{path} sets nothing for the nodes in {namespace}. Put it under `/**:`.")
    return arguments


def _sections(document: Any, name: str, path: Path) -> list[tuple[str, dict[str, Any]]]:
    if not isinstance(document, dict):
        raise InputError(f"{path}: put {name!r} under `/**:` and `ros__parameters:`.")
    sections = []
    for key, value in document.items():
        if key == "ros__parameters" and isinstance(value, dict):
            sections.append((name, value))
        else:
            sections += _sections(value, f"{name}/{key.strip('/')}", path)
    return sections
