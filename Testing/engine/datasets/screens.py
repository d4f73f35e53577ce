"""Made-up processor screens whose lens area and text are known."""

from dataclasses import dataclass

import cv2
import numpy as np

LINES = ("DOE, JANE", "ID 4471902", "12/03/1961", "Dr. Roe 10:42")


def tissue(width, height, seed, dark_at=None):
    """Reddish blotches. `dark_at` (x, y, radius) fades them to pure black there, as a lumen does."""
    rng = np.random.default_rng(seed)
    shade = sum(cv2.resize(rng.random((n, n), np.float32), (width, height), interpolation=2) / 2 for n in (5, 17))
    shade = 0.35 + 0.6 * np.clip(shade, 0, 1)
    if dark_at:
        y, x = np.ogrid[:height, :width]
        shade = shade * np.clip(np.hypot(x - dark_at[0], y - dark_at[1]) / dark_at[2] - 1, 0, 1) ** 2
    return (shade[..., None] * (235, 130, 105)).astype(np.uint8)


def octagon(shape, left, top, width, height, cut):
    y, x = np.ogrid[: shape[0], : shape[1]]
    across, down = np.minimum(x - left, left + width - 1 - x), np.minimum(y - top, top + height - 1 - y)
    return (across >= 0) & (down >= 0) & (across + down >= cut)


def disc(shape, x, y, radius):
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(columns - x, rows - y) <= radius


@dataclass
class Screen:
    lens: np.ndarray
    background: tuple = (0, 0, 0)
    text_at: tuple | None = None
    inset: tuple | None = None
    inset_colour: tuple | None = (20, 140, 110)
    """None is a second picture."""

    @property
    def visible(self):
        return self.lens & ~self.inset_mask

    @property
    def inset_mask(self):
        mask = np.zeros_like(self.lens)
        if self.inset:
            left, top, width, height = self.inset
            mask[top : top + height, left : left + width] = True
        return mask

    @property
    def text(self):
        ink = np.zeros(self.lens.shape, np.uint8)
        scale = len(ink) / 1000
        for number, line in enumerate(LINES if self.text_at else ()):
            origin = self.text_at[0], self.text_at[1] + round(44 * scale * number)
            cv2.putText(ink, line, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, max(1, round(2 * scale)))
        return ink > 127

    def show(self, seed=0, dark_at=None):
        height, width = self.lens.shape
        rgb = np.where(self.lens[..., None], tissue(width, height, seed, dark_at), np.uint8(self.background))
        rgb[self.inset_mask] = self.inset_colour or tissue(width, height, seed + 99)[self.inset_mask][:, ::-1]
        rgb[self.text] = 255
        return rgb


WIDE, PAL = (540, 960), (576, 720)
SCREENS = {
    "octagon beside a text column": Screen(octagon(WIDE, 330, 10, 600, 520, 90), text_at=(20, 60)),
    "octagon and a separate inset": Screen(
        octagon(WIDE, 330, 10, 600, 520, 90), (16,) * 3, (20, 60), (20, 330, 270, 200)
    ),
    "octagon touched by an inset": Screen(
        octagon(WIDE, 330, 10, 600, 520, 90), (0,) * 3, (20, 60), (80, 200, 250, 200)
    ),
    "octagon under an inset": Screen(octagon(PAL, 60, 20, 630, 540, 110), inset=(30, 390, 210, 170)),
    "octagon under a black box": Screen(
        octagon(PAL, 0, 0, 720, 576, 150), inset=(0, 380, 230, 196), inset_colour=(0,) * 3
    ),
    "clipped circle and a second picture": Screen(
        disc(WIDE, 340, 270, 320), (0,) * 3, (730, 50), (700, 330, 240, 190), None
    ),
    "text against the rim": Screen(octagon(WIDE, 200, 20, 560, 500, 50), text_at=(762, 200)),
    "circle off centre": Screen(disc(PAL, 250, 330, 300), (6, 6, 8), text_at=(580, 40)),
    "small circle": Screen(disc(WIDE, 500, 260, 150), text_at=(20, 60)),
    "letterbox": Screen(octagon(PAL, 0, 90, 720, 400, 0), text_at=(20, 510)),
    "blue surround": Screen(octagon(WIDE, 300, 40, 540, 460, 70), (20, 40, 110), text_at=(40, 80)),
    "no border": Screen(np.ones(PAL, bool)),
}
