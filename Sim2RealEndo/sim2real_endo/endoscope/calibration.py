"""The lens that the options ask for: a built-in one, or one read from a calibration file."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.endoscope.calibration_files import FISHEYE_NAMES, read_values
from sim2real_endo.endoscope.lens import PLACEMENT, TERMS, Lens, lens_from_dict
from sim2real_endo.endoscope.look_file import read_look_file
from sim2real_endo.errors import UserError
from sim2real_endo.options.render import MAX_SIDE_PX, SimulationOptions
from sim2real_endo.wording import counted

# Bobrow et al. 2023, "Colonoscopy 3D video dataset with paired depth from 2D-3D registration".
_C3VD = {
    "width": 1350,
    "height": 1080,
    "cx": 678.5448,
    "cy": 542.9759,
    "a0": 769.2436,
    "a2": -8.127706e-4,
    "a3": 6.256742e-7,
    "a4": -1.196622e-9,
    "c": 0.99998688,
    "d": 0.00288274,
    "e": -0.00296317,
}
_MODELS = {
    **{name: name for name in TERMS},
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan", "opencv"), "pinhole"),
    **dict.fromkeys(FISHEYE_NAMES, "fisheye"),
    "omnidirectional": "scaramuzza",
}


def lens_for(options: SimulationOptions) -> Lens:
    if lens := _measured_lens(options):
        height = options.height or round(options.size * lens.height / lens.width)
        return lens.fitted(options.size, min(max(height, 16), MAX_SIDE_PX))
    width, height = options.size, options.height or options.size
    half_angle = math.radians(options.field_of_view or (75 if options.scene == "laparoscopy" else 120)) / 2
    focal = width / 2 / (math.tan(half_angle) if options.lens == "pinhole" else half_angle)
    return Lens(options.lens, width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def _measured_lens(options: SimulationOptions) -> Lens | None:
    if options.look:
        return read_look_file(options.look).lens
    if options.calibration:
        return read_calibration(options.calibration)
    return _lens_from_values(_C3VD) if options.lens == "c3vd" else None


def lens_of_frames(lens: Lens, shape: tuple[int, ...]) -> Lens:
    """A calibrated lens at the size of some frames."""
    height, width = shape[:2]
    if abs(lens.width * height / (lens.height * width) - 1) > 0.01:
        raise UserError(
            f"The lens is for pictures of {lens.width} x {lens.height}, and these frames have another shape, "
            f"{width} x {height}. Calibrate on whole frames like these."
        )
    return lens.resized(width, height)


def read_calibration(path: Path) -> Lens:
    values = read_values(path)
    try:
        lens = _lens_from_values(values)
        _check_sense(lens)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return lens


def _numbers(values: dict[str, Any], name: str) -> np.ndarray:
    try:
        return np.asarray(values[name], float).ravel()
    except (TypeError, ValueError):
        raise UserError(f"The lens's {name} is {values[name]!r}. It must be numbers.") from None


def _lens_from_values(values: dict[str, Any]) -> Lens:
    values = dict(values)
    named = str(values.get("model", "scaramuzza" if "a0" in values else "pinhole")).lower()
    model = _MODELS.get(named, named)
    if "matrix" in values:
        values |= _from_matrix(_numbers(values, "matrix"))
    if "a0" in values:
        values = _from_polynomial(values)
    elif "d" in values:
        values["distortion"] = values.pop("d")
    if "distortion" in values and model in TERMS:
        terms = _numbers(values, "distortion")
        if len(terms) == 4 and terms.any() and "model" not in values:
            raise UserError("Four distortion terms fit both of OpenCV's models. Add model: pinhole or model: fisheye.")
        if terms[len(TERMS[model]) :].any():
            raise UserError(
                f"A {model} lens has the terms {', '.join(TERMS[model])}, and the file has more. Fit again."
            )
        values |= dict(zip(TERMS[model], terms.tolist(), strict=False))
    if "model" not in values and "k4" in values and "p1" not in values:
        raise UserError("k1 to k4 without p1 and p2 suggests a fisheye. Add model: fisheye or model: pinhole.")
    lens = lens_from_dict({**values, "model": model})
    foreign = {"skew", "s1", "s2", "s3", "s4", "xi"}.union(*TERMS.values()).difference(TERMS[model])
    if unused := sorted(name for name in foreign if values.get(name)):
        raise UserError(f"A {model} lens has no {', '.join(unused)}. Name the right model, or fit again without.")
    return lens


def _from_matrix(matrix: np.ndarray) -> dict[str, float]:
    if len(matrix) != 9:
        raise UserError(f"The camera matrix has {counted(len(matrix), 'number')}. It needs 9.")
    fx, skew, cx, below, fy, cy, *last = matrix.tolist()
    if below or last != [0, 0, 1]:
        raise UserError("The camera matrix must read fx 0 cx, 0 fy cy, 0 0 1. Transpose it, or put it in that order.")
    return {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "skew": skew}


def _from_polynomial(values: dict[str, Any]) -> dict[str, Any]:
    """Scaramuzza's terms in pixels, as C3VD gives them, made independent of the picture's size."""
    given = {"c": 1.0, **dict.fromkeys(("d", "e", *(f"a{power}" for power in range(1, 7))), 0.0)}
    given |= {name: values[name] for name in (*given, "a0") if name in values}
    if wrong := [name for name, value in given.items() if not isinstance(value, float | int)]:
        raise UserError(f"The lens's {wrong[0]} is {given[wrong[0]]!r}. It must be a number.")
    if not (given["a0"] and given["c"]) or values.get("a7"):
        raise UserError("Scaramuzza's model needs a0 and c other than 0, and no term past a6. Fit again.")
    focal = abs(given["a0"])
    terms = {f"k{power}": given[f"a{power}"] / given["a0"] * focal**power for power in range(1, 7)}
    placement = {name: values[name] for name in PLACEMENT if name in values}
    stretch = {"fx": focal * given["c"], "fy": focal, "skew_x": given["d"] / given["c"], "skew_y": given["e"]}
    return {"model": "scaramuzza", **placement, **stretch, **terms}


def _check_sense(lens: Lens) -> None:
    size = f"{lens.width} x {lens.height} picture"
    if not (0.1 < lens.cx / lens.width < 0.9 and 0.1 < lens.cy / lens.height < 0.9):
        raise UserError(f"The centre ({lens.cx:g}, {lens.cy:g}) is far from the middle of the {size}. Check both.")
    if not (0.05 < lens.fx / lens.width < 10 and 0.4 < lens.fx / lens.fy < 2.5):
        raise UserError(f"Focal lengths of {lens.fx:g} and {lens.fy:g} do not suit a {size}. Give them in pixels.")
    if np.isfinite(lens.resized(32, 32).pixel_rays).mean() < 0.4:
        raise UserError("The distortion folds the picture over, so most pixels have no ray. Check the terms' order.")
