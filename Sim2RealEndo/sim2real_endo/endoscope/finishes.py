"""What instruments are made of, and what is printed or cut into them."""

import string
from dataclasses import replace

import cv2
import numpy as np

from sim2real_endo.endoscope.chance import log_uniform
from sim2real_endo.endoscope.solids import Colour, Finish

_DARK = (0.01, 0.008, 0.008)
_PIXELS_PER_MM = 6


def _grey(level: float, blueness: float = 0.0) -> Colour:
    return level * (1 - blueness), level, level * (1 + blueness)


def steel(rng: np.random.Generator) -> Finish:
    """From polished to bead-blasted; now and then gilded."""
    colour = (0.7, 0.55, 0.35) if rng.random() < 0.05 else _grey(rng.uniform(0.25, 0.8), rng.uniform(-0.08, 0.1))
    rough = rng.random()
    gloss, shininess = 0.08 + 2 * (1 - rough) ** 2 * rng.random(), 16 + 160 * (1 - rough) ** 2
    return Finish(colour, 1 - 0.3 * rough**2, gloss, shininess, soiling=rng.random())


def matte(rng: np.random.Generator) -> Finish:
    """Black or grey insulation."""
    colour = _grey(log_uniform(rng, 0.006, 0.09), rng.uniform(-0.1, 0.25))
    return Finish(colour, 0, log_uniform(rng, 0.01, 0.15), log_uniform(rng, 8, 80), soiling=rng.random())


def plastic(rng: np.random.Generator, coloured: float = 0.3) -> Finish:
    colours = [(0.05, 0.15, 0.6), (0.05, 0.35, 0.25), (0.8, 0.65, 0.1), (0.3, 0.12, 0.5), (0.3, 0.5, 0.75)]
    white = _grey(rng.uniform(0.3, 0.7), rng.uniform(-0.15, 0.1))
    colour = colours[rng.integers(len(colours))] if rng.random() < coloured else white
    return Finish(colour, 0, log_uniform(rng, 0.2, 2), log_uniform(rng, 40, 300), soiling=rng.random())


def any_shaft(rng: np.random.Generator) -> Finish:
    kind = rng.random()
    finish = matte(rng) if kind < 0.6 else steel(rng) if kind < 0.95 else plastic(rng)
    return lettered(rng, finish) if rng.random() < 0.5 else finish


def lettered(rng: np.random.Generator, finish: Finish) -> Finish:
    """Print an invented maker's mark, name and size along both sides."""
    strip = np.zeros((48, 900), np.uint8)
    name = "".join(rng.choice(list(string.ascii_uppercase), rng.integers(4, 10)))
    text = f"{name.title() if rng.random() < 0.5 else name}  {rng.integers(3, 13)}mm-{rng.integers(20, 46)}cm"
    left, size = int(rng.integers(20, 120)), rng.uniform(0.6, 1.15)
    if rng.random() < 0.5:
        blocks = np.kron(rng.random((3, 3)) < 0.65, np.full((9, 11), 255))
        strip[10:37, left : left + 33], left = blocks, left + 46
    baseline = (left, round(24 + 10 * size))
    cv2.putText(strip, text, baseline, cv2.FONT_HERSHEY_SIMPLEX, size, 255, int(rng.integers(1, 4)), cv2.LINE_AA)
    ink = _grey(rng.uniform(0.4, 0.95)) if max(finish.colour) < 0.2 or rng.random() < 0.25 else _grey(0.03)
    marking = np.tile(strip[::-1].astype(np.float32) / 255, (2, 1))
    return replace(finish, marking=marking, marking_mm=rng.uniform(90, 170), ink=ink)


def banded(finish: Finish, pitch_mm: float, share: float, ink: Colour = _DARK) -> Finish:
    """Rings: the turns of a coil, the teeth of a jaw, or depth marks."""
    marking = (np.arange(24)[None] >= 24 * (1 - share)).astype(np.float32)
    return replace(finish, marking=marking, marking_mm=pitch_mm, ink=ink)


def machined(rng: np.random.Generator, finish: Finish, length_mm: float) -> Finish:
    """Cut the slots, pins and seams of a joint into the last `length_mm`."""
    length = int(length_mm * _PIXELS_PER_MM) + 12
    canvas = np.zeros((48, 2 * length), np.uint8)
    for _ in range(rng.integers(1, 4)):
        start, row = int(rng.integers(length // 2)), int(rng.integers(4, 44))
        end = start + int(rng.integers(length // 4, length // 2 + 2))
        cv2.line(canvas, (start, row), (end, row), 255, int(rng.integers(1, 6)))
    for _ in range(rng.integers(1, 4)):
        centre = int(rng.integers(6, length)), int(rng.integers(8, 40))
        cv2.circle(canvas, centre, int(rng.integers(3, 7)), 255, int(rng.choice([-1, 1, 2])))
    canvas[:, rng.integers(length, size=2)] = 220
    marking = cv2.blur(np.tile(canvas, (2, 1)).astype(np.float32) / 255, (2, 2))
    return replace(finish, marking=marking, marking_mm=canvas.shape[1] / _PIXELS_PER_MM, ink=_DARK)


def perforated(finish: Finish, rows: int) -> Finish:
    """Side holes near the end."""
    canvas = np.zeros((24, 400 * _PIXELS_PER_MM), np.uint8)
    for row in range(rows):
        cv2.circle(canvas, (26 + 22 * row, 12), 5, 255, -1)
    return replace(finish, marking=np.tile(canvas, (4, 1)).astype(np.float32) / 255, marking_mm=400, ink=_DARK)
