"""The virtual endoscope: one object behind both the live view and the export."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from sim2real_endo.endoscope.abdomen import build_abdomen, plan_views
from sim2real_endo.endoscope.border import area_for
from sim2real_endo.endoscope.calibration import lens_for
from sim2real_endo.endoscope.chance import chance
from sim2real_endo.endoscope.handling import Hands
from sim2real_endo.endoscope.lattice import Lattice, WallView
from sim2real_endo.endoscope.lighting import illuminate
from sim2real_endo.endoscope.look import draw_look
from sim2real_endo.endoscope.look_file import read_look_file
from sim2real_endo.endoscope.motion import picture_motion, shake
from sim2real_endo.endoscope.mucosa import tissue_material
from sim2real_endo.endoscope.paths import Flight, plan_flight
from sim2real_endo.endoscope.polyps import grow_polyps
from sim2real_endo.endoscope.raycast import Hits, RayCaster
from sim2real_endo.endoscope.sensor import Sensor, smoke_over
from sim2real_endo.endoscope.solids import Solids
from sim2real_endo.endoscope.texture import tiles
from sim2real_endo.endoscope.vectors import constant, transform, turn_planes, unit_planes
from sim2real_endo.endoscope.wall import NORMAL, Wall, join, make_tissue
from sim2real_endo.errors import UserError
from sim2real_endo.geometry import ColonGeometry
from sim2real_endo.options.render import SimulationOptions
from sim2real_endo.progress import SILENT, Progress

# Where a ray meets nothing, shading sees a surface this far away, which is black.
_NOTHING_MM = 2000.0


@dataclass(frozen=True)
class View:
    rgb: np.ndarray
    """(h, w, 3) uint8."""
    depth_mm: np.ndarray
    """(h, w) float32 z along the optical axis; 0 where there is none."""
    mask: np.ndarray | None
    """The instruments, in scenes that have them."""
    polyp_mask: np.ndarray | None
    normals: np.ndarray | None = None
    """(h, w, 3) in the camera's frame, facing it; 0 where there is no depth."""
    flow_px: np.ndarray | None = None
    """(h, w, 2): where each pixel's point is in the next frame, less where it is in this one; NaN if nowhere."""


@dataclass(frozen=True)
class _Shown:
    """Solids, the flat positions of the pixels that show them, and those pixels' hits."""

    solids: Solids
    pixels: np.ndarray
    hits: Hits


class _Instruments:
    """They can be thinner than any lattice, so every pixel's ray is cast at them."""

    def __init__(self, solids: Solids | None) -> None:
        self._solids = solids
        self._caster = solids and RayCaster(solids.vertices_mm, solids.triangles)

    def before(self, wall_mm: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, _Shown | None]:
        """The depth with them in front of the wall, and where they show."""
        if not (self._solids and self._caster):
            return wall_mm, None
        hits = self._caster.cast(np.zeros(3), rays)
        pixels = np.flatnonzero(hits.distance < wall_mm)
        shown = _Shown(self._solids, pixels, hits.select(pixels)) if pixels.size else None
        return np.minimum(hits.distance, wall_mm), shown


def _mask(shape: tuple[int, ...], shown: _Shown | None) -> np.ndarray:
    mask = np.zeros(shape, bool)
    if shown:
        mask.ravel()[shown.pixels] = True
    return mask


def _build_wall(geometry: ColonGeometry | None, options: SimulationOptions) -> Wall:
    if options.scene == "laparoscopy":
        return build_abdomen(options.seed)
    if geometry is None:
        raise UserError(f"--scene {options.scene} needs a colon. Segment one first, or choose --scene laparoscopy.")
    caster = RayCaster(geometry.vertices_mm, geometry.triangles)
    tissue = make_tissue(caster.vertices_mm, caster.triangles)
    if options.polyps:
        tissue = join([tissue, *grow_polyps(geometry, caster, options.polyps, options.seed)])
        caster = RayCaster(tissue.vertices_mm, tissue.triangles)
    return Wall(caster, tissue.traits, len(geometry.triangles))


