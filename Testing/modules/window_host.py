"""What the host imitates. In a real Slicer these same tests say whether it imitates rightly."""

import unittest

import ctk
import numpy as np
import qt
import slicer
from driving import pixels, slice_view, three_d_view

raises = unittest.TestCase().assertRaises


def test_properties_are_attributes():
    box = qt.QComboBox()
    box.addItems(["a", "b"])
    box.currentIndex = 1
    assert (box.count, box.currentText, box.isEnabled()) == (2, "b", True)
    with raises(TypeError):
        box.count()
    with raises(AttributeError):
        box.invented = 1
    with raises(ValueError):
        qt.QLabel(text="a")


def test_slots_get_the_arguments_that_they_name():
    button, calls = qt.QPushButton(), []
    button.connect("clicked()", lambda i=7: calls.append(i))
    button.clicked.connect(lambda i=7: calls.append(i))
    button.click()
    assert calls == [7, False]


def test_enums_are_ints():
    item = qt.QTableWidgetItem("a")
    item.setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsUserCheckable)
    item.setCheckState(qt.Qt.Checked)
    assert (item.flags(), item.checkState()) == (48, 2)


def test_a_subclass_overrides_virtual_methods():
    class Watcher(qt.QObject):
        def eventFilter(self, watched, event):
            self.seen = event.type()
            return False

    watcher, slider = Watcher(), ctk.ctkSliderWidget()
    slider.installEventFilter(watcher)
    slider.toolTip = "a"
    assert watcher.seen == qt.QEvent.ToolTipChange


def test_node_selector_follows_the_scene():
    box, seen = slicer.qMRMLNodeComboBox(), []
    box.nodeTypes = ["vtkMRMLModelNode"]
    box.setMRMLScene(slicer.mrmlScene)
    box.connect("currentNodeChanged(vtkMRMLNode*)", seen.append)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode")
    slicer.mrmlScene.RemoveNode(node)
    assert (seen[0], seen[-1]) == (node, None)


def test_views_draw_the_scene(tmp_path):
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    halves = np.zeros((5, 40, 40), np.int16)
    halves[:, :, 20:] = 100
    assert slicer.util.saveNode(slicer.util.addVolumeFromArray(halves), str(tmp_path / "halves.nrrd"), {})
    slicer.util.loadVolume(tmp_path / "halves.nrrd", {})
    assert slicer.util.saveScene(str(tmp_path / "scene.mrb"), {})
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(tmp_path / "scene.mrb", {})
    red = pixels(slice_view("Red"))
    row, column = red.shape[0] // 2, red.shape[1] // 2
    assert red[row, column - 20, 0] > 200, "the patient's right is on the left"
    assert red[row, column + 20, 0] < 50
    assert pixels(three_d_view())[5, 5, 2] > 150
