import csv
import shutil

import numpy as np
import pytest

from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.learning.calibrate import calibrate
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.known_distances import read_known_distances
from sim2real_endo.learning.model_file import read_metadata
from sim2real_endo.learning.predict import predict
from sim2real_endo.learning.train import train
from sim2real_endo.options.calibrate import CalibrateOptions
from sim2real_endo.options.predict import PredictOptions

FOCAL_PX, CENTRE_PX = 32 / np.tan(np.radians(60)), 31.5


@pytest.fixture(scope="module")
def run(tiny, one_thread):
    train(options := tiny("depth", real=()))
    return options.out


@pytest.fixture(scope="module")
def depths(run, flight):
    """What the model says of three frames before it is calibrated."""
    model, frames = load_model(run, "cpu"), open_frames(flight)
    return {one.index: model.predict([one.rgb], one.lens)[0] for one in frames.stream([0, 15, 30])}


@pytest.fixture
def calibrated(run, flight, tmp_path):
    def result(table=None, **changes):
        (tmp_path / "known.csv").write_text(table or "")
        settings = {"model": run, "input": flight, "out": tmp_path / "scope", "device": "cpu"}
        return calibrate(CalibrateOptions(**{"distances": table and tmp_path / "known.csv", **settings, **changes}))

    return result


def depth_table(depths, factors):
    rows = [
        f"{at},20,40,{depth[40, 20] * factor}" for (at, depth), factor in zip(depths.items(), factors, strict=False)
    ]
    return "\n".join(["frame,x,y,depth_mm", *rows])


def test_each_view_is_judged_by_the_scale_of_the_others(calibrated, depths, tmp_path):
    result = calibrated(depth_table(depths, [1, 2, 4]))
    errors = [8**0.5 - 1, 0, 1 - 2**0.5 / 4]
    assert (result["scale"], result["held_out_error"]) == pytest.approx((2, np.mean(errors)), rel=1e-4)
    with (tmp_path / "scope" / "held_out.csv").open(encoding="utf-8-sig") as file:
        listed = [abs(float(row["predicted_mm"]) / float(row["true_mm"]) - 1) for row in csv.DictReader(file)]
    assert listed == pytest.approx(errors, abs=2e-3)


def test_distances_lengths_and_the_middle_go_through_the_lens(calibrated, depths):
    def point(frame, x, y):
        return 0.5 * depths[frame][y, x] * np.array([(x - CENTRE_PX) / FOCAL_PX, (y - CENTRE_PX) / FOCAL_PX, 1])

    length = np.linalg.norm(point(15, 10, 30) - point(15, 40, 50))
    rows = [f"0,8,30,,,{np.linalg.norm(point(0, 8, 30))}", f"15,10,30,40,50,{length}", f"30,,,,,{point(30, 32, 32)[2]}"]
    result = calibrated("\n".join(["frame,x,y,x2,y2,distance_mm", *rows]))
    assert result["scale"] == pytest.approx(0.5, rel=1e-3) and result["worst_view_error"] < 1e-3


def test_predict_stores_millimetres_only_for_frames_like_the_calibrations(
    calibrated, run, flight, depths, toy_real, tmp_path
):
    before = (run / "model.safetensors").read_bytes()
    result = calibrated(depth_table(depths, [1, 2, 4]))
    plain = {"model": result["out"], "device": "cpu", "overlays": False, "video": False, "smooth": False}
    predict(PredictOptions(input=flight, out=tmp_path / "same", **plain))
    same = open_predictions(tmp_path / "same")
    assert same.depth_unit_mm and same.read(15) == pytest.approx(2 * depths[15], abs=0.05)
    assert same.manifest["model"]["calibration"]["held_out_error"] == result["held_out_error"]
    predict(PredictOptions(input=toy_real, out=tmp_path / "other", **plain))
    other = open_predictions(tmp_path / "other")
    assert other.depth_unit_mm is None and "calibration" not in other.manifest["model"]
    assert (run / "model.safetensors").read_bytes() == before
    again = calibrated(depth_table(depths, [3, 3, 3]), model=result["out"], out=tmp_path / "again")
    assert again["scale"] == pytest.approx(3, rel=1e-4)


