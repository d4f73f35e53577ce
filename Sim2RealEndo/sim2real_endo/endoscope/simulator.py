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
from sim2real_endo.endoscope.lighting import Material, illuminate
from sim2real_endo.endoscope.look import Look, draw_look
from sim2real_endo.endoscope.look_file import read_look_file
from sim2real_endo.endoscope.motion import picture_motion, shake
from sim2real_endo.endoscope.mucosa import tissue_material
from sim2real_endo.endoscope.paths import Flight, plan_flight
from sim2real_endo.endoscope.polyps import grow_polyps
from sim2real_endo.endoscope.raycast import Hits, RayCaster
from sim2real_endo.endoscope.sensor import Sensor, smoke_over
from sim2real_endo.endoscope.solids import Solids
from sim2real_endo.endoscope.texture import tiles
from sim2real_endo.endoscope.vectors import constant, dot_planes, transform, turn_planes
from sim2real_endo.endoscope.wall import Wall, join, make_tissue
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
class _Held:
    """The instruments, the flat positions of the pixels that show them, and those pixels' hits."""

    solids: Solids
    pixels: np.ndarray
    hits: Hits


@dataclass(frozen=True)
class _Sighting:
    """What the rays of one frame met."""

    wall: Hits
    depth_mm: np.ndarray
    """inf where nothing."""
    held: _Held | None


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
        self._rays = np.nan_to_num(self.lens.pixel_rays, nan=1)
        self._outside = np.flatnonzero(~self.area)
        self._ray_length = np.linalg.norm(self._rays, axis=-1)
        self._sight = np.ascontiguousarray(np.moveaxis(self._rays, -1, 0) / self._ray_length)
        steps = [np.gradient(self._sight, axis=axis) for axis in (1, 2)]
        self._pixel_angle = np.sqrt(np.maximum(*(dot_planes(step, step) for step in steps))).clip(
            1e-6, 2 / self.lens.fx
        )
        self._sensor = Sensor(self.area)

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
        seen = self._cast(pose, hands.instruments(pose, index))
        frames_per_look = options.frames_per_look or (1 if options.scattered else 0)
        look = draw_look(options, index // frames_per_look if frames_per_look else 0, self.fitted)
        range_mm = np.clip(seen.depth_mm * self._ray_length, 1e-3, _NOTHING_MM)
        sight = turn_planes(pose[:3, :3], self._sight)
        material = self._material(look, seen, pose, sight, range_mm)
        light = illuminate(look.light, material, pose, sight, range_mm)
        light *= range_mm < _NOTHING_MM
        if look.light.smoke:
            light = smoke_over(light, range_mm, look.light.smoke, look.tissue.shift[3] + index * 0.002)

        mask = np.zeros(self.area.shape, bool)
        if seen.held:
            mask.ravel()[seen.held.pixels] = True
        motion_px = None
        if before is not None and look.camera.shutter:
            movement = np.linalg.inv(before) @ pose
            # In a scattered view, an instrument is now and then caught moving fast.
            slip = chance(options.seed, "slip", index).normal(size=2) ** 3 * (0.012 * options.scattered)
            motion_px = picture_motion(self.lens, self._sight, range_mm, movement, mask, slip.clip(-0.07, 0.07))
        rgb = self._sensor.develop(look.camera, light, range_mm, motion_px, chance(options.seed, "noise", index))

        depth_mm = seen.depth_mm.copy()
        depth_mm[np.isinf(depth_mm)] = depth_mm.ravel()[self._outside] = 0
        found = depth_mm > 0
        polyps = (seen.wall.triangle >= self.wall.first_added) & found & ~mask if options.polyps else None
        view = View(rgb, depth_mm, mask & found if options.scene != "colon" else None, polyps)
        if normals:
            view = replace(view, normals=cv2.merge(list(turn_planes(pose[:3, :3].T, material.normal) * found)))
        if after is not None:
            view = replace(view, flow_px=self._flow(seen, depth_mm, pose, after, hands.instruments(after, index + 1)))
        return view

    def _cast(self, pose: np.ndarray, instruments: Solids | None) -> _Sighting:
        wall = self.wall.caster.look(pose, self._rays)
        if instruments is None:
            return _Sighting(wall, wall.distance, None)
        hits = RayCaster(instruments.vertices_mm, instruments.triangles).cast(np.zeros(3), self._rays)
        pixels = np.flatnonzero(hits.distance < wall.distance)
        held = _Held(instruments, pixels, hits.select(pixels)) if pixels.size else None
        return _Sighting(wall, np.minimum(hits.distance, wall.distance), held)

    def _material(
        self, look: Look, seen: _Sighting, pose: np.ndarray, sight: np.ndarray, range_mm: np.ndarray
    ) -> Material:
        wall = self.wall
        traits = seen.wall.interpolate(wall.caster.triangles, wall.traits)
        position_mm = sight * range_mm + constant(pose[:3, 3])
        material = tissue_material(look.tissue, traits, position_mm, sight, range_mm * self._pixel_angle)
        if wall.props and (pixels := np.flatnonzero(seen.wall.triangle >= wall.first_added)).size:
            hits = seen.wall.select(pixels)
            hits = replace(hits, triangle=hits.triangle - wall.first_added)
            wall.props.paint(material, pixels, hits, sight, np.eye(3))
        if seen.held:
            seen.held.solids.paint(material, seen.held.pixels, seen.held.hits, sight, pose[:3, :3])
        return material

    def _flow(
        self, seen: _Sighting, depth_mm: np.ndarray, pose: np.ndarray, after: np.ndarray, moved: Solids | None
    ) -> np.ndarray:
        points_mm = transform(np.linalg.inv(after) @ pose, self._rays * depth_mm[..., None])
        if moved and seen.held:
            followed = seen.held.hits.interpolate(moved.triangles, moved.vertices_mm)
            points_mm.reshape(-1, 3)[seen.held.pixels] = followed.T
        flow_px = self.lens.project(points_mm) - np.moveaxis(np.indices(depth_mm.shape)[::-1], 0, -1)
        flow_px[depth_mm == 0] = np.nan
        return flow_px.astype(np.float32)
