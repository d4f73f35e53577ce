"""Image files to arrays and back. Colour is always in RGB order."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from isal import isal_zlib
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin

from sim2real_endo.datasets.limits import check_size
from sim2real_endo.errors import UserError
from sim2real_endo.storage import write_bytes

IMAGE_ENDINGS = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"})

# Not Image.open, which warns or raises about large images before we can name our own limit.
_HEADER_READERS: dict[bytes, Any] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    b"\xff\xd8": JpegImagePlugin.JpegImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
}
_ENCODER_SETTINGS = {
    ".jpg": [cv2.IMWRITE_JPEG_QUALITY, 90],
    ".tiff": [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_NONE],
}

# OpenCV would print a line about every TIFF tag that it does not like.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class CorruptFrame(UserError):
    """One frame cannot be used, though the others may be."""


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Name the file, whichever of their many exception types the format libraries raise for it."""
    try:
        yield
    except (UserError, MemoryError, ImportError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise CorruptFrame(f"{path} cannot be opened: {error.strerror}.") from None
    except Exception:
        raise CorruptFrame(f"{path} is damaged or is not an image. Restore it from a copy.") from None


def read_image(path: Path) -> np.ndarray:
    """The stored values, upright as a viewer shows them: (h, w) or (h, w, 3), without alpha."""
    with decoding(path):
        content = path.read_bytes()
        if content[:2] in (b"II", b"MM"):
            if (mislabelled := _check_tiff(content, path)) is not None:
                return mislabelled
        else:
            header = _HEADER_READERS[content[:2]](io.BytesIO(content))
            check_size(header.width, header.height, path)
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
        return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def _check_tiff(content: bytes, path: Path) -> np.ndarray | None:
    """Refuse a stack, and decode colour that is tagged as grey, of which OpenCV would return only the red."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page = tiff.pages.first
        check_size(page.imagewidth, page.imagelength, path)
        if len(tiff.pages) > 1 and tiff.pages[1].shape == page.shape:
            raise CorruptFrame(f"{path} is a stack of {len(tiff.pages)} pictures. Save each as a file of its own.")
        if page.photometric != tifffile.PHOTOMETRIC.MINISBLACK or page.samplesperpixel < 3:
            return None
        return np.ascontiguousarray(np.moveaxis(page.asarray(), page.axes.index("S"), -1)[..., :3])


def as_rgb(image: np.ndarray, source: object) -> np.ndarray:
    """Grey, colour or colour with alpha, of 8 or 16 bits, as 8-bit RGB."""
    if image.dtype == np.uint16:
        image = cv2.convertScaleAbs(image, alpha=255 / _white_level(image))
    if image.dtype != np.uint8:
        raise CorruptFrame(f"{source} holds {image.dtype} values. Save frames with 8 or 16 bits, unsigned.")
    image = np.atleast_3d(image)
    return np.repeat(image[..., :1], 3, axis=2) if image.shape[2] < 3 else np.ascontiguousarray(image[..., :3])


def _white_level(image: np.ndarray) -> int:
    """Cameras also put 8, 10 or 12 bits into 16-bit files. Read as 16, those would be black."""
    brightest = np.atleast_3d(image)[..., :3].max()
    level = next(level for level in (255, 1023, 4095, 65535) if brightest <= level)
    return level if level == 65535 or (image % 257).any() else 65535


def read_rgb(path: Path) -> np.ndarray:
    return as_rgb(read_image(path), path)


def encode_image(image: np.ndarray, ending: str = ".png") -> bytes:
    """A file's content, with no metadata. A bool image is stored as 0 and 255."""
    if image.dtype == bool:
        image = image.astype(np.uint8) * np.uint8(255)
    if ending == ".png":
        return _encode_png(image)
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(ending, image, _ENCODER_SETTINGS.get(ending, []))[1].tobytes()


def _encode_png(image: np.ndarray) -> bytes:
    """With ISA-L's deflate, three times as fast as libpng's, which was half of all the time spent on a prediction."""
    if image.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"a PNG cannot hold {image.dtype}")
    height, width, channels = np.atleast_3d(image).shape
    rows = np.ascontiguousarray(image, image.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = 2  # The "up" filter: each byte less the one above it.
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBBxxx", width, height, 8 * image.itemsize, {1: 0, 3: 2, 4: 6}[channels])
    parts = [b"\x89PNG\r\n\x1a\n"]
    for name, data in ((b"IHDR", header), (b"IDAT", isal_zlib.compress(filtered.data, 1)), (b"IEND", b"")):
        parts += [len(data).to_bytes(4), name, data, isal_zlib.crc32(data, isal_zlib.crc32(name)).to_bytes(4)]
    return b"".join(parts)


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, encode_image(image, path.suffix))
