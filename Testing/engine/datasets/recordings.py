"""Videos in which every frame shows its own number."""

from fractions import Fraction

import av
import numpy as np

from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import Progress

UNTOUCHED = FrameOptions(find_lens=False, erase_text=False)


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, text):
        self.text += text + "\n"


def numbered(number):
    bits = np.array([number >> bit & 1 for bit in range(8)])
    return np.repeat(np.tile(np.repeat(60 + 140 * bits, 16), (64, 1))[..., None], 3, axis=2).astype(np.uint8)


def number_on(rgb):
    cells = rgb[len(rgb) // 2, np.arange(1, 16, 2) * rgb.shape[1] // 16, 1]
    return int(((cells > 130) << np.arange(8)).sum())


def record(path, pictures, codec="mpeg4", ticks=None, options=None, aspect=None, rotation=0, container_options=None):
    """`ticks` are times in 25ths of a second."""
    with av.open(str(path), "w", options=container_options or {}) as container:
        container.metadata["title"] = "Jane Doe 4471902"
        stream = container.add_stream(codec, rate=25, options={"g": "12", "qmax": "6", **(options or {})})
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.height, stream.width = picture.shape[:2]
                stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = number if ticks is None else int(ticks[number]), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
