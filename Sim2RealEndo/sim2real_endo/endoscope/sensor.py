"""From light to a video frame: blur, exposure, response and noise. None of it touches depth or masks."""

from functools import cache

import cv2
import numpy as np

from sim2real_endo.endoscope.canvas import USUAL_PX
from sim2real_endo.endoscope.chance import chance
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.look import CameraLook
from sim2real_endo.endoscope.patterns import clouds
from sim2real_endo.endoscope.vectors import constant, dot_planes, ramp

_LUMA = constant([0.3, 0.59, 0.11])


def _blur(planes: np.ndarray, sigma_px: float) -> np.ndarray:
    size = planes.shape[:0:-1]
    shrink = int(sigma_px / 1.2)
    if shrink < 2:
        return np.stack(
            [cv2.GaussianBlur(plane, (2 * int(2.2 * sigma_px + 0.5) + 1,) * 2, sigma_px) for plane in planes]
        )
    small = [max(side // shrink, 2) for side in size]
    shrunk = (cv2.resize(plane, small, interpolation=cv2.INTER_AREA) for plane in planes)
    return np.stack([cv2.resize(cv2.GaussianBlur(plane, (0, 0), sigma_px / shrink), size) for plane in shrunk])


def _smear(planes: np.ndarray, grid: np.ndarray, steps_px: list[np.ndarray]) -> np.ndarray:
    """For each (2, h, w) step in turn, the mean of the samples one step to either side of each pixel."""
    picture = cv2.merge([*planes, planes[0]])
    for step in steps_px:
        ahead, behind = (
            cv2.remap(picture, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for at in (grid + step, grid - step)
        )
        picture = np.add(ahead, behind, out=ahead)
    return cv2.transpose(picture.reshape(-1, 4))[:3].reshape(planes.shape) * 0.5 ** len(steps_px)


def _along_outlines(range_mm: np.ndarray) -> np.ndarray:
    """A short step along each edge in depth. One ray a pixel leaves stairs there, which a smear this way removes."""
    level = cv2.GaussianBlur(np.log(range_mm), (3, 3), 0)
    along = np.stack([cv2.Sobel(level, -1, 0, 1), -cv2.Sobel(level, -1, 1, 0)])
    edge = np.minimum(cv2.blur(np.abs(cv2.Laplacian(level, -1)), (3, 3)) * 40, 1)
    return along * (0.8 * edge / np.sqrt(dot_planes(along, along) + 1e-9))


def smoke_over(light: np.ndarray, range_mm: np.ndarray, amount: float, drift: np.ndarray) -> np.ndarray:
    """Veil the scene with a lit cloud. `drift` is two numbers that move it."""
    shift = np.array([[0.2, 0, drift[0] % 1 * 256], [0, 0.2, drift[1] % 1 * 256]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cloud = cv2.warpAffine(_smoke(), shift, (256, 256), flags=flags, borderMode=cv2.BORDER_WRAP)
    cloud = np.exp(0.6 * cv2.resize(cloud, range_mm.shape[::-1]))
    veil = 1 - np.exp(-amount * cloud * np.minimum(range_mm / 90, 2))
    return light + veil * (constant([0.85, 0.68, 0.75]) * float(np.median(light[0, ::8, ::8])) - light)


@cache
def _smoke() -> np.ndarray:
    return clouds(chance(0, "smoke"), 256, 90, 6, 1.3)


@cache
def _grain() -> np.ndarray:
    """Noise as video has it: fine in brightness, and coarser in colour."""
    rng = chance(0, "grain")
    colour = np.stack([0.5 * clouds(rng, 512, 12, 3.5, 0) for _ in range(3)])
    return colour + clouds(rng, 512, 3, 1.5, 0)


class Sensor:
    def __init__(self, inside: np.ndarray, canvas: Lens) -> None:
        """`inside` is the (h, w) part of the frame that the lens and its border leave. Light comes on the `canvas`."""
        height, width = canvas.height, canvas.width
        self._inside = cv2.merge([inside.astype(np.uint8) * np.uint8(255)] * 3)
        self._scale = width / USUAL_PX
        frame_scale, share = inside.shape[1] / USUAL_PX, width / inside.shape[1]
        self._softness, self._sharpening_px = max(frame_scale, 1) ** 0.7 * share, 1.2 * frame_scale**0.5 * share
        inside = cv2.resize(inside.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        self._grid = np.mgrid[:height, :width][::-1].astype(np.float32, order="C")
        from_centre = self._grid - constant([(width - 1) / 2, (height - 1) / 2])
        self._corner = dot_planes(from_centre, from_centre) * (4 / (width**2 + height**2))
        beyond = [(0, max(side - 256, 0)) for side in (height, width)]
        self._grain = np.pad(_grain(), [(0, 0), *beyond], "wrap")
        self._metered = np.flatnonzero(inside)[:: max(int(inside.sum()) // 2000, 1) | 1]

    def develop(
        self,
        look: CameraLook,
        light: np.ndarray,
        range_mm: np.ndarray,
        motion_px: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """(h, w, 3) uint8 RGB. `motion_px` is (2, h, w): how far the picture moves in one frame."""
        light = light * (1 - look.vignette * self._corner)
        light *= self._gain(look, light)
        # Highlights are far brighter than white; unlimited, any blur would spread them over the picture.
        np.minimum(light, 2.2, out=light)
        steps_px = [_along_outlines(range_mm)]
        if motion_px is not None and look.shutter:
            longest_px = float(np.abs(motion_px[:, ::8, ::8]).max()) * look.shutter
            if longest_px > 1:
                rounds = min(int(np.log2(longest_px)) + 1, 3)
                steps_px += [motion_px * (look.shutter * 0.5 ** (turn + 2)) for turn in range(rounds)]
        light = _smear(light, self._grid, steps_px)
        picture = self._respond(look, self._focus(look, light, range_mm))
        if look.noise:
            picture += self._noise(rng) * look.noise
        if look.sharpening:
            luma = dot_planes(picture, _LUMA)[None]
            picture += (luma - _blur(luma, self._sharpening_px)) * look.sharpening
        np.clip(picture, 0, 1, out=picture)
        picture *= constant(look.white * 255)
        rgb = cv2.merge(list((picture + 0.5).astype(np.uint8)))
        return cv2.resize(rgb, self._inside.shape[1::-1], interpolation=cv2.INTER_CUBIC) & self._inside

    def _gain(self, look: CameraLook, light: np.ndarray) -> float:
        """Auto exposure, between metering the average and metering the peaks. It has no memory of other frames."""
        levels = np.sort(light.reshape(3, -1)[:, self._metered].max(axis=0))
        average = float(np.sqrt(levels).mean()) ** 2
        peak = float(levels[int(0.8 * len(levels)) : int(0.98 * len(levels)) + 1].mean()) / 2.5
        return look.brightness / max(average + look.peak_metering * (peak - average), 1e-4)

    def _focus(self, look: CameraLook, light: np.ndarray, range_mm: np.ndarray) -> np.ndarray:
        light = _blur(light, look.softness_px * self._softness)
        if look.defocus:
            confusion = np.abs(look.focus_mm / range_mm - 1) * (0.45 * look.defocus)
            share = _blur(np.minimum(np.square(confusion), 1)[None], 1.2 * self._scale)
            light += (_blur(light, 2.4 * self._scale) - light) * share
        if look.glare:
            light += _blur(light, 10 * self._scale) * look.glare
        return light

    def _respond(self, look: CameraLook, light: np.ndarray) -> np.ndarray:
        # Light that overfills one channel spills into the others, so overexposure ends in white.
        light += 0.22 * np.maximum(light.max(axis=0) - 0.9, 0)
        light *= (1 + 0.6 * look.shoulder) / (1 + look.shoulder * light)
        picture = np.exp(np.log(np.clip(light, 1e-6, 1)) * (1 / look.gamma))
        luma = dot_planes(picture, _LUMA)
        # Video processors drain the colour from shadows, where it would be mostly noise.
        saturation = look.saturation * (1 - look.grey_shadows * ramp(luma, 0.42, 0))
        picture *= saturation * (1 - look.black)
        picture += luma * (1 - saturation) * (1 - look.black) + look.black
        return picture

    def _noise(self, rng: np.random.Generator) -> np.ndarray:
        height, width = self._corner.shape
        top, left = rng.integers(256, size=2)
        return self._grain[:, top : top + height, left : left + width]
