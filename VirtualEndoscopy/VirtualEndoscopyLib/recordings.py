"""Recorded flights as text nodes, which are saved with the scene and move with their colon."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from Sim2RealEndoCommon.coordinates import nodeToFile
from VirtualEndoscopyLib.track import rigid

# The attribute that marks a recording, and the role of the reference to its colon's surface.
RECORDING = "Sim2RealEndo.Recording"


def addRecording(poses: Sequence[np.ndarray], surface: Any) -> Any:
    cameraToSurface = np.linalg.inv(nodeToFile(surface)) @ np.array(poses)
    node = slicer.vtkMRMLTextNode()
    node.SetName(slicer.mrmlScene.GenerateUniqueName(_("Recorded flight")))
    node.SetAttribute(RECORDING, "1")
    node.SetText(json.dumps({"format_version": 1, "camera_to_surface_ras": cameraToSurface.round(7).tolist()}))
    node.SetNodeReferenceID(RECORDING, surface.GetID())
    return slicer.mrmlScene.AddNode(node)


def recordedPoses(node: Any, surface: Any) -> np.ndarray:
    """Camera to LPS. Once its own colon has been rebuilt or deleted, a recording may be tried in any."""
    if node.GetNodeReference(RECORDING) not in (None, surface):
        raise UserError(_("{name} was recorded in another colon. Choose another path.").format(name=node.GetName()))
    try:
        poses = np.array(json.loads(node.GetText())["camera_to_surface_ras"], float).reshape(-1, 4, 4)
    except (ValueError, KeyError, TypeError):
        raise UserError(_("{name} is not a recorded flight. Record it again.").format(name=node.GetName())) from None
    return np.array([rigid(pose) for pose in nodeToFile(surface) @ poses])
