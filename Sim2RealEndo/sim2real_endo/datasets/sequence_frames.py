"""Sequences as Slicer (.seq.nrrd) and PLUS (.seq.mha, .igs.mha) save them, without loading them whole."""

import math
import re
import tempfile
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from sim2real_endo.datasets.frames import Frame, content_id, frame_name
from sim2real_endo.datasets.images import as_rgb
from sim2real_endo.datasets.limits import check_count, check_size
from sim2real_endo.datasets.real_frames import RealFrames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress

SEQUENCE_ENDINGS = (".nrrd", ".mha")

_TYPES = {
    **dict.fromkeys(("unsigned char", "uchar", "uint8", "uint8_t", "MET_UCHAR"), "u1"),
    **dict.fromkeys(("unsigned short", "ushort", "uint16", "uint16_t", "MET_USHORT"), "u2"),
}
_CHUNK = 1 << 20


@dataclass(frozen=True)
class _Header:
    dtype: np.dtype
    shape: tuple[int, ...]
    """Slowest axis first, with no axis of length 1 but that of the frames."""
    frame_axis: int
    compressed: bool
    times: list[str]


def _fields(file: IO[bytes]) -> dict[str, str]:
    fields = {}
    while "ElementDataFile" not in fields and (line := file.readline(64 * _CHUNK).decode("latin-1").strip()):
        if match := re.match(r"([^:=#]+?)\s*(?::=|:|=)\s*(.*)", line):
            fields[match[1]] = match[2]
    return fields


def _read_header(fields: dict[str, str]) -> _Header:
    stamps = [value for name, value in fields.items() if re.fullmatch(r"Seq_Frame\d+_Timestamp", name)]
    if "DimSize" in fields:
        sizes = [int(fields.get("ElementNumberOfChannels", 1)), *map(int, fields["DimSize"].split())]
        listed = len(sizes) - 1 if any(name.startswith("Seq_Frame") for name in fields) else None
        kind, compressed = fields["ElementType"], fields.get("CompressedData") == "True"
        big_endian = "True" in (fields.get("BinaryDataByteOrderMSB"), fields.get("ElementByteOrderMSB"))
        attached = fields["ElementDataFile"] == "LOCAL"
    else:
        sizes = [int(size) for size in fields["sizes"].split()]
        kinds = fields["kinds"].split()
        listed = max((axis for axis, kind in enumerate(kinds) if kind in ("list", "time")), default=None)
        kind, compressed = fields["type"], {"raw": False, "gzip": True, "gz": True}[fields["encoding"]]
        big_endian, attached = fields.get("endian") == "big", "data file" not in fields
        stamps = stamps or (fields.get("axis 3 index values") or fields.get("axis 0 index values") or "").split()
    if listed is None or not attached:
        raise ValueError
    axes = [axis for axis in reversed(range(len(sizes))) if sizes[axis] != 1 or axis == listed]
    shape = tuple(sizes[axis] for axis in axes)
    picture = [sizes[axis] for axis in axes if axis != listed]
    if min(shape) < 1 or len(picture) not in (2, 3) or max(picture[2:], default=1) > 4:
        raise ValueError
    timed = "DimSize" in fields or '"s"' in fields.get("units", "") or "Seq_Frame0000_Timestamp" in fields
    dtype = np.dtype((">" if big_endian else "<") + _TYPES[kind])
    return _Header(dtype, shape, axes.index(listed), compressed, stamps if timed else [])


class SequenceFrames(RealFrames):
    def __init__(self, path: Path, options: FrameOptions, progress: Progress) -> None:
        super().__init__(path, options, progress)
        with path.open("rb") as file:
            try:
                self._header = header = _read_header(_fields(file))
                times_s = np.array(header.times, float)
            except (KeyError, ValueError):
                raise UserError(
                    f"{path} is not a sequence of 8- or 16-bit pictures in one file. In Slicer, save the video's "
                    "sequence node as .seq.nrrd."
                ) from None
            self._data_start = file.tell()
        count = header.shape[header.frame_axis]
        height, width, *_ = (size for axis, size in enumerate(header.shape) if axis != header.frame_axis)
        check_size(width, height, path)
        check_count(count, path)
        self.names = [frame_name(index) for index in range(count)]
        self.groups = [content_id([path])] * count
        self.fps = 25.0
        if len(times_s) == count > 1 and np.diff(times_s).min() > 0:
            self.times_s = times_s - times_s[0]
            self.fps = (count - 1) / float(times_s[-1] - times_s[0])
        self._unpacked: IO[bytes] | None = None
        self._lock = threading.Lock()
        if not header.compressed:
            self._check_length(path.stat().st_size - self._data_start)

    @property
    def _data_bytes(self) -> int:
        return math.prod(self._header.shape) * self._header.dtype.itemsize

    def _check_length(self, found: int) -> None:
        if found < self._data_bytes:
            raise UserError(f"{self.path} is truncated or damaged: some of its frames are missing. Copy it again.")

    def _unpack(self) -> IO[bytes]:
        """A compressed stream has no random access, so it goes to a temporary file once."""
        unpacked = tempfile.TemporaryFile()  # noqa: SIM115
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        with self.path.open("rb") as file:
            file.seek(self._data_start)
            try:
                while not stream.eof and (packed := stream.unconsumed_tail or file.read(_CHUNK)):
                    unpacked.write(stream.decompress(packed, 16 * _CHUNK))
                unpacked.write(stream.flush())
            except zlib.error:
                self._check_length(0)
        unpacked.flush()
        self._check_length(unpacked.tell())
        return unpacked

    def files(self) -> list[Path]:
        return [self.path]

    def close(self) -> None:
        with self._lock:
            if self._unpacked:
                self._unpacked.close()
            self._unpacked = None

    def begin(self, index: int, labels: bool) -> Callable[[], Frame]:
        screen = self._screen(index)
        return lambda: self._frame(index, screen)

    def _screen(self, index: int) -> np.ndarray:
        header = self._header
        with self._lock:
            if header.compressed:
                self._unpacked = self._unpacked or self._unpack()
            start = 0 if self._unpacked else self._data_start
            data = np.memmap(self._unpacked or self.path, header.dtype, "r", start, header.shape)
        return as_rgb(
            np.array(np.moveaxis(data, header.frame_axis, 0)[index], header.dtype.newbyteorder("=")), self.path
        )
