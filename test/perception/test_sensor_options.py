"""`pool`, `tones` and `history`."""

import numpy as np
import pytest
import torch
from mm_msgs.msg import Audio

from mm_perception.errors import InvalidReadingError
from mm_perception.fusion import METHODS, checked_options, export
from mm_perception.kinds import tones
from mm_perception.kinds.camera import Camera
from mm_perception.kinds.microphone import Microphone
from mm_perception.networks import Networks
from mm_perception.rig import Rig

STEREO = Microphone(kind="microphone", tones=(300, 350), receivers=2, window=0.02)


def test_a_pooled_camera_keeps_each_blocks_mean_grey_whatever_the_pictures_size():
    camera, picture = Camera(kind="camera", size=(16, 32), pool=(2, 8)), np.zeros((64, 32, 3), "u1")
    picture[16:24, 4:8] = 200
    wanted = np.zeros((4, 8, 1))
    wanted[1, 1] = 100
    np.testing.assert_array_equal(camera.preprocess(picture), wanted)
    np.testing.assert_array_equal(camera.preprocess(camera.restore(wanted)), wanted)


def test_tones_that_share_a_bin_of_the_spectrum_are_told_apart_at_each_receiver_through_a_message():
    angles = 2 * np.pi * np.outer(np.arange(320) / 16_000, [300, 350]) + [1, 2]
    amplitudes = np.array([[0.4, 0.0], [0.1, 0.2]])
    STEREO.fill(message := Audio(), 0.1 + np.sin(angles) @ amplitudes.T)
    ready = STEREO.preprocess(STEREO.decoder()(message, 0.0))
    left, right = np.log1p(amplitudes / tones.FAINT)
    np.testing.assert_allclose(ready.reshape(3, 2), [left, right, left - right], atol=1e-3)
    np.testing.assert_allclose(STEREO.preprocess(STEREO.restore(ready)), ready, atol=1e-3)


@pytest.mark.parametrize("reading", [np.zeros(320), np.zeros((9, 2)), np.full((320, 2), np.nan), 1])
def test_a_sound_that_does_not_fit_the_bank_is_invalid(reading):
    with pytest.raises(InvalidReadingError):
        STEREO.preprocess(reading)


@pytest.mark.parametrize("name", METHODS)
def test_a_history_is_the_same_in_training_and_deployed_and_leaves_out_gaps(name):
    sensors = {
        key: {"kind": "vector", "names": ["x", "y"], "history": length}
        for key, length in {"a": 3, "b": None, "c": 2}.items()
    }
    action = {"kind": "continuous", "names": ["x"], "low": [-1], "high": [1]}
    rig = Rig(rate=10, world={"name": "toy"}, sensors=sensors, actions={"arm": action})
    torch.manual_seed(0)
    options = {"method": name} | ({"memory": False} if name == "smuco" else {})
    method = METHODS[name](rig, checked_options(options)).eval()
    values, present = torch.randn(3, 3, 32, 2), torch.rand(3, 32, 3) > 0.3
    readings, sent = dict(zip("abc", values, strict=True)), torch.zeros(3, 32, 1)
    latents, losses = method.unroll(readings, present, sent, None, 1)
    assert all(loss.isfinite() for loss in losses.values())

    first = {key: its[0].numpy() for key, its in readings.items()}
    networks, carry = Networks(export.export(method, {}, first, sent[0].numpy())), None
    for tick, here in enumerate(present.numpy()):
        spoiled = np.where(here.T[..., None], values[:, tick], np.nan)
        given, flags = (dict(zip("abc", its, strict=True)) for its in (spoiled, here.T))
        deployed, carry = networks.fuse(given, carry, np.zeros(1), flags)
    np.testing.assert_allclose(deployed, latents[0, 0].detach(), atol=1e-5)
    whole = present.all(-1).all(0).numpy()
    assert np.abs(networks.fuse(given, None, None, flags)[0] - deployed)[whole].max(1).min() > 1e-5
