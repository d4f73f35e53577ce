"""Random draws that depend only on what they are for, so that any frame can be rendered alone and in any order."""

import zlib

import numpy as np


def chance(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(purpose.encode()), index, seed])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sway(rng: np.random.Generator, along: np.ndarray, period: float, channels: int = 1) -> np.ndarray:
    """(n, channels) smooth signals between -1 and 1 that turn about once a `period` and do not repeat."""
    frequency = np.array([0.45, 1.0, 2.3]) * rng.uniform(0.75, 1.3, (channels, 3)) * (2 * np.pi / period)
    phase = rng.uniform(0, 2 * np.pi, (channels, 3))
    return (np.sin(along[:, None, None] * frequency + phase) * [0.45, 0.4, 0.15]).sum(axis=2)
