"""Microphones. A reading is the last `window` seconds of sound: mono, from -1 to 1 or int16."""

import array
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from mm_perception.errors import InputError, InvalidReadingError
from mm_perception.kinds import spectra, tones
from mm_perception.kinds.sensor import LARGEST, Decoder, Sensor, finite, numbers

SAMPLE_RATE = 16_000
LOWEST_RATE, HIGHEST_RATE = 4000, 384_000
WINDOW, SHORTEST_WINDOW, LONGEST_WINDOW = 0.25, 0.01, 30  # seconds
FRAMES = 4
FULL_SCALE = 32768  # of 16-bit samples
GAP = 0.5  # seconds without sound, after which the window starts afresh


class Microphone(Sensor):
    """The encoder gets the log power of mel bands, in a few frames of the window.

    With `tones` it gets the strength of those frequencies instead, and a reading may have a column
    for each of several `receivers`.
    """

    TYPES = (
        "mm_msgs/msg/Audio",
        "audio_common_msgs/msg/AudioData",
        "audio_common_msgs/msg/AudioDataStamped",
    )
    TOPIC = "/audio"
    LEARNT = ("window", "frames", "reading_rate", "tones", "receivers")

    device: str | int | None = None  # part of an input device's name, or its index
    window: float | None = Field(default=None, ge=SHORTEST_WINDOW, le=LONGEST_WINDOW)
    frames: int | None = Field(
        default=None, ge=8, le=128
    )  # that overlap, to follow a sound's course
    reading_rate: int | None = Field(default=None, ge=LOWEST_RATE, le=HIGHEST_RATE)
    tones: tuple[PositiveFloat, ...] | None = Field(
        default=None, min_length=1, max_length=128
    )  # Hz
    receivers: int | None = Field(default=None, ge=2, le=32)  # channels that are not mixed to mono
    # Of the device; or of AudioData, which is 16-bit PCM and does not say them itself.
    sample_rate: int | None = Field(default=None, ge=LOWEST_RATE, le=HIGHEST_RATE)
    channels: int | None = Field(default=None, ge=1, le=32)

    @model_validator(mode="after")
    def _check_tones(self) -> Self:
        if not self.tones:
            if self.receivers:
                raise InputError("`receivers` are told apart by a bank of `tones`. Add those.")
            return self
        if self.frames:
            raise InputError("`tones` and `frames` are two ways to hear a sound. Keep one.")
        if max(self.tones) >= self.hertz / 2:
            raise InputError(f"`tones` must be below half the `reading_rate` of {self.hertz} Hz.")
        if np.diff(sorted([0, *self.tones])).min() < (apart := 0.5 / self._seconds):
            raise InputError(
                f"Tones under {apart:.3g} Hz apart cannot be told apart. Remove one, or lengthen "
                "`window`."
            )
        return self

    @property
    def has_driver(self) -> bool:
        """Whether it has a device."""
        return self.device is not None

    @property
    def layout(self) -> tuple[int, ...]:
        """Frames x bands; or the receivers and then their pairs x tones."""
        if self.tones:
            return ((self.receivers or 1) * 3 // 2, len(self.tones))
        return (self.frames or FRAMES, spectra.BANDS)

    @property
    def hertz(self) -> int:
        """The samples a second of a reading."""
        return self.reading_rate or SAMPLE_RATE

    @property
    def length(self) -> int:
        """The samples of a reading."""
        return round(self._seconds * self.hertz)

    @property
    def _seconds(self) -> float:
        return self.window or WINDOW

    def decoder(self) -> Decoder:
        """Joins messages into windows, at the one sample rate whatever the source's."""
        sound, last_rate, last_heard = np.zeros(0), 0, -np.inf

        def decode(message: Any, now: float) -> np.ndarray | None:
            nonlocal sound, last_rate, last_heard
            samples, rate = self._samples(message)
            length = round(self._seconds * rate)
            continues = rate == last_rate and now - last_heard < GAP + len(samples) / rate
            sound = (np.concatenate([sound, samples]) if continues else samples)[-length:]
            last_rate, last_heard = rate, now
            if len(sound) < length:
                return None
            if length == self.length:
                return sound.astype(np.float32)
            # Cutting the spectrum filters and resamples at once.
            resampled = np.fft.irfft(np.fft.rfft(sound, axis=0), self.length, axis=0)
            return (resampled * self.length / length).astype(np.float32)

        return decode

    def _samples(self, message: Any) -> tuple[np.ndarray, int]:
        if hasattr(message, "samples"):
            samples, rate, channels = (
                np.asarray(message.samples),
                message.sample_rate,
                message.channels,
            )
        else:
            data = bytes(getattr(message, "audio", message).data)
            if data[:3] == b"ID3" or (
                data[:2] in (b"\xff\xfb", b"\xff\xf3") and not self.sample_rate
            ):
                raise InvalidReadingError("it is MP3; start audio_capture with format:=wave")
            if not self.sample_rate:
                raise InvalidReadingError("AudioData has no rate; give the sensor `sample_rate`")
            if len(data) % 2:
                raise InvalidReadingError(
                    "it is not 16-bit PCM; start audio_capture with format:=wave"
                )
            samples, rate = np.frombuffer(data, "<i2") / FULL_SCALE, self.sample_rate
            channels = self.channels or 1
        if not (channels and LOWEST_RATE <= rate <= HIGHEST_RATE) or len(samples) % channels:
            raise InvalidReadingError(
                f"{len(samples)} samples are no {channels} channels at {rate} Hz"
            )
        if not (np.abs(samples) < LARGEST).all():
            raise InvalidReadingError("a sample is not finite")
        if self.receivers not in (None, channels):
            raise InvalidReadingError(f"it has {channels} channels for {self.receivers} receivers")
        samples = samples.reshape(-1, channels)
        return samples if self.receivers else samples.mean(1), rate

    def settled(self, reading: np.ndarray) -> Self:
        """The default window."""
        return self.model_copy(update={"window": self._seconds})

    def fill(self, message: Any, reading: np.ndarray) -> None:
        """Put in a block [samples, channels]. A device's driver sets `sample_rate`."""
        message.channels = reading[0].size
        message.sample_rate = message.sample_rate or self.hertz
        message.samples = array.array("f", reading.astype(np.float32).tobytes())

    def preprocess(self, reading: Any) -> np.ndarray:
        """The spectrum of the window. With `frames` it is a clip, which may be of any length."""
        if self.tones:
            scale = FULL_SCALE if np.asarray(reading).dtype.kind == "i" else 1
            return self.preprocess_many(finite(reading)[None] / scale)[0]
        length = self.length
        sound = _clip(numbers(reading, axes=None), length) if self.frames else numbers(reading)
        if len(sound) < length or not (np.abs(sound) < LARGEST).all():
            raise InvalidReadingError(f"it is not {length} or more finite samples")
        if np.asarray(reading).dtype.kind == "i":
            sound = sound / FULL_SCALE
        frames, overlap = self.layout[0], bool(self.frames)
        return spectra.spectrogram(sound[-length:], frames, self.hertz, overlap=overlap).ravel()

    def preprocess_many(self, readings: np.ndarray) -> np.ndarray:
        """A bank of tones takes them all at once."""
        if not self.tones:
            return super().preprocess_many(readings)
        wanted = (self.length, self.receivers) if self.receivers else (self.length,)
        if readings.ndim < 2 or (sounds := readings[:, -self.length :]).shape[1:] != wanted:
            raise InvalidReadingError(f"its shape is {readings.shape[1:]}, not {wanted}")
        sounds = sounds.reshape(len(sounds), self.length, -1).swapaxes(1, 2)
        return tones.levels(sounds, self.tones, self.hertz).reshape(len(sounds), -1)

    def restore(self, ready: np.ndarray) -> np.ndarray:
        """A sound with about this spectrum."""
        if self.tones:
            levels = ready.reshape(self.layout)[: self.receivers or 1]
            return tones.sound_of(levels, self.tones, self.length, self.hertz).squeeze()
        return spectra.sound_of(ready.reshape(self.layout), self.length, self.hertz)


def _clip(sound: np.ndarray, length: int) -> np.ndarray:
    """Mono, and `length` long: its loudest stretch, or itself between silences."""
    if sound.ndim not in (1, 2):
        raise InvalidReadingError(f"its shape is {sound.shape}, not samples and any channels")
    if sound.ndim == 2:
        sound = sound.mean(int(np.argmin(sound.shape)))
    if (spare := length - len(sound)) >= 0:
        return np.pad(sound, (spare // 2, spare - spare // 2))
    energy = np.r_[0, np.square(sound).cumsum()]
    return sound[int(np.argmax(energy[length:] - energy[:-length])) :][:length]
