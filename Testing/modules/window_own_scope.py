"""Calibrating and fitting to the user's own endoscope, from the panels."""

import numpy as np
import slicer
from driving import open_module, press, wait_until
from reviewing import fresh_panel, settle, start_afresh

import sim2real_endo as engine
from sim2real_endo.datasets.images import read_rgb, write_image


def stills(folder, count, recolour=lambda rgb: rgb):
    """Pictures with nothing that says where they came from."""
    engine.run(engine.RenderOptions(scene="laparoscopy", frames=count, size=96, out=folder / "rendered"))
    for path in (folder / "rendered" / "rgb").iterdir():
        write_image(folder / "my stills" / path.name, recolour(read_rgb(path)))
    return folder / "my stills"


def test_known_distances_give_the_review_millimetres(published_weights, tmp_path):
    panel, known_mm = fresh_panel(tmp_path), (60, 70, 80)
    review, calibration = panel.review, panel.review.calibration
    review.options.fields["input"].edit.currentPath = str(stills(tmp_path, len(known_mm)))
    (tmp_path / "known.csv").write_text("frame,distance_mm\n" + "".join(f"{i},{mm}\n" for i, mm in enumerate(known_mm)))
    panel.logic.predictSettings.update(find_lens=False)
    calibration.section.collapsed = False
    calibration.options.fields["distances"].edit.currentPath = str(tmp_path / "known.csv")
    press(calibration.startButton)
    wait_until(lambda: not calibration.status.busy)
    assert calibration.status.label.text.startswith("Calibrated on 3 views"), calibration.status.label.text
    calibrated = review.modelBox.currentText
    panel.logic.predictSettings.update(model="starter-depth")
    review.modelBox.currentText = calibrated
    press(review.runButton)
    settle(panel)
    assert "in millimetres, for the calibrated endoscope" in review.viewer.depth.note.text, review.status.error
    middles_mm = [panel.logic.showFrame(index).prediction[48, 48] for index in range(len(known_mm))]
    assert abs(np.median(np.divide(middles_mm, known_mm)) - 1) < 0.03


def test_a_fitted_look_gives_the_live_picture_the_videos_colour(colon_scene, tmp_path):
    def green_share(rgb):
        return rgb[..., 1].sum() / rgb[..., 0].sum()

    start_afresh(tmp_path)
    slicer.util.loadScene(colon_scene, {})
    panel = open_module("VirtualEndoscopy")
    fitting = panel.fitting
    fitting.widget.collapsed = False
    assert not fitting.fitButton.enabled
    pale = stills(tmp_path, 10, lambda rgb: np.uint8(rgb.max(axis=2, keepdims=True) * (1, 0.9, 0.85)))
    fitting.options.fields["input"].edit.currentPath = str(pale)
    panel.logic.fitSettings.update(views=8)
    panel.logic.settings.update(size=64, field_of_view=90)
    press(fitting.fitButton)
    assert 'Give "Fit the look" the lens' in fitting.status.error, "a lens that was chosen is not dropped unasked"
    panel.logic.settings.update(field_of_view=None)
    live = panel.logic.start()
    panel.logic.goTo(400)
    before = green_share(slicer.util.arrayFromVolume(live.nodes.colour))
    press(fitting.fitButton)
    wait_until(lambda: not fitting.status.busy)
    assert "now have this look" in fitting.status.label.text, fitting.status.label.text
    wait_until(lambda: panel.logic.isUpToDate() and not panel.status.busy)
    assert abs(green_share(slicer.util.arrayFromVolume(live.nodes.colour)) - 0.9) < 0.06 < abs(before - 0.9)
