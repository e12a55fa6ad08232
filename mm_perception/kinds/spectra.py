"""From sound to the log power of mel bands, and back."""

from functools import cache

import numpy as np

BANDS = 32
SILENCE = 1e-14  # power, below that of the quietest 16-bit noise
AUDIBLE = float(np.log(1e5))  # 50 dB below a sound's peak; what is quieter counts as silence
PHASE_ROUNDS = 30


def spectrogram(sound: np.ndarray, frames: int, rate: int, *, overlap: bool) -> np.ndarray:
    """[frames, BANDS]. Exact silence gives log(SILENCE) in every band."""
    spectra = _spectra(sound, frames, overlap)
    size = len(sound) // frames * (1 + overlap)
    power = np.abs(spectra / size) ** 2
    return np.log(power @ _mel_bands(size, rate) + SILENCE).astype(np.float32)


def sound_of(levels: np.ndarray, length: int, rate: int) -> np.ndarray:
    """A sound with about this spectrogram. Its phases are found by Griffin and Lim's method."""
    frames = len(levels)
    hop = length // frames
    size, filters = 2 * hop, _mel_bands(2 * hop, rate)
    power = np.exp(levels) / np.maximum(filters.sum(0), 1e-6) @ filters.T
    magnitudes, window = size * np.sqrt(power), np.hanning(size)
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, magnitudes.shape)
    for _ in range(PHASE_ROUNDS):
        pieces = np.fft.irfft(magnitudes * np.exp(1j * phases), size) * window
        hops = np.pad(pieces[:, :hop], ((0, 1), (0, 0))) + np.pad(pieces[:, hop:], ((1, 0), (0, 0)))
        joined = (hops / (window[:hop] ** 2 + window[hop:] ** 2)).ravel()
        sound = joined[hop // 2 :][: frames * hop]
        phases = np.angle(_spectra(sound, frames, overlap=True))
    return np.pad(sound / max(np.abs(sound).max(), 1), (length - len(sound), 0)).astype(np.float32)


def _spectra(sound: np.ndarray, frames: int, overlap: bool) -> np.ndarray:
    hop = len(sound) // frames
    pieces = sound[-frames * hop :].reshape(frames, hop)
    if overlap:
        hops = np.pad(pieces.ravel(), (hop // 2, hop - hop // 2)).reshape(-1, hop)
        pieces = np.hstack([hops[:-1], hops[1:]])
    return np.fft.rfft(pieces * np.hanning(pieces.shape[1]))


@cache
def _mel_bands(size: int, rate: int) -> np.ndarray:
    """Triangular filters, [frequency, band]."""
    mels = np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700)
    return np.maximum(
        1 - np.abs(mels[:, None] / mels[-1] * (BANDS + 1) - np.arange(1, BANDS + 1)), 0
    )
