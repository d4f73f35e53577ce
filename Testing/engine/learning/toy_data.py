"""Datasets drawn with NumPy alone: the inside of a ridged tube, often with a grey rod across it."""

import cv2
import numpy as np

from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.writer import DatasetWriter

SIMULATED_TISSUE = (0.95, 0.7, 0.6)
REAL_TISSUE = (0.9, 0.4, 0.25)


def draw_frame(random, size, tissue):
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j].astype(np.float32)
    radius = np.hypot(x - random.uniform(-0.5, 0.5), y - random.uniform(-0.5, 0.5))
    depth = 15 / (radius + 0.15) * (1 + 0.1 * np.sin(radius * random.uniform(8, 16)))
    mottle = cv2.resize(random.uniform(0.8, 1, (12, 12)), (size, size), interpolation=cv2.INTER_CUBIC)
    rgb = (np.minimum(1, 18 / depth) * mottle)[..., None] * np.array(tissue)
    mask = np.zeros((size, size), np.uint8)
    if random.random() < 0.75:
        tip = random.uniform(0.3, 0.7, 2) * size
        angle = random.uniform(0, 2 * np.pi)
        base = tip + size * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(mask, tuple(map(int, tip)), tuple(map(int, base)), 1, size // 6)
    rgb[mask > 0], depth[mask > 0] = np.array([0.9, 0.95, 1]) * random.uniform(0.4, 0.8), 10
    return (rgb.clip(0, 1) * 255).astype(np.uint8), depth.astype(np.float32), mask > 0


def write_dataset(folder, count=24, size=64, seed=0, case_id="case", masks=True, distances_mm=None, dropped=None):
    random = np.random.default_rng(seed)
    centre = (size - 1) / 2
    camera = {
        "model": "pinhole",
        "width": size,
        "height": size,
        "fx": size / 3,
        "fy": size / 3,
        "cx": centre,
        "cy": centre,
    }
    writer = DatasetWriter(folder, frame_count=count, camera=camera, case_id=case_id, recipe={"seed": seed})
    for index in range(count):
        rgb, depth, mask = draw_frame(random, size, SIMULATED_TISSUE)
        writer.write(index, rgb, depth, mask if masks else None)
    writer.finish(distances_mm=distances_mm, dropped=dropped)
    return folder


def write_real_frames(folder, count=16, size=80, seed=100, labels=None):
    """Frames of another colour, in `images/`. `labels` may be "masks" or "depth" (in hundredths of a millimetre)."""
    random = np.random.default_rng(seed)
    for name in ("images", *[labels] * bool(labels)):
        (folder / name).mkdir(parents=True)
    for index in range(count):
        rgb, depth, mask = draw_frame(random, size, REAL_TISSUE)
        write_image(folder / "images" / f"{index}.png", rgb)
        if labels:
            write_image(
                folder / labels / f"{index}.png", mask if labels == "masks" else (depth * 100).astype(np.uint16)
            )
    return folder
