"""The nodes that show pictures. None is saved with the scene, and each comes back if it is deleted."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

from Sim2RealEndoCommon import pictures
from Sim2RealEndoCommon.nodes import removeNodes

# The tags of the module's slice views.
FRAME, RESULT, TRUTH, ERROR, CROP, SEEN, PREVIEW = (
    f"Sim2RealEndo{name}" for name in ("Frame", "Result", "Truth", "Error", "Crop", "Seen", "Preview")
)


def pixelToRas(pixelAspect: float) -> np.ndarray:
    return pictures.PIXEL_TO_RAS @ np.diag([pixelAspect, 1, 1, 1])


def showOnlyIn(display: Any, *tags: str) -> None:
    """Every picture view looks at the same plane, those of Virtual Endoscopy too."""
    for tag in tags:
        display.AddViewNodeID(f"vtkMRMLSliceNode{tag}")


class Board:
    def __init__(self) -> None:
        self._nodes: dict[str, Any] = {}

    def __getitem__(self, role: str) -> Any:
        """None if there is no such node at present."""
        node = self._nodes.get(role)
        return node if node is not None and slicer.mrmlScene.IsNodePresent(node) else None

    def ensure(self, role: str, make: Callable[[], Any]) -> Any:
        if self[role] is None:
            self._nodes[role] = make()
        return self._nodes[role]

    def draw(self, role: str, picture: np.ndarray, pixelAspect: float, make: Callable[[], Any]) -> Any:
        volume = self.ensure(role, make)
        wasModifying = volume.StartModify()
        volume.SetSpacing(pixelAspect, 1, 1)
        pictures.setPicture(volume, picture)
        volume.EndModify(wasModifying)
        return volume

    def drawColour(self, role: str, name: str, rgb: np.ndarray, pixelAspect: float) -> Any:
        return self.draw(role, rgb, pixelAspect, lambda: pictures.addColourPicture(name))

    def clear(self) -> None:
        nodes, self._nodes = self._nodes, {}
        removeNodes(*nodes.values())
