"""Which frames a video holds, and how to know each one again after a seek."""

import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

import av
import numpy as np

from sim2real_endo.datasets.limits import check_count, check_size
from sim2real_endo.errors import UserError
from sim2real_endo.progress import Progress

# Only these, so that a playlist with a video's ending cannot lead FFmpeg to other files or to the network.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,h264,hevc,m4v"
_PROBED_FRAMES = 20
_ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le


@dataclass(frozen=True)
class VideoIndex:
    keys: np.ndarray
    """For each frame in the order shown, its timestamp or, where those cannot be trusted, a hash of its pixels."""
    keyed_by_content: bool
    stamps: np.ndarray
    """Where to seek for each frame, in the stream's own time base."""
    times_s: np.ndarray
    keyframes: np.ndarray
    fps: float
    pixel_aspect: float
    shortfall: str
    """What is missing from a truncated file, or nothing."""

    def key(self, frame: av.VideoFrame) -> int | None:
        return _content_key(frame) if self.keyed_by_content else frame.pts


def _content_key(frame: av.VideoFrame) -> int:
    plane: Any = frame.planes[0]
    rows = np.frombuffer(plane, np.uint8)[: plane.height * plane.line_size].reshape(plane.height, -1)
    pixels = np.ascontiguousarray(rows[:, : frame.width])
    return zlib.crc32(pixels.data) << 31 ^ zlib.adler32(pixels[::4].tobytes())


def open_video(path: Path) -> tuple[Any, Any]:
    """The container and its video stream."""
    try:
        container = av.open(str(path), options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore")
    except av.FFmpegError as error:
        raise UserError(
            f"{path} cannot be opened as a video ({error.strerror}). It may be damaged or cut short: copy it again."
        ) from None
    stream: Any = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        container.close()
        raise UserError(f"{path} holds no video that can be decoded. Convert it to H.264 in an MP4 file.")
    stream.thread_type = "AUTO"
    return container, stream


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    container, stream = open_video(path)
    with container:
        yield container, stream


def _packets(container: Any, *streams: Any) -> Iterator[av.Packet]:
    # Damage ends the file here; the index notices that frames are missing.
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(*streams) if packet.size)


def decode(container: Any, stream: Any) -> Iterator[av.VideoFrame]:
    """Every frame from the present position on that can be decoded."""
    for packet in _packets(container, stream):
        with suppress(av.FFmpegError):
            yield from stream.decode(packet)
    with suppress(av.FFmpegError):
        yield from stream.decode(None)


def index_video(path: Path, progress: Progress) -> VideoIndex:
    """Read the timestamps without decoding, and decode everything only if they do not name the frames."""
    with _opened(path) as (container, stream):
        check_size(stream.width, stream.height, path)
        check_count(stream.frames, path)
        tick_s, pixel_aspect = float(stream.time_base), float(stream.sample_aspect_ratio or 1)
        nominal_fps = float(stream.guessed_rate or 25)
        # These containers stamp only some frames, or stamp them in the order of decoding.
        guessed = container.format.name in ("mpeg", "mpegvideo") or (
            container.format.name in ("avi", "asf") and stream.codec_context.has_b_frames
        )
        stamps, key_stamps, shortfall = _scan(container, stream, path)
    shown = None if guessed else _shown_stamps(path, stamps)
    if shown is None:
        keys, shown, keyframes = _decode_all(path, len(stamps), progress)
    else:
        keys, keyframes = shown, np.flatnonzero(np.isin(shown, key_stamps))
    if not len(keys):
        raise UserError(f"{path} holds no frame that can be decoded. It may be damaged: copy it again.")
    times_s = (shown - shown[0]) * tick_s
    if len(times_s) < 2 or np.diff(times_s).min() <= 0:
        times_s = np.arange(len(keys)) / nominal_fps
    fps = (len(keys) - 1) / float(times_s[-1]) if len(keys) > 1 else nominal_fps
    return VideoIndex(keys, keys is not shown, shown, times_s, keyframes, fps, pixel_aspect, shortfall)


def _scan(container: Any, stream: Any, path: Path) -> tuple[np.ndarray, np.ndarray, str]:
    """The stamps of all packets and of keyframes, and what is missing of the length that the header states."""
    stamps, key_stamps = array("q"), array("q")
    ends: dict[int, int] = {}
    video, count, cut = stream.index, 0, False
    for packet in _packets(container):
        stamp, source = packet.pts or 0, packet.stream_index
        ends[source] = max(ends.get(source, 0), stamp + (packet.duration or 0))
        if source == video:
            count, cut = count + 1, packet.is_corrupt
            check_count(count, path)
            if not packet.is_discard:
                stamps.append(stamp)
            if packet.is_keyframe:
                key_stamps.append(stamp)
    found_s = max((float(end * container.streams[source].time_base) for source, end in ends.items()), default=0)
    stated_s = 0.0  # Where a header states no length, FFmpeg's is an estimate.
    if container.format.name == "avi":
        stated_s = float(stream.frames * stream.time_base)
    elif "matroska" in container.format.name or ("mp4" in container.format.name and not 0 < stream.frames <= count):
        stated_s = (container.duration or 0) / av.time_base
    elif container.format.name == "asf" and _asf_size(path) > path.stat().st_size:
        return np.array(stamps), np.array(key_stamps), "it is smaller than its header says"
    shortfall = "it ends in the middle of a frame" if cut else ""
    if stated_s - found_s > max(0.2, 3 * found_s / max(count, 1)):
        shortfall = f"it should last {stated_s:,.1f} s, but ends after {found_s:,.1f} s"
    return np.array(stamps), np.array(key_stamps), shortfall


def _asf_size(path: Path) -> int:
    """The size that a WMV file's header states, which FFmpeg does not pass on."""
    with path.open("rb") as file:
        properties = file.read(1 << 16).partition(_ASF_FILE_PROPERTIES)[2]
    return int.from_bytes(properties[24:32], "little")


def _shown_stamps(path: Path, stamps: np.ndarray) -> np.ndarray | None:
    """The packets' stamps in the order shown, if the first decoded frames bear them out."""
    order = np.argsort(stamps, kind="stable")
    ordered = stamps[order]
    # Repeated stamps, or a clock that starts again where recordings were joined.
    if not len(stamps) or (np.diff(ordered) == 0).any() or np.abs(order - np.arange(len(order))).max() > 32:
        return None
    with _opened(path) as (container, stream):
        first = [frame.pts for frame in islice(decode(container, stream), _PROBED_FRAMES)]
    if not first or first[0] is None:
        return None
    # A recording may start on frames that lack their keyframe, and may store each field as a packet.
    for shown in (ordered[ordered >= first[0]], ordered[ordered >= first[0]][::2]):
        if shown[:_PROBED_FRAMES].tolist() == first:
            return shown
    return None


def _decode_all(path: Path, expected: int, progress: Progress) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    progress.stage("Indexing the video", expected)
    keys, stamps, keyframes = array("q"), array("q"), array("q")
    with _opened(path) as (container, stream):
        for frame in decode(container, stream):
            if frame.key_frame:
                keyframes.append(len(keys))
            keys.append(_content_key(frame))
            stamps.append(frame.pts or 0)
            progress.advance()
    return np.array(keys), np.array(stamps), np.array(keyframes)
