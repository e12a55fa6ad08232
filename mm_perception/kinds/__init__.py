"""The registry of sensor kinds. A new kind is one file here and one line below."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from mm_perception.errors import InputError, check_known
from mm_perception.kinds.camera import Camera
from mm_perception.kinds.depth import Depth
from mm_perception.kinds.imu import Imu
from mm_perception.kinds.joints import Joints
from mm_perception.kinds.label import Label
from mm_perception.kinds.microphone import Microphone
from mm_perception.kinds.picture import Clip, Picture
from mm_perception.kinds.pose import Pose
from mm_perception.kinds.scan import Scan
from mm_perception.kinds.sensor import Sensor
from mm_perception.kinds.series import Series
from mm_perception.kinds.vector import Vector

KINDS: dict[str, type[Sensor]] = {
    "camera": Camera,
    "depth": Depth,
    "microphone": Microphone,
    "joints": Joints,
    "imu": Imu,
    "pose": Pose,
    "scan": Scan,
    "vector": Vector,
    "series": Series,
    "picture": Picture,
    "clip": Clip,
    "label": Label,
}


def _of_its_kind(given: Any) -> Any:
    if isinstance(given, Sensor):
        return given
    if not isinstance(given, Mapping) or "kind" not in given:
        raise InputError(f"A sensor needs the key `kind`. Choose from: {', '.join(KINDS)}.")
    check_known("sensor kind", str(given["kind"]), KINDS)
    return KINDS[given["kind"]].model_validate(given)


AnySensor = Annotated[SerializeAsAny[Sensor], BeforeValidator(_of_its_kind)]
