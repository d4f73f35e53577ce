"""The part of real frames that is used, shown on a few of them with a box to drag."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from sim2real_endo.datasets.frames import Frame
from sim2real_endo.datasets.lens import LensArea, resize
from sim2real_endo.datasets.lens_finder import given_lens
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from Sim2RealEndoCommon import pictures
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoLib.board import CROP, SEEN, Board, pixelToRas, showOnlyIn

BOX = "Box"
_EXAMPLES = 6
_SMALLEST_SIDE = 8
_SEEN_SIDE = 512


def readExamples(paths: Sequence[Path], options: FrameOptions) -> list[Frame]:
    """Whole frames, each with the lens area that would be found in it."""
    examples = []
    for path in (paths[index] for index in spread_evenly(range(len(paths)), _EXAMPLES)):
        with open_frames(path, options) as found, open_frames(path, replace(options, find_lens=False)) as whole:
            if found.simulated:
                raise UserError(f"{path} is simulated, and is always used whole. Only real frames have a crop.")
            for frame in found.stream(spread_evenly(range(len(found)), max(1, _EXAMPLES // len(paths))), labels=False):
                examples.append(replace(frame, rgb=whole.read(frame.index, labels=False).rgb))
    if not examples:
        raise UserError(f"The frames tried in {paths[0]} are damaged. Copy it again.")
    return examples


class CropCheck:
    """Its nodes are `board[CROP]`, `[SEEN]` and `[BOX]`. Dragging the box sets the `crop` of `settings`."""

    def __init__(self, settings: Settings[Any], examples: list[Frame]) -> None:
        self.settings, self.examples, self.index = settings, examples, 0
        self.board = Board()
        self._placing = False
        self.showExample(0)

    @property
    def lens(self) -> LensArea:
        frame = self.examples[self.index]
        crop = FrameOptions(crop=self.settings["crop"]).crop
        return given_lens(frame.lens.mask.shape, crop, frame.lens.pixel_aspect) if crop else frame.lens

    def setCrop(self, box: Sequence[int] | None) -> None:
        """Left, top, width and height in pixels, or None to find the lens area in each frame."""
        self.settings.update(crop=FrameOptions.from_dict({"crop": box}).crop)
        self.showExample(self.index)

    def showExample(self, index: int) -> None:
        self.index = index % len(self.examples)
        rgb = self.examples[self.index].rgb
        # What is left out may name the patient, so it is shown too coarsely to be read.
        self._leftOut = resize(resize(rgb, (24, 24)) // 2 + np.array((25, 25, 70), np.uint8), rgb.shape[1::-1])
        self._draw()
        self._placeBox()

    def close(self) -> None:
        self.board.clear()

    def _draw(self) -> None:
        rgb, lens = self.examples[self.index].rgb, self.lens
        picture = cv2.copyTo(rgb, lens.mask.view(np.uint8), self._leftOut.copy())
        self.board.drawColour(CROP, _("Crop"), picture, lens.pixel_aspect)
        self.board.drawColour(SEEN, _("What the model sees"), lens.to_square(lens.blank(rgb), _SEEN_SIDE), 1)

    def _placeBox(self) -> None:
        lens, box = self.lens, self.board.ensure(BOX, self._addBox)
        left, top, width, height = lens.box
        self._placing = True
        box.SetCenter((pixelToRas(lens.pixel_aspect) @ (left + (width - 1) / 2, top + (height - 1) / 2, 0, 1))[:3])
        box.SetSize(width * lens.pixel_aspect, height, 1)
        self._placing = False

    def _addBox(self) -> Any:
        box = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsROINode", _("Crop box"))
        box.CreateDefaultDisplayNodes()
        display = box.GetDisplayNode()
        for node in (box, display):
            node.SetSaveWithScene(False)
        display.SetSelectedColor(0, 1, 0.55)
        display.SetFillVisibility(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetHandlesInteractive(True)
        showOnlyIn(display, CROP)
        box.AddObserver(vtk.vtkCommand.ModifiedEvent, self._onDragged)
        return box

    def _onDragged(self, box: Any, _event: str) -> None:
        if self._placing or self.board[BOX] is None or slicer.mrmlScene.IsBatchProcessing():
            return
        lens, bounds = self.examples[self.index].lens, np.zeros(6)
        box.GetRASBounds(bounds)
        corners = np.c_[bounds[:4].reshape(2, 2).T, np.full(2, pictures.PICTURE_PLANE_MM), np.ones(2)]
        edges = np.sort((corners @ np.linalg.inv(pixelToRas(lens.pixel_aspect)).T)[:, :2], axis=0)
        size = np.array(lens.mask.shape[::-1])
        start = np.clip(np.rint(edges[0] + 0.5), 0, size - _SMALLEST_SIDE)
        end = np.clip(np.rint(edges[1] + 0.5), start + _SMALLEST_SIDE, size)
        crop = [int(value) for value in (*start, *(end - start))]
        if crop != list(self.settings["crop"] or lens.box):
            self.settings.update(crop=crop)
            self._draw()
