"""How each per-pixel channel of a dataset is stored."""

import struct
from pathlib import Path

import numpy as np

from sim2real_endo.datasets.frames import frame_name
from sim2real_endo.datasets.images import decoding, encode_image, read_image

CHANNELS = ("rgb", "depth", "mask", "polyp_mask", "normals", "flow")
LENS_FILE = "lens.png"
POSES_FILE = "poses.txt"

_FLOW_HEADER = struct.Struct("<4sii")


def channel_path(folder: Path, channel: str, index: int) -> Path:
    return folder / channel / (frame_name(index) + (".flo" if channel == "flow" else ".png"))


def encode_channel(channel: str, values: np.ndarray) -> bytes:
    """Depth comes already in 16-bit steps."""
    if channel == "flow":
        return _FLOW_HEADER.pack(b"PIEH", values.shape[1], values.shape[0]) + values.astype("<f4").tobytes()
    if channel == "normals":
        present = values.any(axis=2, keepdims=True)
        values = (np.rint((np.clip(values, -1, 1) + 1) * 32767.5) * present).astype(np.uint16)
    return encode_image(values != 0 if channel.endswith("mask") else values)


def read_channel_file(channel: str, path: Path) -> np.ndarray:
    if channel == "flow":
        with decoding(path):
            content = path.read_bytes()
            _, width, height = _FLOW_HEADER.unpack_from(content)
            return np.frombuffer(content, "<f4", offset=_FLOW_HEADER.size).reshape(height, width, 2).copy()
    values = read_image(path)
    if channel == "normals":
        return (values.astype(np.float32) / 32767.5 - 1) * values.any(axis=2, keepdims=True)
    return values > 0 if channel.endswith("mask") else values
