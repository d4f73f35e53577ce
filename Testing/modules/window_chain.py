"""From a CT to an overlay, by pressing the three modules' own buttons."""

import numpy as np
import slicer
from driving import finish, open_module, pixels, press, slice_view, wait_until
from reviewing import TINY, add_sequence, colour_at, settle, start_afresh, write_predictions
from scipy.ndimage import distance_transform_edt

from sim2real_endo.datasets.pictures import MASK_COLOUR, colour_depth
from sim2real_endo.datasets.predictions_reader import open_predictions
from sim2real_endo.datasets.sources import open_frames
from Sim2RealEndoLib.board import FRAME, PREVIEW, RESULT


def export_and_go_on(scope, **options):
    scope.logic.settings.update(size=64, path="scattered", **options)
    finish(scope.exportButton, scope.exportStatus)
    press(scope.nextButton)
    return slicer.util.getModuleWidget("Sim2RealEndo")


def train_and_go_on(panel, steps):
    train, jobs = panel.train, panel.train.jobs
    train.options.fields["steps"].widget.text = str(steps)
    finish(train.startButton, train.status)
    assert jobs.run.status.active, "it trains in the background"
    wait_until(lambda: not jobs.run.status.active)
    assert jobs.table.item(0, 2).text() == "Finished", jobs.story.label.text
    assert len(jobs.chart.curves) == 2 and pixels(slice_view(PREVIEW)).std() > 10
    finish(jobs.nextButton, jobs.status)


def test_from_a_ct_to_depth_and_masks_over_video(tmp_path, chain_data):
    start_afresh(tmp_path)
    slicer.util.loadVolume(chain_data["ct"], {})
    builder = open_module("ColonMeshBuilder")
    finish(builder.findButton, builder.status)
    scope = slicer.util.getModuleWidget("VirtualEndoscopy")
    finish(builder.nextButton, scope.status)
    panel = export_and_go_on(scope, frames=24, out=tmp_path / "colon frames")

    train, review = panel.train, panel.review
    panel.logic.trainSettings.update(**TINY)
    train.taskBox.currentText = "Realistic look"
    train.options.fields["real"].paths[0].edit.currentPath = str(chain_data["colonoscopy"])
    train_and_go_on(panel, 2)
    (translated,) = train.options.fields["sim"].read()
    before, after = (open_frames(path).read(3) for path in (tmp_path / "colon frames", translated))
    assert np.array_equal(before.depth, after.depth) and not np.array_equal(before.rgb, after.rgb)
    assert train.taskBox.currentText == "Depth"
    train_and_go_on(panel, 12)

    review.options.fields["input"].edit.currentPath = str(chain_data["video"])
    finish(review.runButton, review.status)
    predictions = open_predictions(panel.logic.viewer.review.folder)
    last = len(predictions) - 1
    assert len(list(predictions.folder.glob("depth/*.png"))) == len(open_frames(chain_data["video"])) == last + 1
    review.viewer.slider.value = last
    settle(panel)
    frame, depth = predictions.open_source().read(last), predictions.read(last)
    expected = colour_depth(depth, predictions.depth_range) / 2 + frame.rgb / 2
    left, top, width, height = frame.lens.box
    places = [(left + width * across // 6, top + height * down // 6) for across in (2, 3, 4) for down in (2, 4)]
    for tag, picture in ((FRAME, frame.rgb), (RESULT, expected)):
        assert np.median([np.abs(colour_at(tag, x, y) - picture[y, x]).max() for x, y in places]) < 8

    open_module("VirtualEndoscopy")
    export_and_go_on(scope, frames=40, out=tmp_path / "tool frames", scene="laparoscopy")
    assert train.taskBox.currentText == "Instruments"
    train.options.fields["real"].paths[0].edit.currentPath = str(chain_data["laparoscopy"])
    blank = write_predictions(tmp_path / "blank", tmp_path / "tool frames", "mask", lambda _index: np.zeros((8, 8)))
    panel.logic.openReview(blank)
    panel.logic.addCorrection(panel.logic.viewer.page.frame.mask)
    train_and_go_on(panel, 40)
    assert "labeled" in panel.logic.job(train.jobs.run.folder).history(), "it learnt from the corrected mask"
    pictures = [frame.rgb for frame in open_frames(tmp_path / "tool frames").stream(range(8))]
    review.sequenceSelector.setCurrentNode(add_sequence(pictures))
    panel.logic.predictSettings.update(suppress_false_alarms=False)  # So brief a training finds only specks.
    finish(review.runButton, review.status)
    predictions = open_predictions(panel.logic.viewer.review.folder)
    fullest = max(range(8), key=lambda index: predictions.read(index).sum())
    review.viewer.slider.value = fullest
    settle(panel)
    mask = predictions.read(fullest)
    assert 0 < mask.mean() < 1 and np.array_equal(panel.logic.viewer.mask(), mask)
    for region, share in ((mask, 0.5), (~mask, 0)):
        y, x = np.unravel_index(distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1].argmax(), mask.shape)
        tinted = share * np.array(MASK_COLOUR) + (1 - share) * colour_at(FRAME, x, y)
        assert np.abs(colour_at(RESULT, x, y) - tinted).max() < 4
