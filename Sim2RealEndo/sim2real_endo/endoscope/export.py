"""Render a flight into a dataset folder, on all cores, carrying on where an interrupted attempt stopped."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo import __version__
from sim2real_endo.datasets.channels import channel_path
from sim2real_endo.datasets.images import read_rgb
from sim2real_endo.datasets.manifests import format_of
from sim2real_endo.datasets.parallel import CORES, in_order
from sim2real_endo.datasets.writer import DatasetWriter
from sim2real_endo.endoscope.calibration import lens_for
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.geometry import ColonGeometry
from sim2real_endo.options.base import settings_of
from sim2real_endo.options.render import RenderOptions, SimulationOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import require_space
from sim2real_endo.wording import counted

_BYTES_FOR_ALL_WORKERS = 4_000_000_000
# Between NumPy's calls the threads take turns, so more than this gain nothing.
_MOST_WORKERS = 12
# Laparoscopy has no patients to split by, so runs of this many frames stand in for them.
_GROUP_FRAMES = 100


def estimate_bytes(options: RenderOptions, frames: int | None = None) -> int:
    """The size of the dataset, erring on the large side."""
    lens = lens_for(options)
    per_pixel = 3.2 * (1 + len(options.layouts)) + 5.5 * options.normals + 8 * options.flow + 0.2 * options.video
    return int((options.frame_count if frames is None else frames) * (lens.width * lens.height * per_pixel + 12_000))


def export_dataset(
    geometry: ColonGeometry | None, options: RenderOptions, progress: Progress = SILENT
) -> dict[str, Any]:
    """`render`, for a colon given as arrays."""
    if not options.path_file:
        _require_room(options, options.frame_count)
    simulator = Simulator(geometry, options, progress)
    count = len(simulator.flight.poses)
    _require_room(options, count)
    manifest = _write_dataset(simulator, options, progress)
    dropped, lens = len(manifest["dropped"]), simulator.lens
    summary = f"Rendered {counted(count, 'frame')} of {lens.width} x {lens.height} into {options.out}"
    summary += f", and marked {dropped:,} as too bright or too dark for training." if dropped else "."
    return {
        "summary": summary,
        "out": str(options.out),
        "frames": count,
        "dropped": dropped,
        "case_id": manifest["case_id"],
    }


def _write_dataset(simulator: Simulator, options: RenderOptions, progress: Progress) -> dict[str, Any]:
    flight, lens, count = simulator.flight, simulator.lens, len(simulator.flight.poses)
    colon = None if options.scene == "laparoscopy" else simulator.geometry
    case_id = options.case_id or (colon.case_id if colon else f"abdomen-{options.seed}")
    # 16 bits of z must place a point to 0.02 mm along its ray, and a slanting ray is much longer than its z.
    longest_ray = np.linalg.norm(lens.pixel_rays[simulator.area], axis=-1).max()
    writer = DatasetWriter(
        options.out,
        frame_count=count,
        camera=lens.to_dict(),
        case_id=case_id,
        recipe=_recipe(simulator, options),
        depth_unit_mm=0.01 if longest_ray < 3.6 else 0.005,
        fps=flight.fps,
        overwrite=options.overwrite,
    )
    if not simulator.area.all():
        writer.set_lens_mask(simulator.area)

    def write(index: int) -> None:
        view = simulator.frame(index, normals=options.normals, flow=options.flow)
        extras = {"polyp_mask": view.polyp_mask, "normals": view.normals, "flow": view.flow_px}
        channels = {name: values for name, values in extras.items() if values is not None}
        writer.write(index, view.rgb, view.depth_mm, view.mask, channels)

    missing = writer.missing()
    workers = _worker_count(simulator, options)
    progress.stage("Rendering", total=count, done=count - len(missing))
    _in_parallel(write, missing, workers, progress)
    as_published = options.preset == "paper" and options.scene == "colon"
    filtered = as_published if options.brightness_filter is None else options.brightness_filter
    return writer.finish(
        poses=flight.poses,
        distances_mm=flight.distances_mm,
        dropped=_extremes_of_brightness(options, simulator.area, count, workers, progress) if filtered else {},
        groups=None if colon else [f"{case_id}-{index // _GROUP_FRAMES}" for index in range(count)],
        details={"scene": options.scene, "pieces": flight.pieces.tolist()},
        layouts=tuple(dict.fromkeys(options.layouts)),
        video=options.video,
        progress=progress,
    )


def _worker_count(simulator: Simulator, options: RenderOptions) -> int:
    label_bytes = (200 if options.normals or options.flow else 40) * simulator.area.size
    affordable = _BYTES_FOR_ALL_WORKERS // (400 * simulator.canvas.ray_length.size + label_bytes)
    return min(options.workers or CORES, _MOST_WORKERS, max(affordable, 1))


def _require_room(options: RenderOptions, frames: int) -> None:
    """What an earlier attempt wrote is either kept or replaced, so it counts as room."""
    earlier = options.out.rglob("*") if format_of(options.out) == "dataset" else ()
    require_space(options.out, estimate_bytes(options, frames) - sum(path.stat().st_size for path in earlier))


def _recipe(simulator: Simulator, options: RenderOptions) -> dict[str, Any]:
    """All that decides the frames. Files count by what they gave, since their paths may name a patient."""
    names = [setting.name for setting in settings_of(SimulationOptions) if setting.kind is not Path]
    scene = hashlib.sha256(repr(simulator.lens).encode())
    for array in (simulator.flight.poses.round(4), simulator.wall.caster.vertices_mm):
        scene.update(array.tobytes())
    if simulator.fitted:
        scene.update(repr(simulator.fitted.settings).encode() + simulator.area.tobytes())
    values = options.to_dict()
    chosen = {name: values[name] for name in (*names, "normals", "flow", "brightness_filter")}
    return chosen | {"scene_hash": scene.hexdigest()[:16], "version": __version__}


def _in_parallel(work: Callable[[int], None], indices: Iterable[int], workers: int, progress: Progress) -> None:
    """Only a few frames wait at a time, so memory stays level and a stop is prompt."""
    with closing(in_order((partial(work, index) for index in indices), workers)) as finished:
        for _ in finished:
            progress.advance()


def _extremes_of_brightness(
    options: RenderOptions, area: np.ndarray, count: int, workers: int, progress: Progress
) -> dict[int, str]:
    """The depth paper's filter: the tenth of frames with the highest mean HSV value, and the tenth with the lowest."""
    values = np.empty(count)

    def measure(index: int) -> None:
        red, green, blue = np.moveaxis(read_rgb(channel_path(options.out, "rgb", index)), -1, 0)
        values[index] = np.maximum(np.maximum(red, green), blue)[area].mean()

    progress.stage("Measuring brightness", total=count)
    _in_parallel(measure, range(count), workers, progress)
    order, tenth = np.argsort(values, kind="stable").tolist(), count // 10
    return dict.fromkeys(order[:tenth], "too dark") | dict.fromkeys(order[count - tenth :], "too bright")
