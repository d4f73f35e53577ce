"""Depth under the points of a markups node."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoLib.board import FRAME, RESULT, pixelToRas, showOnlyIn
from Sim2RealEndoLib.inputs import isNode

POINTS, LINE = "DepthPoints", "DepthLine"


def addMarkups(role: str) -> Any:
    if role == POINTS:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", _("Depth points"))
    else:
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode", _("Depth line"))
        node.GetMeasurement("length").SetEnabled(False)  # It would give pixels as millimetres.
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(1, 1, 1)
    display.SetPropertiesLabelVisibility(False)
    display.SetPointLabelsVisibility(True)
    display.SetTextScale(3.5)
    display.SetGlyphScale(1.8)
    showOnlyIn(display, FRAME, RESULT)
    return node


def pixelsOf(markups: Any, pixelAspect: float) -> np.ndarray:
    """Column and row of each point, with NaN for one that is not placed. What is no node is pixels already."""
    if not isNode(markups):
        return np.reshape(markups, (-1, 2)).astype(float)
    points = slicer.util.arrayFromMarkupsControlPoints(markups, world=True)
    pixels = (np.c_[points, np.ones(len(points))] @ np.linalg.inv(pixelToRas(pixelAspect)).T)[:, :2]
    placed = (markups.PositionDefined, markups.PositionPreview)
    pixels[[markups.GetNthControlPointPositionStatus(index) not in placed for index in range(len(points))]] = np.nan
    return pixels


def valuesAt(depth: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """NaN outside the lens and the frame."""
    columns, rows = np.rint(pixels).T
    inside = (columns >= 0) & (columns < depth.shape[1]) & (rows >= 0) & (rows < depth.shape[0])
    values = np.zeros(len(pixels))
    values[inside] = depth[rows[inside].astype(int), columns[inside].astype(int)]
    return np.where(values > 0, values, np.nan)


def pixelsBetween(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """About one for each pixel on the way."""
    return np.linspace(start, end, int(np.clip(np.abs(end - start).max(), 1, 10_000)) + 1)
