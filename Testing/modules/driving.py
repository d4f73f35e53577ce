"""What tests inside Slicer use to press widgets, wait, and read the pixels of views."""

import time
import unittest

import numpy as np
import qt
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

raises = unittest.TestCase().assertRaisesRegex


def open_module(name):
    slicer.util.selectModule(name)
    slicer.app.processEvents()
    return slicer.util.getModuleWidget(name)


def press(button):
    assert button.enabled, f"{button.text} is disabled"
    assert button.visible, f"{button.text} is hidden"
    button.click()


def choose_none(selector):
    """As a user does. `setCurrentNode(None)` is not reported as a choice."""
    (box,) = (child for child in selector.children() if isinstance(child, qt.QComboBox))
    box.currentIndex = 0
    box.activated(0)


def wait_until(condition, timeout_s=600):
    """Run the event loop until `condition()` holds. Returns the longest time for which it was blocked, in seconds."""
    longest_s, deadline = 0.0, time.monotonic() + timeout_s
    while not condition():
        start = time.monotonic()
        assert start < deadline, "timed out"
        slicer.app.processEvents()
        longest_s = max(longest_s, time.monotonic() - start)
        time.sleep(0.002)
    return longest_s


def finish(button, status):
    press(button)
    wait_until(lambda: not status.busy)
    assert not status.error, status.error


def slice_view(name):
    return slicer.app.layoutManager().sliceWidget(name).sliceView()


def three_d_view():
    return slicer.app.layoutManager().threeDWidget(0).threeDView()


def pixels(view):
    """What a view shows, as (height, width, 3) ints with the top row first."""
    slicer.app.processEvents()
    view.forceRender()
    capture = vtk.vtkWindowToImageFilter()
    capture.SetInput(view.renderWindow())
    capture.ShouldRerenderOff()
    capture.Update()
    width, height, _ = capture.GetOutput().GetDimensions()
    return (
        vtk_to_numpy(capture.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3)[::-1].astype(np.int16)
    )


def screenshot(path):
    slicer.app.processEvents()
    layouts = slicer.app.layoutManager()
    for view in (three_d_view(), *map(slice_view, layouts.sliceViewNames())):
        if view.visible:
            view.forceRender()
    assert slicer.util.mainWindow().grab().save(str(path))
