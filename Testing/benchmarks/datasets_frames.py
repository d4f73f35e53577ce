"""Time reading frames and writing predictions, with a stand-in for the network that costs nothing.

python Testing/benchmarks/datasets_frames.py [speed|scale|cleaning]

`cleaning` needs the real data that SIM2REAL_ENDO_DATA names.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

sys.path.insert(0, str(Path(__file__).parents[1]))

from engine.datasets.recordings import record
from engine.datasets.screens import LINES, Screen, octagon, tissue
from sim2real_endo.datasets.images import encode_image
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.selection import select_for_training
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.options.frames import FrameOptions


def pictures(width, height, count):
    """A drifting, grainy scene in an octagon, beside a column of text."""
    lens = octagon((height, width), width * 3 // 10, 0, width * 2 // 3, height, height // 6)
    screen = Screen(lens, text_at=(width // 50, height // 8)).show()
    scene = cv2.add(tissue(2 * width, height, 0), np.random.default_rng(0).integers(0, 8, (height, 2 * width, 3), "u1"))
    for number in range(count):
        shift = number * max(1, width // 200) % width
        yield cv2.copyTo(scene[:, shift : shift + width], lens.view(np.uint8), screen.copy())


def network(kind, square):
    depth = cv2.GaussianBlur(260 - square[..., 0].astype(np.float32), (0, 0), 3)
    return depth if kind == "depth" else (depth < 100).astype(np.float32)


def predict(source, out, kind="depth", size=256, **settings):
    frames = open_frames(source)
    with PredictionsWriter(out, frames, kind=kind, model={}, overwrite=True, **settings) as writer:
        for frame, square in frames.map(lambda frame: (frame, frame.lens.to_square(frame.rgb, size)), labels=False):
            writer.write(frame, network(kind, square))


def plain_predict(source, out, kind, codec):
    """The usual script. It finds no lens and erases no text."""
    out.mkdir(exist_ok=True)
    capture = cv2.VideoCapture(str(source))
    name = "overlay.webm" if codec == "VP80" else "overlay.mp4"
    video = cv2.VideoWriter(str(out / name), cv2.VideoWriter_fourcc(*codec), 25, (960, 540))
    for number in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT))):
        frame = capture.read()[1]
        values = network(kind, cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA)[..., ::-1])
        values = cv2.resize(values, frame.shape[1::-1])
        stored = (values * 20).astype(np.uint16) if kind == "depth" else (values > 0.5).astype(np.uint8) * 255
        colours = cv2.applyColorMap(cv2.normalize(values, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), cv2.COLORMAP_TURBO)
        overlay = cv2.addWeighted(frame, 0.5, colours, 0.5, 0)
        cv2.imwrite(str(out / f"{number}.png"), stored)
        cv2.imwrite(str(out / f"{number}.jpg"), overlay, [cv2.IMWRITE_JPEG_QUALITY, 90])
        video.write(cv2.resize(overlay, (960, 540)))
    video.release()


def timed(work):
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - processor


def speed(folder, count=150):
    clip = record(
        folder / "clip.mp4",
        pictures(1920, 1080, count),
        "libx264",
        options={"preset": "superfast", "qmax": "30", "qmin": "18"},
    )
    jobs = {"reading, with lens and text": lambda: sum(1 for _ in open_frames(clip).stream())}
    for kind in ("depth", "mask"):
        jobs[f"{kind}: ours"] = partial(predict, clip, folder / "ours", kind)
        jobs[f"{kind}: OpenCV script, same video format"] = partial(plain_predict, clip, folder / "plain", kind, "VP80")
    jobs["depth: OpenCV script, video that browsers refuse"] = partial(
        plain_predict, clip, folder / "plain", "depth", "mp4v"
    )
    print("| 1080p H.264 | Frames/s | Processor ms a frame |\n|---|---|---|")
    for name, job in jobs.items():
        wall_s, processor_s = timed(job)
        print(f"| {name} | {count / wall_s:.1f} | {1000 * processor_s / count:.0f} |", flush=True)


def measure(source, out):
    filtering_s = timed(lambda: select_for_training(open_frames(source)))
    predicting_s = timed(lambda: predict(source, out, size=32))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return *filtering_s, *predicting_s, peak / (2**20 if sys.platform == "darwin" else 2**10)


def scale(folder):
    sources = {}
    files = [encode_image(picture, ".jpg") for picture in pictures(96, 54, 96)]
    for count in (2_000, 20_000):
        sources[f"{count:,} JPEG files"] = source = folder / str(count)
        source.mkdir()
        for number in range(count):
            (source / f"frame {number}.jpg").write_bytes(files[number % len(files)])
    for minutes in (3, 30):
        sources[f"{minutes} minutes of video"] = record(folder / f"{minutes}.mp4", pictures(96, 54, minutes * 1500))
    print("| 96 x 54 pixels | Training filter, s (processor) | Predictions, s (processor) | Peak memory, MB |")
    print("|---|---|---|---|")
    for number, (name, source) in enumerate(sources.items()):
        # A process forked from a fresh server, so that the peak is this input's own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            figures = pool.submit(measure, source, folder / f"out{number}").result()
        print("| {} | {:.1f} ({:.1f}) | {:.1f} ({:.1f}) | {:.0f} |".format(name, *figures), flush=True)


def cleaning(folder, trials=60):
    data = Path(os.environ["SIM2REAL_ENDO_DATA"])
    print(
        "| Set with no text | Frames | Painted over in part | Labelled instrument outside the lens |\n|---|---|---|---|"
    )
    scenes = []
    for name in ("colonoscopy/cvc_clinicdb", "instruments/endovis15", "instruments/robustmis"):
        frames, painted, lost, labelled = open_frames(data / name), 0, 0, 0
        plain = open_frames(data / name, FrameOptions(erase_text=False))
        for frame, before in zip(frames.stream(labels=False), plain.stream(), strict=True):
            painted += not np.array_equal(frame.rgb, before.rgb)
            if before.mask is not None:
                lost, labelled = lost + (before.mask & ~frame.lens.mask).sum(), labelled + before.mask.sum()
            scenes.append(before.rgb[40:250, 70:250])
        print(f"| {name} | {len(frames)} | {painted} | {f'{lost / labelled:.2%}' if labelled else ''} |")
    rng, left = np.random.default_rng(11), {"a single image": [], "one of six frames": []}
    for trial in range(trials):
        ink = planted_text(rng, [(720, 576), (1280, 720), (1920, 1080)][trial % 3], 1 + trial % 4)
        colour = [(255, 255, 255), (235, 235, 235), (80, 255, 80), (255, 255, 0)][rng.integers(4)]
        for number in range(6):
            screen = Image.fromarray(scenes[rng.integers(len(scenes))]).resize(ink.size)
            screen.paste(colour, mask=ink)
            screen.save(folder / f"{number}.bmp")
        for shares, source in zip(left.values(), (folder / "5.bmp", folder), strict=True):
            same = open_frames(source).read(-1).rgb == np.asarray(screen)
            shares.append(same[np.asarray(ink) > 150].all(axis=1).mean())
    print("\n| Text planted on the picture of | Trials | With over 5 % of it left |\n|---|---|---|")
    for name, shares in left.items():
        print(f"| {name} | {trials} | {np.sum(np.array(shares) > 0.05)} |")


def planted_text(rng, size, line_count):
    import matplotlib

    fonts = sorted(Path(matplotlib.get_data_path(), "fonts/ttf").glob("DejaVuS*[sfod].ttf"))
    ink, height = Image.new("L", size), int(size[1] * rng.uniform(0.018, 0.05))
    left, top = rng.integers(10, size[0] // 3), rng.integers(10, size[1] * 2 // 3)
    font = ImageFont.truetype(rng.choice(fonts), height)
    ImageDraw.Draw(ink).multiline_text(
        (left, top), "\n".join(rng.permutation(LINES)[:line_count]), 255, font, spacing=height // 3
    )
    return ink


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores")
    for part in sys.argv[1:] or ("speed", "scale"):
        with tempfile.TemporaryDirectory() as scratch:
            {"speed": speed, "scale": scale, "cleaning": cleaning}[part](Path(scratch))
