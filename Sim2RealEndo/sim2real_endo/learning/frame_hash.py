"""A 16-byte hash of a frame that survives resizing and compression, and from which no picture can be made.

Each bit says on which side of a fixed plane the frame's signature lies (Charikar 2002). Model files store these, so
neither the planes nor the signature may ever change.
"""

import hashlib
from functools import cache

import numpy as np

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.selection import signature

HASH_BYTES = 16
_MOST_DIFFERING_BITS = 10


@cache
def _planes(length: int) -> np.ndarray:
    noise = np.frombuffer(hashlib.shake_128(b"sim2real-endo").digest(HASH_BYTES * length), np.uint8)
    return np.unpackbits(noise).reshape(-1, length).astype(np.float32) * 2 - 1


def frame_hash(frame: Frame) -> np.ndarray:
    detail = signature(frame)
    return np.packbits((_planes(len(detail)) * detail).sum(axis=1) > 0)


def is_among(frame: Frame, hashes: np.ndarray) -> bool:
    differing = np.unpackbits(hashes ^ frame_hash(frame), axis=1).sum(axis=1)
    return bool((differing <= _MOST_DIFFERING_BITS).any())
