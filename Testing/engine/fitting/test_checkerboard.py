import shutil

import numpy as np
import pytest

from engine.fitting.boards import film_board, opencv_rays
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.fitting.checkerboard import measure_lens
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.progress import SILENT

SIZE = (400, 320)
FISHEYE = {"matrix": [[170, 0, 204], [0, 160, 156], [0, 0, 1]], "terms": (-0.03, 0.005, 0, 0), "fisheye": True}
PINHOLE = {"matrix": [[300, 0, 195], [0, 300, 163], [0, 0, 1]], "terms": (-0.15, 0.03, 0, 0), "fisheye": False}


def measured(folder):
    return measure_lens(open_frames(folder, FrameOptions(find_lens=False, erase_text=False)), SILENT)


def unit(rays):
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


@pytest.mark.parametrize(("lens", "distance"), [(FISHEYE, 6), (PINHOLE, 12)])
def test_rays_agree_with_opencvs_out_to_the_sides(tmp_path, lens, distance):
    found = measured(film_board(tmp_path / "board", SIZE, **lens, distance=distance))
    pixels = np.array([[5, 160], [395, 160], [200, 5], [60, 40], [300, 200]])
    cosines = (unit(found.lens.rays(pixels)) * unit(opencv_rays(pixels, **lens))).sum(axis=1)
    assert np.degrees(np.arccos(cosines)).max() < 1.5 and found.error_px < 0.5


def test_a_board_that_always_faces_a_pinhole_is_refused(tmp_path):
    ideal = {**PINHOLE, "terms": (0, 0, 0, 0)}
    with pytest.raises(UserError, match="do not fix the focal length"):
        measured(film_board(tmp_path / "board", SIZE, **ideal, distance=13, tilt=0, sway=0.15))


def test_one_view_held_still_counts_once(tmp_path):
    folder = film_board(tmp_path / "board", SIZE, **FISHEYE, distance=6, views=1)
    for copy in range(1, 8):
        shutil.copy(folder / "0.png", folder / f"{copy}.png")
    with pytest.raises(UserError, match="1 usable view of"):
        measured(folder)
