"""Module discovery and the Qt objects that stand behind a scripted module."""

import importlib
import sys

import slicer
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Property

from slicer_host.pythonqt import wrap
from slicer_host.widgets import qMRMLNodeComboBox, qMRMLWidget, stored


class qSlicerScriptedLoadableModuleWidget(qMRMLWidget):
    def __init__(self, name):
        super().__init__()
        self._name = name
        self._entered = False
        QtWidgets.QVBoxLayout(self)
        self.setMRMLScene(slicer.mrmlScene)

    def reload(self):
        self._self = getattr(sys.modules[self._name], f"{self._name}Widget")(wrap(self))
        setattr(slicer.modules, f"{self._name}Widget", self._self)
        self._self.setup()

    def self(self):
        return self._self

    def enter(self):
        self._entered = True
        getattr(self._self, "enter", lambda: None)()

    def exit(self):
        self._entered = False
        getattr(self._self, "exit", lambda: None)()

    isEntered = Property(bool, lambda self: self._entered)


class qSlicerScriptedLoadableModule(QtCore.QObject):
    def __init__(self, name, path=""):
        super().__init__(objectName=name)
        self._path = str(path)
        self._widget = None

    def widgetRepresentation(self):
        if self._widget is None:
            self._widget = qSlicerScriptedLoadableModuleWidget(self.objectName())
            self._widget.reload()
        return self._widget

    path = Property(str, lambda self: self._path)
    title = stored(str, "title", "")
    categories = stored("QStringList", "categories", [])
    dependencies = stored("QStringList", "dependencies", [])
    contributors = stored("QStringList", "contributors", [])
    helpText = stored(str, "helpText", "")
    acknowledgementText = stored(str, "acknowledgementText", "")
    icon = stored(QtGui.QIcon, "icon", QtGui.QIcon())


class qSlicerLoadableModule(QtCore.QObject):
    """One of Slicer's own modules: its real logic, and no panel."""

    def __init__(self, name, logic):
        super().__init__(objectName=name)
        self._logic = logic

    def logic(self):
        return self._logic


class ModuleEditor(QtWidgets.QWidget):
    """It holds what the Segment Editor module is told to edit, and edits nothing."""

    def __init__(self):
        super().__init__()
        self._segmentation, self._source = qMRMLNodeComboBox(self), qMRMLNodeComboBox(self)
        self._segment = ""
        for box, kind in ((self._segmentation, "vtkMRMLSegmentationNode"), (self._source, "vtkMRMLScalarVolumeNode")):
            box.nodeTypes, box.noneEnabled = [kind], True
            box.setMRMLScene(slicer.mrmlScene)

    def setSegmentationNode(self, node):
        self._segmentation.setCurrentNode(node)

    def segmentationNode(self):
        return self._segmentation.currentNode()

    def setSourceVolumeNode(self, node):
        assert self.segmentationNode(), "The segmentation must be set before the source volume"
        self._source.setCurrentNode(node)

    def sourceVolumeNode(self):
        return self._source.currentNode()

    def setCurrentSegmentID(self, segment_id):
        self._segment = segment_id

    def currentSegmentID(self):
        return self._segment


class SegmentEditorWidget:
    def __init__(self, parent):
        self.parent = parent

    def setup(self):
        self.editor = wrap(ModuleEditor())
        self.parent.layout().addWidget(self.editor)


class qSlicerModuleManager(QtCore.QObject):
    moduleAboutToBeUnloaded = QtCore.Signal(str)

    def __init__(self):
        super().__init__()
        self._modules = {}

    def _add(self, module):
        name = module.objectName()
        self._modules[name] = module
        setattr(slicer.modules, name.lower(), wrap(module))
        setattr(slicer.moduleNames, name, name)

    def _discover(self, folders):
        sys.modules["SegmentEditor"] = sys.modules[__name__]
        self._add(qSlicerScriptedLoadableModule("SegmentEditor"))
        sys.path[:0] = map(str, folders)
        for path in (path for folder in folders for path in sorted(folder.glob("*.py"))):
            assert not path.read_bytes().startswith(b"#!"), f"Slicer takes {path} for a command-line module"
            module = qSlicerScriptedLoadableModule(path.stem, path)
            instance = getattr(importlib.import_module(path.stem), path.stem)(wrap(module))
            setattr(slicer.modules, f"{path.stem}Instance", instance)
            self._add(module)
        for module in self._modules.values():
            unknown = set(getattr(module, "dependencies", ())) - set(self._modules)
            assert not unknown, f"{module.objectName()} depends on {unknown}"

    def _unload(self):
        for name in self._modules:
            self.moduleAboutToBeUnloaded.emit(name)

    def module(self, name):
        return self._modules.get(name)

    def modulesNames(self):
        return list(self._modules)
