"""Depth under review as surfaces in the scene."""

import numpy as np
import slicer
from driving import finish, pixels, press, three_d_view, wait_until
from reviewing import SIDE, fresh_panel, settle, slope, tissue, write_predictions, write_video

import sim2real_endo as engine
from engine.mapping.clips import write_flawed_depth
from sim2real_endo.errors import UserError
from Sim2RealEndoLib.reconstructionNodes import NO_UNIT_SCALE


def review(panel, predictions):
    panel.logic.openReview(predictions)
    settle(panel)
    surfaces = panel.review.viewer.surfaces
    surfaces.section.collapsed = False
    return surfaces


def test_the_frame_on_show_becomes_a_surface_the_right_way_round(tmp_path):
    panel = fresh_panel(tmp_path)
    video = write_video(tmp_path / "clip.mp4", map(tissue, range(21)))
    surfaces = review(panel, write_predictions(tmp_path / "depth", video, "depth", slope))
    panel.logic.showFrame(20)
    panel.logic.surfaceSettings.update(lens="pinhole")
    finish(surfaces.frameButton, surfaces.status)
    assert not surfaces.status.error, surfaces.status.error
    model = panel.logic.reconstruction.surface
    assert model.GetName() == "Frame 20 surface (no unit)"
    assert "no unit" in surfaces.summary.text and "no calibration" in surfaces.summary.text
    points, colours = slicer.util.arrayFromModelPoints(model), slicer.util.arrayFromModelPointData(model, "RGB")
    assert len(points) == SIDE**2 and abs(np.median(colours[:, 0]) - 180) < 4
    assert abs(points[:, 1].min() / points[:, 1].max() - 100 / 40) < 0.01
    assert abs(np.median(np.linalg.norm(points - origin(panel), axis=1)) / NO_UNIT_SCALE - 1) < 0.05

    shown = pixels(three_d_view())
    red, white = shown[..., 0] > shown[..., 2] + 40, shown.min(axis=-1) > 215
    assert red.mean() > 0.02 and white.sum() > 10
    assert (np.argwhere(white).mean(axis=0) < np.argwhere(red).mean(axis=0)).all()

    panel.logic.surfaceSettings.update(lens=None, calibration=tmp_path / "lost.yaml")
    press(surfaces.fuseButton)
    wait_until(lambda: not surfaces.status.busy)
    assert "lost.yaml" in surfaces.status.error
    assert panel.logic.reconstruction.surface is model


def origin(panel):
    return np.reshape(panel.logic.reconstruction.track.GetPolyData().GetBounds(), (3, 2)).mean(axis=1)


def test_a_fused_clip_lies_in_its_colon_and_is_saved_with_the_scene(phantom_scan, tmp_path):
    panel, colon, dataset = fresh_panel(tmp_path), tmp_path / "colon", tmp_path / "dataset"
    engine.run(engine.SegmentOptions(input=phantom_scan, out=colon))
    engine.run(engine.RenderOptions(colon=colon, out=dataset, frames=20, stretch_mm=(200, 215), seed=7, noise=0.3))
    surfaces = review(panel, write_flawed_depth(dataset, tmp_path / "depth"))
    surfaces.first.value = 10
    finish(surfaces.fuseButton, surfaces.status)
    assert "Fused 10 frames" in surfaces.summary.text
    assert len(list(tmp_path.glob("results/Surfaces/*/piece-001.ply"))) == 1

    assert slicer.util.saveScene(str(tmp_path / "fused.mrb"), {})
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(tmp_path / "fused.mrb", {})
    fused, cameras = panel.logic.reconstruction, np.loadtxt(dataset / "poses.txt")[10:, [3, 7, 11]] * (-1, -1, 1)
    assert fused.report["unit"] == "mm"
    assert (
        np.linalg.norm(slicer.util.arrayFromModelPoints(fused.track) - cameras[:, None], axis=2).min(axis=1).max() < 1.5
    )
    assert slicer.util.arrayFromModelPointData(fused.surface, "RGB").dtype == np.uint8

    replaced = panel.logic.frameSurface(input=dataset, frame=3)
    assert fused.surface.GetScene() is None and replaced.surface.GetName() == "Frame 3 surface"
    try:
        panel.logic.loadReconstruction(dataset)
    except UserError as error:
        assert "reconstruction.json" in str(error)
    else:
        raise AssertionError("a dataset was taken for a reconstruction")