def _wall_recipe(options: SimulationOptions) -> tuple[bool, int, int | None]:
    invented = options.scene == "laparoscopy"
    return invented, options.polyps, options.seed if invented or options.polyps else None


class Simulator:
    """Never changes once built, so any number of threads may render from it."""

    def __init__(
        self,
        geometry: ColonGeometry | None,
        options: SimulationOptions,
        progress: Progress = SILENT,
        *,
        wall: Wall | None = None,
    ) -> None:
        self.geometry, self.options, self.lens = geometry, options, lens_for(options)
        self.area = area_for(self.lens, options)
        self.fitted = read_look_file(options.look) if options.look else None
        if self.fitted and (self.fitted.scene == "laparoscopy") != (options.scene == "laparoscopy"):
            raise UserError(f"{options.look} was fitted for --scene {self.fitted.scene}. Use that, or fit another.")
        progress.stage("Preparing the scene", total=2)
        with ThreadPoolExecutor(1) as pool:
            patterns = pool.submit(tiles) if options.preset != "paper" else None
            self.wall = wall or _build_wall(geometry, options)
            progress.advance()
            if patterns:
                patterns.result()
        progress.advance()
        self._lattice = Lattice(self.lens)
        self.canvas = self._lattice.canvas
        self._sensor = Sensor(self.area, self.canvas.lens)

    @cached_property
    def _rays(self) -> np.ndarray:
        return np.nan_to_num(self.lens.pixel_rays, nan=1)

    def with_options(self, options: SimulationOptions, progress: Progress = SILENT) -> "Simulator":
        """Another lens, look, path or instrument. The tree is shared unless the wall itself changes."""
        same_wall = _wall_recipe(options) == _wall_recipe(self.options)
        return Simulator(self.geometry, options, progress, wall=self.wall if same_wall else None)

    @cached_property
    def flight(self) -> Flight:
        if self.geometry is None or self.options.scene == "laparoscopy":
            return plan_views(self.wall.caster, self.options)
        return plan_flight(self.geometry, self.wall.caster, self.options)

    def move_tip(self, start_mm: np.ndarray, goal_mm: np.ndarray) -> np.ndarray:
        """Where the tip ends up when pushed toward the goal: it slides along the wall and never passes through."""
        return self.wall.caster.move_tip(start_mm, goal_mm)

    def frame(self, index: int, *, normals: bool = False, flow: bool = False) -> View:
        """One frame of the flight, as the export writes it. The last has no flow."""
        poses, options = self.flight.poses, self.options
        if options.scattered:
            before = poses[index] @ shake(chance(options.seed, "shake", index))
        else:
            before = poses[max(index - 1, 0)]
        after = poses[index + 1] if flow and index + 1 < len(poses) else None
        return self.render(poses[index], index, before=before, after=after, normals=normals)

    def render(
        self,
        pose: np.ndarray,
        index: int = 0,
        *,
        before: np.ndarray | None = None,
        after: np.ndarray | None = None,
        normals: bool = False,
    ) -> View:
        """The view from any pose. `index` sets the noise, the instruments and, if it changes, the look.

        The pose `before` gives motion blur, and the pose `after` gives flow.
        """
        options, pose = self.options, np.asarray(pose, float)
        hands = Hands(options, self.lens, self.wall.caster, index)
        wall, solids = self._lattice.look(self.wall, pose), hands.instruments(pose, index)
        instruments = _Instruments(solids)
        on_canvas = instruments.before(wall.canvas_depth_mm, self.canvas.rays)
        rgb = self._colour(pose, index, before, wall, *on_canvas)

        same_grid = wall.canvas_depth_mm is wall.depth_mm
        depth_mm, held = on_canvas if same_grid else instruments.before(wall.depth_mm, self._rays)
        found = (depth_mm < np.inf) & self.area
        depth_mm, mask = np.where(found, depth_mm, np.float32(0)), _mask(found.shape, held)
        polyps = wall.added & found & ~mask if options.polyps else None
        view = View(rgb, depth_mm, mask & found if options.scene != "colon" else None, polyps)
        if normals:
            view = replace(view, normals=cv2.merge(list(self._normals(pose, held) * found)))
        if after is not None:
            view = replace(view, flow_px=self._flow(held, depth_mm, pose, after, hands.instruments(after, index + 1)))
        return view

    def _colour(
        self,
        pose: np.ndarray,
        index: int,
        before: np.ndarray | None,
        wall: WallView,
        depth_mm: np.ndarray,
        held: _Shown | None,
    ) -> np.ndarray:
        """`depth_mm` and `held` are on the canvas."""
        options, canvas = self.options, self.canvas
        frames_per_look = options.frames_per_look or (1 if options.scattered else 0)
        look = draw_look(options, index // frames_per_look if frames_per_look else 0, self.fitted)
        range_mm = np.clip(depth_mm * canvas.ray_length, 1e-3, _NOTHING_MM)
        sight = turn_planes(pose[:3, :3], canvas.sight)
        position_mm = sight * range_mm + constant(pose[:3, 3])
        material = tissue_material(look.tissue, wall.traits, position_mm, sight, range_mm * canvas.pixel_angle)
        if wall.hits and (props := self._props(wall.hits)):
            props.solids.paint(material, props.pixels, props.hits, sight, np.eye(3))
        if held:
            held.solids.paint(material, held.pixels, held.hits, sight, pose[:3, :3])
        light = illuminate(look.light, material, pose, sight, range_mm)
        light *= range_mm < _NOTHING_MM
        if look.light.smoke:
            light = smoke_over(light, range_mm, look.light.smoke, look.tissue.shift[3] + index * 0.002)
        motion_px = None
        if before is not None and look.camera.shutter:
            movement, carried = np.linalg.inv(before) @ pose, _mask(range_mm.shape, held)
            # In a scattered view, an instrument is now and then caught moving fast.
            slip = chance(options.seed, "slip", index).normal(size=2) ** 3 * (0.012 * options.scattered)
            motion_px = picture_motion(canvas.lens, canvas.sight, range_mm, movement, carried, slip.clip(-0.07, 0.07))
        return self._sensor.develop(look.camera, light, range_mm, motion_px, chance(options.seed, "noise", index))

    def _props(self, hits: Hits) -> _Shown | None:
        wall = self.wall
        if not (wall.props and (pixels := np.flatnonzero(hits.triangle >= wall.first_added)).size):
            return None
        hits = hits.select(pixels)
        return _Shown(wall.props, pixels, replace(hits, triangle=hits.triangle - wall.first_added))

    def _normals(self, pose: np.ndarray, held: _Shown | None) -> np.ndarray:
        """(3, h, w) in the camera's frame, from a ray for every pixel."""
        wall, to_camera, rays = self.wall, pose[:3, :3].T, self._rays.reshape(-1, 3)
        hits = wall.caster.look(pose, rays)
        normals = unit_planes(turn_planes(to_camera, hits.interpolate(wall.caster.triangles, wall.traits)[NORMAL]))
        for shown, turn in ((self._props(hits), to_camera), (held, np.eye(3))):
            if shown:
                normals[:, shown.pixels] = shown.solids.normals(shown.hits, rays[shown.pixels].T, turn)
        return normals.reshape(3, *self.area.shape)

    def _flow(
        self, held: _Shown | None, depth_mm: np.ndarray, pose: np.ndarray, after: np.ndarray, moved: Solids | None
    ) -> np.ndarray:
        points_mm = transform(np.linalg.inv(after) @ pose, self._rays * depth_mm[..., None])
        if moved and held:
            followed = held.hits.interpolate(moved.triangles, moved.vertices_mm)
            points_mm.reshape(-1, 3)[held.pixels] = followed.T
        flow_px = self.lens.project(points_mm) - np.moveaxis(np.indices(depth_mm.shape)[::-1], 0, -1)
        flow_px[depth_mm == 0] = np.nan
        return flow_px.astype(np.float32)
