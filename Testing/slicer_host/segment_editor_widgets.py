"""Segment Editor as a widget of one's own, over the real `vtkSlicerSegmentEditorLogic`. Its effects draw nothing."""

import slicer
from PySide6 import QtCore, QtWidgets


class Effect(QtCore.QObject):
    def __init__(self, editor, name):
        super().__init__(editor, objectName=name)
        self._editor = editor

    def setCommonParameter(self, name, value):
        self._editor._node.SetAttribute(name, str(value))


class qMRMLSegmentEditorWidget(QtWidgets.QWidget):
    def __init__(self):
        super().__init__()
        self._node = None
        self._logic = slicer.vtkSlicerSegmentEditorLogic()
        self._logic.SetVerbose(True)
        self._effects = {name: Effect(self, name) for name in ("Paint", "Erase")}

    def setMRMLScene(self, scene):
        self._logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self._logic.SetMRMLScene(scene)

    def setMRMLSegmentEditorNode(self, node):
        self._node = node
        self._logic.SetSegmentEditorNode(node)

    def mrmlSegmentEditorNode(self):
        return self._node

    def setSegmentationNode(self, node):
        self._logic.SetSegmentationNode(node)

    def setSourceVolumeNode(self, node):
        self._logic.SetSourceVolumeNode(node)

    def setCurrentSegmentID(self, segment_id):
        self._node.SetSelectedSegmentID(segment_id)

    def setActiveEffectByName(self, name):
        self._node.SetActiveEffectName(name if name in self._effects else "")

    def activeEffect(self):
        return self._effects.get(self._node.GetActiveEffectName())

    def setMaximumNumberOfUndoStates(self, count):
        self._logic.SetMaximumNumberOfUndoStates(count)

    def saveStateForUndo(self):
        self._logic.SaveStateForUndo()

    def undo(self):
        self._logic.Undo()

    def removeViewObservations(self):
        pass
