import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from engine.endoscope.bowels import bent_tube
from engine.fitting.boards import film_board
from sim2real_endo.datasets.images import write_image
from sim2real_endo.endoscope.calibration import read_calibration
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.look_file import FittedLook, read_look_file
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.errors import UserError
from sim2real_endo.fitting.command import fit_look
from sim2real_endo.options.fit import FitOptions
from sim2real_endo.options.render import SimulationOptions

TRUTH = FittedLook(
    "colon",
    Lens("fisheye", 100, 80, 44, 44, 52, 38),
    np.array([[0.15, 0], [0.85, 0], [1, 0.3], [1, 0.7], [0.85, 1], [0.15, 1], [0, 0.7], [0, 0.3]]),
    {"green": 0.55, "blue": 1.0, "exposure_stops": -0.9, "gamma": 1.8, "beam": 3.0, "black": 0.08, "grey_shadows": 0.2},
)
LEFT, TOP = 50, 10


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    """Frames of a known look, off-centre on a black screen, and that screen's calibration."""
    folder = tmp_path_factory.mktemp("scope")
    TRUTH.write(folder / "look.json")
    simulator = Simulator(bent_tube(), SimulationOptions(look=folder, size=100, frames=48, path="scattered", seed=7))
    (folder / "frames").mkdir()
    for index in range(48):
        screen = np.pad(simulator.frame(index).rgb, ((TOP, 10), (LEFT, 10), (0, 0)))
        write_image(folder / "frames" / f"{index}.png", screen)
    whole = replace(TRUTH.lens, width=160, height=100, cx=52 + LEFT, cy=38 + TOP)
    (folder / "lens.json").write_text(json.dumps(whole.to_dict()))
    return folder


def fitted(scope, out, **changes):
    return fit_look(bent_tube(), FitOptions(**{"input": scope / "frames", "colon": "tube", "out": out, **changes}))


def test_known_settings_lens_and_border_are_recovered(scope, tmp_path):
    result = fitted(scope, tmp_path / "look", calibration=scope / "lens.json", views=32)
    # Each is under half the way from where the search starts.
    for name, tolerance in {"green": 0.05, "blue": 0.06, "exposure_stops": 0.25, "beam": 0.6}.items():
        assert result["settings"][name] == pytest.approx(TRUTH.settings[name], abs=tolerance)
    for name, true in TRUTH.settings.items():
        assert abs(result["settings"][name] - true) < 3 * result["uncertainty"][name]
    assert result["mismatch"] < 0.3 * result["mismatch_unfitted"] and result["lens_source"] == "calibration"
    ours, theirs = (
        Simulator(bent_tube(), SimulationOptions(look=look, size=100, height=80)) for look in (tmp_path / "look", scope)
    )
    assert (ours.area == theirs.area).mean() > 0.97
    assert ours.lens.rays([20, 30]) == pytest.approx(theirs.lens.rays([20, 30]), abs=0.04)


def test_a_field_of_view_is_never_claimed_from_frames(scope, tmp_path):
    result = fitted(scope, tmp_path / "look", views=8)
    assert result["lens_source"] == "assumed" and "does not show the field of view" in result["summary"]
    lens = read_look_file(tmp_path / "look").lens
    assert (lens.width / lens.height, lens.width / 2 / lens.fx) == pytest.approx((1.25, 3**0.5), rel=0.03)


def test_a_checkerboard_gives_the_look_its_lens_and_a_calibration_file(scope, tmp_path):
    matrix = [[4 * 44, 0, 4 * (52 + LEFT) + 1.5], [0, 4 * 44, 4 * (38 + TOP) + 1.5], [0, 0, 1]]
    filmed = {"size": (640, 400), "matrix": matrix, "terms": (0, 0, 0, 0), "fisheye": True, "views": 8}
    result = fitted(scope, tmp_path / "look", views=8, checkerboard=film_board(tmp_path / "near", **filmed, distance=6))
    assert result["lens_source"] == "checkerboard"
    assert read_look_file(tmp_path / "look").lens.rays([20, 30]) == pytest.approx(TRUTH.lens.rays([20, 30]), abs=0.04)
    assert read_calibration(tmp_path / "look" / "lens.json").fx == pytest.approx(4 * 44, rel=0.01)
    with pytest.raises(UserError, match="stays near the middle"):
        fitted(scope, tmp_path / "other", checkerboard=film_board(tmp_path / "far", **filmed, distance=10, sway=0))


def test_too_few_views_are_refused(scope, tmp_path):
    (tmp_path / "still").mkdir()
    for index in range(12):
        shutil.copy(scope / "frames" / f"{index % 3}.png", tmp_path / "still" / f"{index}.png")
    with pytest.raises(UserError, match="3 different views"):
        fitted(scope, tmp_path / "look", input=tmp_path / "still")
    assert not (tmp_path / "look").exists()


def test_a_look_changes_colour_and_border_but_never_depth(scope, tmp_path):
    (tmp_path / "lens.json").write_text(json.dumps(TRUTH.lens.to_dict()))
    plain = Simulator(bent_tube(), SimulationOptions(calibration=tmp_path / "lens.json", size=100, border="none"))
    styled = plain.with_options(SimulationOptions(look=scope / "look.json", size=100))
    assert np.array_equal(styled.frame(300).depth_mm, plain.frame(300).depth_mm * styled.area)
    assert styled.area.mean() == pytest.approx(cv2.contourArea(TRUTH.border.astype(np.float32)), abs=0.01)
    assert not styled.frame(300).rgb[~styled.area].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "is not a look"),
        ({"format_version": 2}, "Update Sim2RealEndo"),
        ({"settings": {"green": 0.5}}, "missing or damaged"),
        ({"settings": {**TRUTH.settings, "gamma": 0}}, "Keep it from 0.8"),
        ({"border": [[0, 0], [1, 1]]}, "does not enclose"),
        ({"scene": "laparoscopy"}, "fitted for --scene laparoscopy"),
    ],
)
def test_a_wrong_look_file_is_named(scope, tmp_path, change, message):
    (tmp_path / "look.json").write_text(json.dumps(json.loads((scope / "look.json").read_text()) | change))
    with pytest.raises(UserError, match=message):
        Simulator(bent_tube(), SimulationOptions(look=tmp_path))
