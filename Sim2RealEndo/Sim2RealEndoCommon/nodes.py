"""Adding nodes to the scene, and removing them."""

from typing import Any

import slicer


def addShownNode(className: str, name: str, transformId: str | None = None) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass(className, name)
    node.CreateDefaultDisplayNodes()
    node.SetAndObserveTransformNodeID(transformId)
    return node


def addModel(name: str, mesh: Any, transformId: str | None = None) -> Any:
    model = addShownNode("vtkMRMLModelNode", name, transformId)
    model.SetAndObservePolyData(mesh)
    return model


def addTransientNode(className: str, name: str) -> Any:
    """A node that is made again on demand: no selector offers it, and it is not saved."""
    node = slicer.mrmlScene.CreateNodeByClass(className)
    node.UnRegister(None)
    node.SetName(name)
    node.SetHideFromEditors(True)
    node.SetSaveWithScene(False)
    return slicer.mrmlScene.AddNode(node)


def addTransientDisplay(node: Any, className: str) -> Any:
    display = addTransientNode(className, f"{node.GetName()} display")
    node.AddAndObserveDisplayNodeID(display.GetID())
    return display


def removeNodes(*nodes: Any) -> None:
    """Remove those that are still in the scene, with their display and storage nodes."""
    for node in nodes:
        if node and slicer.mrmlScene.IsNodePresent(node):
            slicer.mrmlScene.RemoveNode(node)
