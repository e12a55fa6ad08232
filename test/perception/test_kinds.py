import numpy as np
import pytest
from sensor_msgs.msg import Image

from mm_perception.errors import InvalidReadingError
from mm_perception.nodes.stack_node import message_type


@pytest.mark.parametrize("name", ["left", "hand"])
def test_a_reading_survives_its_message(rig, readings, name):
    sensor = rig.sensors[name]
    message = message_type(sensor.MESSAGE)()
    sensor.fill(message, readings[name])
    np.testing.assert_array_equal(sensor.preprocess(sensor.decode(message)), readings[name])


def test_padded_rows_decode_like_packed_ones(rig, readings):
    padded = np.pad(readings["left"].reshape(64, -1), [(0, 0), (0, 8)], constant_values=9)
    message = Image(height=64, width=64, step=200, encoding="rgb8", data=padded.tobytes())
    np.testing.assert_array_equal(rig.sensors["left"].decode(message), readings["left"])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"data": bytes(100)}, "100 bytes"), ({"encoding": "xyz"}, "'xyz'"), ({"step": 1}, "rows of")],
)
def test_a_malformed_image_is_named(rig, fields, reason):
    whole = {"height": 64, "width": 64, "step": 192, "encoding": "rgb8", "data": bytes(64 * 192)}
    with pytest.raises(InvalidReadingError, match=reason):
        rig.sensors["left"].decode(Image(**whole | fields))


def test_a_larger_picture_is_shrunk_to_the_trained_size(rig, readings):
    large = readings["left"].repeat(3, 0).repeat(3, 1)
    np.testing.assert_array_equal(rig.sensors["left"].preprocess(large), readings["left"])
