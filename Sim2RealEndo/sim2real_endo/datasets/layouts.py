"""The depth sets whose layouts fix a unit and poses: C3VD and SimCol3D, read and written."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_endo.datasets.frames import Frame, Frames
from sim2real_endo.datasets.images import encode_image, write_image
from sim2real_endo.datasets.labels import DepthEncoding
from sim2real_endo.datasets.listing import Entry
from sim2real_endo.datasets.pose_files import read_rows, write_rows
from sim2real_endo.storage import write_bytes

_FLIP_Y = np.diag([1.0, -1.0, 1.0, 1.0])
_C3VD_DEPTH = DepthEncoding("mm", 100 / 65535, ignore_from=65535)
_SIMCOL_DEPTH = DepthEncoding("mm", 200 / 65280, ignore_from=65280)


@dataclass(frozen=True)
class Layout:
    image_pattern: str
    """Matches a frame's file name; its group is the frame's row among the poses."""
    depth_pattern: str
    depth: DepthEncoding
    read_poses: Callable[[Path], np.ndarray | None]
    """From the folder of frames."""
    camera: Callable[[Path, int, int], dict[str, Any] | None]
    """From that folder and a frame's width and height."""

    def number(self, entry: Entry) -> int | None:
        match = re.fullmatch(self.image_pattern, entry.image.rpartition("/")[2], re.IGNORECASE)
        return int(match[1]) if match else None

    def has_depth_of(self, entry: Entry) -> bool:
        """Whether the depth file is named as in this layout and lies beside its frame."""
        folder = re.escape(entry.image[: entry.image.rfind("/") + 1])
        return all(re.fullmatch(folder + self.depth_pattern, path, re.IGNORECASE) for path in entry.depths)


def _c3vd_poses(folder: Path) -> np.ndarray | None:
    path = folder / "pose.txt"
    return read_rows(path, 16).reshape(-1, 4, 4).transpose(0, 2, 1) if path.is_file() else None


def _simcol_pose_files(folder: Path) -> tuple[Path, Path]:
    sequence = folder.name.removeprefix("Frames_")
    return folder.with_name(f"SavedPosition_{sequence}.txt"), folder.with_name(
        f"SavedRotationQuaternion_{sequence}.txt"
    )


def _simcol_poses(folder: Path) -> np.ndarray | None:
    positions_file, rotations_file = _simcol_pose_files(folder)
    if not positions_file.is_file():
        return None
    from scipy.spatial.transform import Rotation

    positions_cm, quaternions = read_rows(positions_file, 3), read_rows(rotations_file, 4)
    count = min(len(positions_cm), len(quaternions))
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.from_quat(quaternions[:count]).as_matrix()
    poses[:, :3, 3] = 10 * positions_cm[:count]
    return _FLIP_Y @ poses @ _FLIP_Y


def _simcol_camera(folder: Path, width: int, height: int) -> dict[str, Any] | None:
    path = folder.with_name("cam.txt")
    if not path.is_file():
        return None
    fx, _, cx, _, fy, cy = read_rows(path, 9)[0, :6].tolist()
    if (cx, fy) == (fx, cy) and fx != fy:
        cx, fy = fy, cx  # The published file has these two swapped.
    # SimCol3D counts from the corner of the first pixel, and we from its centre.
    return {"model": "pinhole", "width": width, "height": height, "fx": fx, "fy": fy, "cx": cx - 0.5, "cy": cy - 0.5}


LAYOUTS = (
    Layout(r"(\d+)_color\.png", r"\d+_depth\.tiff", _C3VD_DEPTH, _c3vd_poses, lambda folder, width, height: None),
    Layout(r"FrameBuffer_(\d+)\.png", r"Depth_\d+\.png", _SIMCOL_DEPTH, _simcol_poses, _simcol_camera),
)


def _saturating(frame: Frame, encoding: DepthEncoding) -> np.ndarray:
    assert frame.depth is not None
    return np.minimum(np.rint(frame.depth / encoding.unit), encoding.ignore_from or np.inf).astype(np.uint16)


def write_c3vd_frame(folder: Path, frame: Frame) -> None:
    write_image(folder / f"{frame.index:04d}_color.png", frame.rgb)
    write_bytes(folder / f"{frame.index:04d}_depth.tiff", encode_image(_saturating(frame, _C3VD_DEPTH), ".tiff"))


def write_c3vd_poses(folder: Path, frames: Frames) -> None:
    if frames.poses is not None:
        write_rows(folder / "pose.txt", frames.poses.transpose(0, 2, 1), ",")


def write_simcol_frame(folder: Path, frame: Frame) -> None:
    opaque = np.dstack([frame.rgb, np.full(frame.rgb.shape[:2], 255, np.uint8)])
    write_image(folder / "Frames_S1" / f"FrameBuffer_{frame.index:04d}.png", opaque)
    write_image(folder / "Frames_S1" / f"Depth_{frame.index:04d}.png", _saturating(frame, _SIMCOL_DEPTH))


def write_simcol_poses(folder: Path, frames: Frames) -> None:
    from scipy.spatial.transform import Rotation

    if frames.poses is not None:
        left_handed = _FLIP_Y @ frames.poses @ _FLIP_Y
        positions_file, rotations_file = _simcol_pose_files(folder / "Frames_S1")
        write_rows(positions_file, left_handed[:, :3, 3] / 10)
        write_rows(rotations_file, Rotation.from_matrix(left_handed[:, :3, :3]).as_quat())
    if (camera := frames.camera) and camera["model"] == "pinhole":
        matrix = [camera["fx"], 0, camera["cx"] + 0.5, 0, camera["fy"], camera["cy"] + 0.5, 0, 0, 1]
        write_rows(folder / "cam.txt", np.array([matrix]))