def test_depth_maps_serve_as_known_distances_unless_the_model_learnt_them(
    calibrated, depths, flight, toy_sim, tmp_path
):
    for name in ("images", "depth"):
        (tmp_path / "maps" / name).mkdir(parents=True)
    for index, depth in depths.items():
        shutil.copy(flight / "rgb" / f"{index:06d}.png", tmp_path / "maps" / "images" / f"{index}.png")
        write_image(tmp_path / "maps" / "depth" / f"{index}.png", (depth * 150).round().astype(np.uint16))
    result = calibrated(input=tmp_path / "maps", depth_unit_mm=0.01, find_lens=False)
    assert result["scale"] == pytest.approx(1.5, rel=1e-3) and result["held_out_error"] < 1e-3
    assert read_metadata(result["out"])["calibration"]["source"] == "depth maps"
    with pytest.raises(UserError, match="no depth in millimetres"):
        calibrated(input=tmp_path / "maps", out=tmp_path / "new")
    learnt = shutil.copytree(toy_sim / "rgb", tmp_path / "learnt" / "images").parent
    shutil.copytree(toy_sim / "depth", learnt / "depth")
    assert calibrated(input=learnt, depth_unit_mm=0.01, find_lens=False, out=tmp_path / "new")["views"] <= 8


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("frame,x,y,depth_mm\n0,20,20,9\n0,30,20,9\n0,40,20,9\n15,20,20,9", "2 different views, too few"),
        ("frame,distance_mm", "0 different views"),
        ("frame,x,y,depth_mm\n0,0,0,9", "line 2: .* outside the lens"),
        ("frame,x,y,depth_mm\n0,20,900,9", "outside the lens"),
    ],
)
def test_too_little_is_refused_and_nothing_is_written(calibrated, tmp_path, table, message):
    with pytest.raises(UserError, match=message):
        calibrated(table)
    assert not (tmp_path / "scope").exists()


def test_copies_of_a_frame_are_one_view_and_a_point_needs_a_lens(calibrated, flight, tmp_path):
    (tmp_path / "still").mkdir()
    for name in "abc":
        shutil.copy(flight / "rgb" / "000000.png", tmp_path / "still" / f"{name}.png")
    with pytest.raises(UserError, match="1 different view,"):
        calibrated("frame,distance_mm\na,9\nb,9\nc,9", input=tmp_path / "still")
    with pytest.raises(UserError, match="Give --calibration"):
        calibrated("frame,x,y,distance_mm\na,20,20,9", input=tmp_path / "still")


def read(tmp_path, text):
    (tmp_path / "known.csv").write_bytes(text.encode())
    known = read_known_distances(tmp_path / "known.csv", ["000000", "case/000012", "a/same", "b/same"])
    return [(one.frame, one.pixels, one.mm) for one in known]


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,distance_mm\n12,100,200,12.5\n",
        "\ufeffScope 3\r\n\r\nFrame;X (px);Y (px);Distance [cm];Note\r\n;;;;\r\n12.0;100;200;1,25;near, wet\r\n",
        'File\tDistance\tY\tX\ncase\\000012.PNG\t"12,5 mm"\t200\t100\n# the end\n',
        'frame, x, y, distance in mm,,\n 12, 100, 200, "12,5",,\n',
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [(1, ((100, 200),), 12.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,distance\n12,5", "no known unit"),
        ("frame,distance_mm\n12,12,5", "more cells than headings"),
        ("frame,distance_mm\n12,-5", "not a positive number"),
        ("frame,distance_mm\n12,5000", "between 0 and 500"),
        ("frame,distance_mm\n13,5", "line 2: no frames are named '13'"),
        ("frame,distance_mm\nsame,5", "2 frames are named"),
        ("frame;x;y;distance_mm\n12;1.200;5;5", "thousands separator"),
        ("frame,x,y,distance_mm\n12,5,,5", "needs x and y"),
        ("frame,px,py,distance_mm\n12,5,5,5", "no x and y"),
        ("frame,x,y,distance_mm,x_end,y_end\n12,5,5,5,9,9", "x2 and y2"),
        ("12,5,5,5", "no heading"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)
