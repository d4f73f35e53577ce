"""The user's own paths: recorded flights and keyframes, lists of poses, and Slicer curves."""

from pathlib import Path

import numpy as np

from sim2real_endo.datasets.pose_files import read_rows
from sim2real_endo.errors import UserError
from sim2real_endo.options.render import MAX_FRAMES
from sim2real_endo.storage import read_json, write_json
from sim2real_endo.wording import counted

FORMAT_VERSION = 1


def write_flight(path: Path, poses: np.ndarray, times_s: np.ndarray | None = None) -> None:
    """Without times each pose is one frame; with them the poses are keyframes."""
    times = None if times_s is None else np.asarray(times_s, float).tolist()
    rows = np.asarray(poses, float).reshape(-1, 16).tolist()
    write_json(path, {"format_version": FORMAT_VERSION, "kind": "flight", "times_s": times, "poses": rows})


def _is_json(path: Path) -> bool:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check --path-file.")
    return path.suffix.lower() == ".json"


def read_flight(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """(n, 4, 4) camera-to-world poses in LPS mm, and their times if they are keyframes."""
    content = read_json(path, FORMAT_VERSION) if _is_json(path) else {"poses": read_rows(path, 16)}
    try:
        poses = np.array(content["poses"], float).reshape(len(content["poses"]), 4, 4)
        times_s = None if content.get("times_s") is None else np.array(content["times_s"], float).reshape(len(poses))
    except (KeyError, TypeError, ValueError):
        raise UserError(f'{path} must hold "poses" of 16 numbers each, and one of any "times_s" for each.') from None
    if not 0 < len(poses) <= MAX_FRAMES:
        raise UserError(f"{path} holds {counted(len(poses), 'pose')}. A flight has from 1 to {MAX_FRAMES:,}.")
    if times_s is not None and not (np.isfinite(times_s).all() and (np.diff(times_s) > 0).all()):
        raise UserError(f"The times in {path} do not rise from each pose to the next. Put them in order.")
    poses[~np.isfinite(poses).all(axis=(1, 2))] = 0
    turns = poses[:, :3, :3]
    rigid = (np.abs(turns @ turns.swapaxes(1, 2) - np.eye(3)) < 0.02).all(axis=(1, 2)) & (np.linalg.det(turns) > 0)
    if (wrong := np.flatnonzero(~(rigid & np.isclose(poses[:, 3], [0, 0, 0, 1]).all(axis=1)))).size:
        raise UserError(
            f"Pose {wrong[0] + 1} in {path} is not a rotation and a shift. Write the matrix row by row, "
            "ending in 0 0 0 1, with no scale or mirror."
        )
    # Typed numbers are rounded, and depth is exact only for a true rotation.
    left, _, right = np.linalg.svd(turns)
    poses[:, :3, :3] = left @ right
    return poses, times_s


def holds_curves(path: Path) -> bool:
    return _is_json(path) and "markups" in read_json(path)
