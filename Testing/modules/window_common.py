"""Forms, settings, tasks and pictures, on their own."""

import time
from unittest import mock

import numpy as np
import qt
import slicer
from driving import pixels, raises, slice_view, wait_until

from sim2real_endo.commands import COMMANDS
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.options.render import RenderOptions
from Sim2RealEndoCommon import installer, pictures, views, workers
from Sim2RealEndoCommon.forms import OptionsForm
from Sim2RealEndoCommon.logic import ModuleLogic
from Sim2RealEndoCommon.tasks import Stage, Task, inThread


def form_for(options_type):
    panel = qt.QWidget()
    form = OptionsForm(ModuleLogic().storedSettings(options_type.__name__, options_type))
    form.addRemainingRows(qt.QFormLayout(panel))
    return form, panel


def test_forms_show_the_defaults():
    for command in ("phantom", "segment", "render", "train", "predict"):
        form, _panel = form_for(COMMANDS[command].options_type)
        for name, setting in form.settings.described.items():
            shown, default = form.fields[name].read(), setting.default
            assert form.fields[name].widget.toolTip
            assert form.settings[name] == default, "building a form stores nothing"
            if isinstance(default, float):
                assert abs(shown - default) < 0.005
            elif not setting.required:
                assert (tuple(shown) if shown and setting.many else shown) == default or not (shown or default)


def test_a_form_and_its_settings_follow_each_other_and_are_saved_with_the_scene(tmp_path):
    form, _panel = form_for(RenderOptions)
    form.fields["frames"].widget.text = "12"
    form.fields["border"].widget.currentText = "Octagon"
    form.fields["layouts"].boxes["c3vd"].click()
    form.fields["out"].edit.currentPath = f'"{tmp_path}/a <b> & é;%"'
    form.settings.update(seed=np.int64(5), scene="laparoscopy")
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    slicer.mrmlScene.Clear(0)
    form.refresh()
    assert form.fields["frames"].widget.text == ""
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    form.refresh()
    assert form.fields["seed"].widget.value == 5
    assert form.settings.options() == RenderOptions(
        out=tmp_path / "a <b> & é;%", frames=12, border="octagon", layouts=["c3vd"], seed=5, scene="laparoscopy"
    )


def test_paths_are_added_row_by_row_as_files_or_folders():
    form, _panel = form_for(COMMANDS["train"].options_type)
    for text, dialog, path in (("File...", "getOpenFileName", "/a.mp4"), ("Folder...", "getExistingDirectory", "/b")):
        with mock.patch.object(qt, "QFileDialog") as dialogs:
            getattr(dialogs, dialog).return_value = path
            slicer.util.findChildren(form.fields["real"].paths[-1].widget, text=text)[0].click()
    assert form.settings["real"] == ["/a.mp4", "/b"]
    form.settings.update(real=["/c"])
    form.refresh()
    assert form.fields["real"].read() == ["/c"]


def test_an_emptied_path_is_forgotten():
    form, _panel = form_for(RenderOptions)
    for typed in ("/data", "/", ""):
        form.fields["out"].edit.currentPath = typed
    assert form.settings["out"] is None


def test_a_mistyped_number_is_refused_by_its_label():
    form, _panel = form_for(RenderOptions)
    with raises(UserError, '"Output folder" is empty'):
        form.settings.options()
    form.fields["frames"].widget.text = "1,5"
    with raises(UserError, "") as refusal:
        form.settings.options(out="a")
    assert form.withLabels(str(refusal.exception)) == "\"Frames\" must be a whole number, not '1,5'."
    with raises(UserError, "Did you mean 'frames'"):
        form.settings.update(frame=3)
    with raises(UserError, "must be a whole number"):
        form.settings.update(seed="a")


def test_a_task_gives_the_same_result_blocking_or_not():
    def steps():
        yield Stage("First")
        return (yield from inThread("Second", sum, [1, 2]))

    task = Task(steps()).start()
    assert task.active
    wait_until(lambda: not task.active)
    assert task.result == Task(steps()).wait() == 3


def test_closing_the_scene_cancels_a_task_after_its_thread_has_ended():
    done = []

    def steps():
        yield from inThread("Working", lambda: done.append(time.sleep(0.1)))
        done.append("went on")

    task = Task(steps()).start()
    slicer.mrmlScene.Clear(0)
    with raises(Stopped, ""):
        task.wait()
    assert done == [None]


def test_a_picture_fills_its_view_the_right_way_up():
    views.registerLayout(27180, views.grid([views.pictureView("Test", "Test")]))
    views.showLayout(27180)
    slicer.app.processEvents()
    picture = np.zeros((40, 40, 3), np.uint8)
    picture[:20, :20] = (200, 100, 50)
    volume = pictures.addColourPicture("Picture")
    pictures.setPicture(volume, picture)
    views.showPicture("Test", volume)
    shown = pixels(slice_view("Test"))
    row, column, step = shown.shape[0] // 2, shown.shape[1] // 2, min(shown.shape[:2]) // 3
    assert np.abs(shown[row - step, column - step] - (200, 100, 50)).max() <= 1
    assert shown[row - step, column + step].max() == shown[row + step, column - step].max() == 0


def test_pytorch_is_refused_by_name_in_slicer_for_macos():
    with (
        mock.patch("sys.platform", "darwin"),
        mock.patch("platform.machine", return_value="x86_64"),
        mock.patch.object(installer, "_runPip", side_effect=AssertionError("pip ran")),
        raises(UserError, "Outside Python"),
    ):
        next(installer.install(["timm>=1", "torch>=2.3"], workers.Interpreter("python", {}, isSlicers=True)))


def test_a_failed_installation_blames_the_network_only_when_nothing_else_is_at_fault():
    failed = "ERROR: Could not install packages due to an OSError: "
    for log, remedy in (
        (failed + "[Errno 13] Permission denied: '/opt/Slicer/lib/Python'", "folder that you may write to"),
        (failed + "[Errno 28] No space left on device", "Make room"),
        (failed + "[Errno 2] No such file\nHINT: ... does not have Windows Long Path support enabled.", "short folder"),
        ("ERROR: No matching distribution found for av>=14", "internet"),
    ):
        assert remedy in installer.remedyFor(log)


def test_an_outside_interpreter_gets_none_of_slicers_environment(tmp_path):
    try:
        workers.setOutsideInterpreterPath(f' "{workers.slicerInterpreter().path}" ')
        assert "SLICER_HOME" in workers.slicerInterpreter().environment
        assert "SLICER_HOME" not in workers.learningInterpreter().environment
        workers.setOutsideInterpreterPath(str(tmp_path / "python"))
        with raises(UserError, "There is no Python program"):
            workers.learningInterpreter()
    finally:
        workers.setOutsideInterpreterPath("")
