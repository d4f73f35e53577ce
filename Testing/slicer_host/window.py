"""The main window: a module panel beside the views of the scene's layout node."""

from xml.etree import ElementTree

import slicer
import vtk
from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import Property

from slicer_host.views import qMRMLSliceWidget, qMRMLThreeDWidget


class qSlicerLayoutManager(QtCore.QObject):
    layoutChanged = QtCore.Signal(int)

    def __init__(self, viewport, scene, application_logic):
        super().__init__(viewport)
        self._viewport, self._scene, self._application_logic = viewport, scene, application_logic
        self._frames = {}
        self._description = None
        self._logic = slicer.vtkMRMLLayoutLogic()
        self._logic.SetMRMLScene(scene)
        self._node = self._logic.GetLayoutNode()
        self._node.SetViewArrangement(self._node.SlicerLayoutFourUpView)
        self._node.AddObserver(vtk.vtkCommand.ModifiedEvent, self._arrange, -1.0)
        scene.AddObserver(scene.EndBatchProcessEvent, self._arrange, -1.0)
        self._arrange()

    def _frame(self, element):
        key = element.get("class"), element.get("singletontag")
        if key not in self._frames:
            node = self._scene.GetSingletonNode(key[1], key[0])
            if key[0] == "vtkMRMLSliceNode":
                self._frames[key] = qMRMLSliceWidget(self._viewport, node, self._application_logic)
            elif key[0] == "vtkMRMLViewNode":
                self._frames[key] = qMRMLThreeDWidget(self._viewport, node)
            else:
                raise NotImplementedError(f"The host has no view for {key[0]}")
        return self._frames[key]

    def _box(self, element, shown):
        box = QtWidgets.QVBoxLayout() if element.get("type") == "vertical" else QtWidgets.QHBoxLayout()
        box.setContentsMargins(0, 0, 0, 0)
        box.setSpacing(2)
        for item in element.findall("item"):
            (content,) = item
            stretch = int(item.get("splitSize", 500))
            if content.tag == "layout":
                box.addLayout(self._box(content, shown), stretch)
            else:
                shown.append(self._frame(content))
                box.addWidget(shown[-1], stretch)
        return box

    def _arrange(self, *_):
        description = self._node.GetCurrentLayoutDescription()
        if self._scene.IsBatchProcessing() or not description or description == self._description:
            return
        self._description = description
        for frame in self._frames.values():
            frame.hide()
        if self._viewport.layout():
            for frame in self._frames.values():
                frame.setParent(None)
            QtWidgets.QWidget().setLayout(self._viewport.layout())
        shown = []
        self._viewport.setLayout(self._box(ElementTree.fromstring(description), shown))
        for frame in shown:
            frame.show()
        self.layoutChanged.emit(self.layout)

    def layoutLogic(self):
        return self._logic

    def viewport(self):
        return self._viewport

    def setLayout(self, layout_id):
        self._node.SetViewArrangement(layout_id)

    def sliceWidget(self, name):
        return self._frames.get(("vtkMRMLSliceNode", name))

    def sliceViewNames(self):
        return [tag for kind, tag in self._frames if kind == "vtkMRMLSliceNode"]

    def mrmlSliceLogics(self):
        return self._application_logic.GetSliceLogics()

    def threeDWidget(self, index):
        return self._frames.get(("vtkMRMLViewNode", str(index + 1)))

    layout = Property(int, lambda self: self._node.GetViewArrangement(), setLayout)
    threeDViewCount = Property(int, lambda self: sum(kind == "vtkMRMLViewNode" for kind, _ in self._frames))
    tableViewCount = Property(int, lambda self: 0)
    plotViewCount = Property(int, lambda self: 0)


class qSlicerModuleSelectorToolBar(QtWidgets.QLabel):
    def __init__(self, panel, modules):
        super().__init__(margin=6)
        self._panel, self._modules = panel, modules
        self._selected = ""

    def selectModule(self, name):
        if name == self._selected:
            return
        if self._selected:
            self._panel.takeWidget().exit()
        module = self._modules.module(name)
        widget = module.widgetRepresentation()
        self._selected = name
        self.setText(f"Modules:  <b>{module.title}</b>")
        self._panel.setWidget(widget)
        widget.show()
        widget.enter()

    selectedModule = Property(str, lambda self: self._selected)


class qSlicerMainWindow(QtWidgets.QMainWindow):
    def __init__(self, scene, application_logic, modules):
        super().__init__(objectName="qSlicerMainWindow")
        panel = QtWidgets.QScrollArea(widgetResizable=True)
        panel.setFixedWidth(480)
        self._selector = qSlicerModuleSelectorToolBar(panel, modules)
        viewport = QtWidgets.QWidget()
        self.setCentralWidget(QtWidgets.QWidget())
        grid = QtWidgets.QGridLayout(self.centralWidget())
        grid.addWidget(self._selector, 0, 0)
        grid.addWidget(panel, 1, 0)
        grid.addWidget(viewport, 0, 1, 2, 1)
        self._layouts = qSlicerLayoutManager(viewport, scene, application_logic)
        self.resize(1360, 820)

    def moduleSelector(self):
        return self._selector
