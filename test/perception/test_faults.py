import numpy as np
import pytest

from mm_perception import faults
from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds import KINDS

SHAPES = {"camera": (120, 160, 3), "depth": (120, 160), "scan": (360,), "microphone": (4000, 2)}
SHAPES |= {"series": (8, 3), "picture": (8, 8), "clip": (4, 8, 8)}


def sensor_of(kind):
    if kind in ("camera", "depth"):
        return KINDS[kind](kind=kind, size=(40, 30))
    names = {"classes" if kind == "label" else "names": tuple("abcdef")}
    return KINDS[kind](kind=kind, **({} if kind in SHAPES else names)).settled(stream(kind)[0])


def stream(kind, count=40):
    values = np.random.default_rng(0).uniform(0.2, 0.9, (count, *SHAPES.get(kind, (6,))))
    return (values * 255).astype(np.uint8) if kind == "camera" else values


def spoil(fault, kind, seed=0):
    apply = faults.make(fault, sensor_of(kind), seed)
    return [apply(reading, tick / 10) for tick, reading in enumerate(stream(kind))]


def preprocess(kind, reading):
    return sensor_of(kind).preprocess(reading.mean(1) if kind == "microphone" else reading)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fault", ["freeze", "black", "noise", "cover", "shift", "delay"])
def test_a_fault_gives_a_valid_but_different_reading_and_spares_its_input(fault, kind):
    readings, apply = stream(kind, 8), faults.make(fault, sensor_of(kind))
    last = [apply(reading, tick / 10) for tick, reading in enumerate(readings)][-1]
    np.testing.assert_array_equal(readings, stream(kind, 8))
    assert last.shape == readings[-1].shape
    assert not np.array_equal(preprocess(kind, last), preprocess(kind, readings[-1]))


@pytest.mark.parametrize("kind", KINDS)
def test_nan_is_invalid_for_every_kind(kind):
    with pytest.raises(InvalidReadingError):
        preprocess(kind, spoil("nan", kind)[0])


def test_freeze_repeats_the_first_reading_and_delay_trails_by_half_a_second():
    np.testing.assert_array_equal(spoil("freeze", "imu"), stream("imu")[[0] * 40])
    np.testing.assert_array_equal(spoil("delay", "imu")[5:], stream("imu")[:-5])


def test_flicker_loses_some_readings_and_spoils_none():
    passed = [(a, b) for a, b in zip(spoil("flicker", "imu"), stream("imu"), strict=True)]
    kept = [np.array_equal(a, b) for a, b in passed if a is not None]
    assert 10 < len(kept) < 30
    assert all(kept)


def test_cover_hides_two_fifths_on_a_side_that_the_seed_picks():
    hidden = [(spoil("cover", "camera", s)[0] != stream("camera")[0]).any(2) for s in range(6)]
    assert [mask.mean() for mask in hidden] == pytest.approx([0.4] * 6, abs=0.01)
    assert len({mask.tobytes() for mask in hidden}) > 1


def test_noise_survives_shrinking_a_large_picture():
    camera, grey = sensor_of("camera"), np.full((480, 640, 3), 128, np.uint8)
    assert camera.preprocess(faults.make("noise", camera)(grey, 0.0)).std() > 40


def test_an_unknown_fault_lists_the_kinds():
    with pytest.raises(InputError, match="freeze, black, noise, nan, cover, shift, delay, flicker"):
        faults.make("melt", sensor_of("camera"))
