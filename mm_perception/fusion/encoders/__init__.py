"""The encoders: a preprocessed reading in, a flat feature out. A sensor's kind chooses its own."""

from mm_perception.fusion.encoders.encoder import Encoder, PooledEncoder, VectorEncoder
from mm_perception.fusion.encoders.keypoints import KeypointEncoder
from mm_perception.fusion.encoders.pictures import ClipEncoder, PictureEncoder
from mm_perception.fusion.encoders.sequences import SeriesEncoder, SoundEncoder, has_course
from mm_perception.kinds.images import ImageSensor
from mm_perception.kinds.sensor import Sensor

_BY_KIND: dict[str, type[Encoder]] = {
    "camera": PictureEncoder,
    "depth": PictureEncoder,
    "picture": PictureEncoder,
    "clip": ClipEncoder,
    "series": SeriesEncoder,
}


def for_sensor(sensor: Sensor, camera_encoder: str, *, acting: bool) -> Encoder:
    """A robot that is `acting` needs to know where things are, so its cameras give keypoints."""
    if getattr(sensor, "pool", None):
        return PooledEncoder(sensor)
    stem = camera_encoder if sensor.kind == "camera" else "small"
    if isinstance(sensor, ImageSensor) and (acting or stem == "resnet18"):
        return KeypointEncoder(sensor, stem)
    if has_course(sensor):
        return SoundEncoder(sensor)
    if sensor.kind in _BY_KIND:
        return _BY_KIND[sensor.kind](sensor)
    # A robot's wild readings are the health checks' to judge.
    return VectorEncoder(sensor, fenced=sensor.kind == "vector" and not acting)
