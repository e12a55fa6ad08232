"""The arguments of a run, read and checked before anything starts."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator

from mm_control.access import Access
from mm_control.arguments import ARGUMENTS, Arguments
from mm_control.dds import absolute_namespace
from mm_perception import documents
from mm_perception.documents import Section
from mm_perception.errors import InputError, check_known

NODES = ("simulator", "perception", "control", "guard")
MAX_SEED = 10**9  # training and evidence use seeds far above


def given_arguments(words: Sequence[str], known: Arguments) -> dict[str, Any]:
    """The values in `name:=value` words."""
    given: dict[str, Any] = {}
    for word in words:
        name, separator, value = word.partition(":=")
        if not separator:
            example = "seed:=3" if "seed" in known else "source:=vmc"
            raise InputError(f"Write {word!r} as name:=value, for example {example}.")
        check_known("argument", name, known)
        if name in given:
            raise InputError(f"The argument {name!r} is given twice. Keep one.")
        given[name] = value
    return given


class PageSettings(Section):
    """What every stack with a VR page is told."""

    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    namespace: Annotated[str, AfterValidator(absolute_namespace)]
    vr_port: int = Field(ge=0, le=65535)
    vr_host: str = Field(min_length=1)
    vr_certificate: str
    vr_key: str

    @property
    def page(self) -> Access:
        """Where the page is served."""
        if self.vr_key and not self.vr_certificate:
            raise InputError("vr_key is the key of a certificate. Give vr_certificate:=FILE too.")
        files = (
            file and str(Path(file).expanduser()) for file in (self.vr_certificate, self.vr_key)
        )
        return Access(self.vr_host, self.vr_port, *files)


class Settings(PageSettings):
    """See `ARGUMENTS`, which has the defaults and the meanings."""

    bundle: str
    rig: str
    sensors: str
    seed: int = Field(ge=0, le=MAX_SEED)
    episodes: int = Field(ge=0, le=MAX_SEED)
    pace: Literal["realtime", "lockstep"]
    console: Annotated[int, Field(ge=0, le=65535)] | None  # None: the usual port, or a spare one
    provider: Literal["auto", "cpu", "cuda"]
    role: Literal["all", "robot", "compute"]
    robots: str
    communication: str
    params_file: str
    use_sim_time: bool
    teleop: Literal["right", "left", "off"]
    teleop_scale: float = Field(gt=0, le=20)
    teleop_turn: Annotated[float, Field(ge=-360, le=360)] | Literal["auto"]
    teleop_closed: Literal["auto", "low", "high"]
    teleop_slowdown: float = Field(ge=1, le=20)
    teleop_out: str = Field(min_length=1)
    others: dict[str, dict[str, Any]]  # node: its other parameters, from `params_file`

    @field_validator("teleop", mode="before")
    @classmethod
    def _switch(cls, given: object) -> object:
        """YAML reads `off` as false, and people try `true`."""
        return {"false": "off", "true": "right"}.get(str(given).lower(), given)

    @classmethod
    def parse(cls, words: Sequence[str], known: Arguments = ARGUMENTS) -> Self:
        """Read `name:=value` words. They win over `params_file`, which wins over the defaults."""
        given = given_arguments(words, known)
        values: dict[str, Any] = {
            name: default for name, (default, _) in (ARGUMENTS | known).items()
        }
        values["console"] = None
        others: dict[str, dict[str, Any]] = {node: {} for node in NODES}
        if file := given.get("params_file"):
            namespace = absolute_namespace((values | given)["namespace"])
            given = _read_parameters(Path(file).expanduser(), namespace, others) | given
        settings = documents.validate(cls, values | given | {"others": others}, "Argument")
        if settings.teleop != "off" and "bundle" not in given:  # a person needs none
            return settings.model_copy(update={"bundle": ""})
        return settings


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
