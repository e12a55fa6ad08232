"""A filter bank for sounds that are made of a few known frequencies.

A least-squares fit tells apart tones that a spectrum of the same window would smear together.
"""

from functools import cache

import numpy as np

FAINT = 0.005  # the amplitude below which a level grows linearly, and not as a logarithm


def levels(sounds: np.ndarray, tones: tuple[float, ...], rate: int) -> np.ndarray:
    """[batch, row, tone] of sounds [batch, receiver, sample]. Silence gives zeros.

    A row for each receiver is followed by one for the difference within each pair of them, first
    less second, which tells where a sound comes from.
    """
    batch, receivers, length = sounds.shape
    parts = sounds.reshape(-1, length) @ _bank(tones, length, rate)
    amplitudes = np.hypot(parts[:, : len(tones)], parts[:, len(tones) :])
    heard = np.log1p(amplitudes / FAINT).reshape(batch, receivers, -1)
    return np.concatenate([heard, heard[:, :-1:2] - heard[:, 1::2]], 1, dtype=np.float32)


def sound_of(heard: np.ndarray, tones: tuple[float, ...], length: int, rate: int) -> np.ndarray:
    """A sound [sample, receiver] with these levels [receiver, tone]."""
    sines = _waves(tones, length, rate)[:, : len(tones)]
    return (sines @ (FAINT * np.expm1(heard)).T).clip(-1, 1).astype(np.float32)


def _waves(tones: tuple[float, ...], length: int, rate: int) -> np.ndarray:
    angles = 2 * np.pi / rate * np.outer(np.arange(length), tones)
    return np.column_stack([np.sin(angles), np.cos(angles), np.ones(length)])


@cache
def _bank(tones: tuple[float, ...], length: int, rate: int) -> np.ndarray:
    """[sample, each sine and each cosine]. A constant is fitted too, and left out."""
    return np.linalg.pinv(_waves(tones, length, rate))[:-1].T.astype(np.float32, order="C")
