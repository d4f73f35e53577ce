import json

import cv2
import numpy as np
import pytest

from sim2real_endo.endoscope.calibration import lens_for, read_calibration
from sim2real_endo.errors import UserError
from sim2real_endo.options.render import SimulationOptions

VALUES = {"width": 640, "height": 480, "fx": 400.5, "fy": 401.25, "cx": 320.5, "cy": 238.75, "k1": -0.25, "k2": 0.05}
MATRIX = [[400.5, 0, 320.5], [0, 401.25, 238.75], [0, 0, 1]]
ROS = """image_width: 640
image_height: 480
camera_name: scope
camera_matrix:
  rows: 3
  cols: 3
  data: [400.5, 0, 320.5, 0, 401.25, 238.75, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.25, 0.05, 0, 0, 0]
"""


def lines(between, decimal=".", values=VALUES):
    return "".join(f"{name}{between}{str(value).replace('.', decimal)}\n" for name, value in values.items())


def across(between, decimal=".", quote=""):
    cells = (f"{quote}{str(value).replace('.', decimal)}{quote}" for value in VALUES.values())
    return f"{between.join(VALUES)}\n{between.join(cells)}\n"


FILES = {
    "plain.json": json.dumps(VALUES),
    "manifest.json": json.dumps({"camera": {"model": "pinhole", **VALUES}}),
    "arrays.JSON": json.dumps({"Width": 640, "Height": 480, "K": MATRIX, "D": [[-0.25, 0.05, 0, 0, 0]]}),
    "nested.json": json.dumps({"lens": {name: str(value) for name, value in VALUES.items()}, "rms": 0.3}),
    "value_first.csv": "".join(f"{value},{name}\n" for name, value in VALUES.items()),
    "ros.yaml": ROS,
    "equals.txt": "# Scope 2\n" + lines(" = "),
    "colons.txt": lines(": ", ",").upper(),
    "spaces.txt": lines("  ", ","),
    "commas.csv": "Calibration of scope 2,\n,\nname,value\n" + lines(","),
    "semicolons.csv": "Calibration, May 2024;\n;\n" + lines(";", ","),
    "units.csv": lines(" (px);"),
    "tabs.tsv": lines("\t"),
    "row.csv": "Lens 2,,,\n" + across(","),
    "row_semicolons.csv": "sep=;\n" + across(";", ","),
    "row_quoted.csv": across(",", ",", '"'),
}


def saved(tmp_path, name, text, encoding="utf-8", newline="\n"):
    (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
    return tmp_path / name


def assert_is_the_lens(path):
    assert {name: value for name, value in read_calibration(path).to_dict().items() if value} == {
        "model": "pinhole",
        **VALUES,
    }


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_files_as_people_save_them_give_the_same_lens(tmp_path, name, encoding, newline):
    assert_is_the_lens(saved(tmp_path, name, FILES[name], encoding, newline))


@pytest.mark.parametrize("ending", [".yml", ".xml", ".json"])
def test_files_that_opencv_writes(tmp_path, ending):
    storage = cv2.FileStorage(ending, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("camera_matrix", np.array(MATRIX))
    storage.write("distortion_coefficients", np.array([[-0.25, 0.05, 0, 0, 0]]).T)
    assert_is_the_lens(saved(tmp_path, f"кам{ending}", storage.releaseAndGetString()))


def test_ocamcalib_counts_rows_first_and_looks_down_minus_z(tmp_path):
    text = (
        "#polynomial coefficients for the DIRECT mapping function\n\n5 -400 0 8e-4 -3e-7 5e-10 \n\n"
        "#inverse\n\n2 600 300\n\n#center\n\n238.5 322.25\n\n#affine\n\n1.02 0.01 -0.02\n\n#image size\n\n480 640\n"
    )
    down, right = np.linalg.solve([[1.02, 0.01], [-0.02, 1]], [100 - 238.5, 500 - 322.25])
    forward = -np.polyval([5e-10, -3e-7, 8e-4, 0, -400], np.hypot(down, right))
    ray = read_calibration(saved(tmp_path, "calib_results.txt", text)).rays(np.array([[500, 100]]))
    np.testing.assert_allclose(ray[0], [right / forward, down / forward, 1], atol=1e-6)


def test_another_shape_crops_the_lens_and_keeps_pixels_square(tmp_path):
    path = saved(tmp_path, "plain.json", FILES["plain.json"])
    whole, square = (lens_for(SimulationOptions(calibration=path, size=160, height=height)) for height in (None, 160))
    assert (whole.height, whole.fx, whole.cx) == (120, 400.5 / 4, 321 / 4 - 0.5)
    assert (square.fx, square.fy) == pytest.approx((400.5 / 3, 401.25 / 3))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fx": -400}, "must be positive"),
        ({"fx": 4.2, "fy": 4.2}, "in pixels"),
        ({"fx": "1.400,5"}, "fx is"),
        ({"fx": "nan"}, "fx is"),
        ({"fx": ""}, "one value for fx"),
        ({"cx": 0.5, "cy": 0.5}, "far from the middle"),
        ({"width": "1,350"}, "whole pixels"),
        ({"k1": -9}, "folds the picture"),
        ({"k3": 0.01, "k4": 0.001}, "suggests a fisheye"),
        ({"model": "fisheye", "p1": 0.01}, "has no p1"),
        ({"model": "telescope"}, "unknown"),
        ({"radial 3": 0.1}, "Name its terms"),
        ({"FX": 300}, "twice"),
    ],
)
def test_a_senseless_or_ambiguous_lens_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(UserError, match=cause):
        read_calibration(saved(tmp_path, "lens.csv", lines(";", values=VALUES | changes)))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", lines(",", ","), "one value for fx"),
        ("a.csv", across(",", ","), "one value under each"),
        ("a.csv", "fx,400\nfy,400\ncx,320\ncy,240\n", "no width, height"),
        ("cam.txt", "227.6 0 237.5 0 227.6 237.5 0 0 1", "names no lens terms"),
        ("a.txt", "", "names no lens terms"),
        ("a.yaml", "camera_matrix: [1, 2\n  : :", "not YAML"),
        ("a.json", json.dumps({"w": 640, "h": 480, "K": np.transpose(MATRIX).tolist()}), "Transpose"),
        ("a.json", json.dumps({"w": 640, "h": 480, "K": MATRIX, "D": [0.1, 0, 0, 0]}), "both of OpenCV's models"),
    ],
)
def test_a_file_that_does_not_settle_the_lens_is_refused(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=cause):
        read_calibration(saved(tmp_path, name, text))


def test_missing_and_wrongly_encoded_files_are_named(tmp_path):
    with pytest.raises(UserError, match=r"no file .*absent"):
        read_calibration(tmp_path / "absent.json")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read_calibration(saved(tmp_path, "a.txt", lines("\t"), "utf-16"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lens.txt", "type = Fisheye\n" + lines(" = ")),
        ("lens.json", json.dumps({"lens": "equidistant", **VALUES})),
        ("lens.csv", "fisheye,model\n" + "".join(f"{value},{name}\n" for name, value in VALUES.items())),
    ],
)
def test_a_fisheye_is_not_read_as_a_pinhole_whatever_heads_the_word(tmp_path, name, text):
    lens = read_calibration(saved(tmp_path, name, text)).to_dict()
    assert (lens["model"], lens["k1"]) == ("fisheye", -0.25)
