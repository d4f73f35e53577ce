"""The few CTK and qMRML widgets that the modules use, with the properties and signals of their headers.

Every class here is offered as `ctk.<name>` or `slicer.<name>`, by its prefix. PythonQt sees only the properties, slots
and Q_INVOKABLE methods of such classes, so nothing else may be public.
"""

import weakref
from typing import ClassVar

import slicer
from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import Property, Qt, Signal


def stored(kind, name, default):
    """A Qt property that only holds its value."""
    return Property(
        kind, lambda self: self.__dict__.get(f"_{name}", default), lambda self, v: setattr(self, f"_{name}", v)
    )


def _row(widget, *children):
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class ctkCollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = Signal(bool)
    _HEADER_PIXELS = 26

    def __init__(self, parent=None):
        super().__init__(parent)
        self._collapsed = False
        self._header = QtWidgets.QToolButton(self, arrowType=Qt.DownArrow)
        self._header.setToolButtonStyle(Qt.ToolButtonTextBesideIcon)
        self._header.clicked.connect(lambda: self._collapse(not self._collapsed))
        self.setContentsMargins(0, self._HEADER_PIXELS, 0, 0)

    def resizeEvent(self, event):
        self._header.setGeometry(0, 0, self.width(), self._HEADER_PIXELS)

    def setText(self, text):
        self._header.setText(text)

    def _collapse(self, collapsed):
        self._collapsed = collapsed
        self._header.setArrowType(Qt.RightArrow if collapsed else Qt.DownArrow)
        self.setMinimumHeight(self._HEADER_PIXELS if collapsed else 0)
        self.setMaximumHeight(self._HEADER_PIXELS if collapsed else 16777215)
        self.contentsCollapsed.emit(collapsed)

    text = Property(str, lambda self: self._header.text(), setText)
    collapsed = Property(bool, lambda self: self._collapsed, _collapse)


def _of_spin_box(kind, name):
    def write(self, value):
        getattr(self._spin, f"set{name[0].upper()}{name[1:]}")(value)
        self._place_handle()

    return Property(kind, lambda self: getattr(self._spin, name)(), write)


class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = Signal(float)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider = QtWidgets.QSlider(Qt.Horizontal, maximum=1000)
        self._spin = QtWidgets.QDoubleSpinBox(maximum=99)
        _row(self, self._slider, self._spin)
        self._spin.valueChanged.connect(self._changed)
        self._slider.valueChanged.connect(lambda step: self.setValue(self.minimum + self._span() * step / 1000))

    def _span(self):
        return max(self.maximum - self.minimum, 1e-9)

    def _place_handle(self):
        with QtCore.QSignalBlocker(self._slider):
            self._slider.setValue(round(1000 * (self.value - self.minimum) / self._span()))

    def _changed(self, value):
        self._place_handle()
        self.valueChanged.emit(value)

    def setValue(self, value):
        self._spin.setValue(value)

    value = _of_spin_box(float, "value")
    minimum = _of_spin_box(float, "minimum")
    maximum = _of_spin_box(float, "maximum")
    singleStep = _of_spin_box(float, "singleStep")
    decimals = _of_spin_box(int, "decimals")
    suffix = _of_spin_box(str, "suffix")
    pageStep = stored(float, "pageStep", 10.0)


class ctkPathLineEdit(QtWidgets.QWidget):
    """An empty path is not valid input, and CTK announces only valid paths."""

    currentPathChanged = Signal(str)
    validInputChanged = Signal(bool)
    Dirs, Files, Drives, Readable, Writable, Executable, NoDotAndDotDot = 0x1, 0x2, 0x4, 0x10, 0x20, 0x40, 0x1000
    DontResolveSymlinks = 0x2

    def __init__(self, parent=None):
        super().__init__(parent)
        self._line = QtWidgets.QLineEdit()
        self._browse = QtWidgets.QToolButton(text="...")
        _row(self, self._line, self._browse)
        self._valid = False
        self._line.textChanged.connect(self._changed)

    def _changed(self, path):
        was_valid, self._valid = self._valid, bool(path)
        if path:
            self.currentPathChanged.emit(path)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)

    def setCurrentPath(self, path):
        self._line.setText(path)

    currentPath = Property(str, lambda self: self._line.text(), setCurrentPath)
    filters = stored(int, "filters", 0x1017)
    options = stored(int, "options", 0)
    label = stored(str, "label", "")
    showBrowseButton = Property(
        bool, lambda self: not self._browse.isHidden(), lambda self, v: self._browse.setVisible(v)
    )
    showHistoryButton = stored(bool, "showHistoryButton", True)


class ctkMessageBox(QtWidgets.QMessageBox):
    def exec(self):
        raise AssertionError(f"A dialog opened, and nobody is there to close it: {self.text()}")


class QFileDialog(QtWidgets.QFileDialog):
    """PythonQt's file dialogs return a path, where PySide6's return a pair. Tests replace the one that they expect."""

    @staticmethod
    def getOpenFileName(*arguments):
        raise AssertionError("A file dialog opened, and nobody is there to close it")

    getSaveFileName = getExistingDirectory = getOpenFileName


class qMRMLWidget(QtWidgets.QWidget):
    _scene = None

    def setMRMLScene(self, scene):
        self._scene = scene

    def mrmlScene(self):
        return self._scene


class qMRMLNodeComboBox(qMRMLWidget):
    """Like the real one, it changes its node by itself: to the first that is added, to the neighbour of one that is
    removed, and to its first row after any scene is loaded. It does not take a node that gains the wanted attribute.
    """

    currentNodeChanged = Signal(object)
    currentNodeIDChanged = Signal(str)
    nodeActivated = Signal(object)
    _signatures: ClassVar = {
        f"{name}(vtkMRMLNode*)": f"{name}(PyObject)" for name in ("currentNodeChanged", "nodeActivated")
    }

    def __init__(self, parent=None):
        super().__init__(parent)
        self._box = QtWidgets.QComboBox()
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._announced = ""
        self._attributes = []
        self._watched = weakref.WeakSet()
        _row(self, self._box)
        self._box.currentIndexChanged.connect(self._announce)
        self._box.activated.connect(lambda: self.nodeActivated.emit(self.currentNode()))
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        super().setMRMLScene(scene)
        scene.AddObserver(scene.NodeAddedEvent, lambda *_: self._refill(-1 if self._box.count() else 0), 10.0)
        scene.AddObserver(scene.NodeRemovedEvent, lambda *_: self._refill(self._box.currentIndex()), 10.0)
        for event in (scene.EndImportEvent, scene.EndCloseEvent):
            scene.AddObserver(event, lambda *_: self._refill(0, keep=False))
        self.setEnabled(True)
        self._refill(0)

    def addAttribute(self, node_type, name, value=None):
        self._attributes.append((node_type, name, value))

    def _accepts(self, node):
        if node.GetHideFromEditors() and not self.showHidden:
            return False
        for node_type, name, value in self._attributes:
            if node.IsA(node_type) and node not in self._watched:
                self._watched.add(node)
                node.AddObserver("ModifiedEvent", lambda *_: self._refill(-1))
            found = node.GetAttribute(name)
            if node.IsA(node_type) and (found is None or value not in (None, found)):
                return False
        if self.showChildNodeTypes:
            return any(map(node.IsA, self.nodeTypes)) and not any(map(node.IsA, self.hideChildNodeTypes))
        return node.GetClassName() in self.nodeTypes

    def _refill(self, fallback_row, keep=True):
        if self._scene.IsImporting() or self._scene.IsClosing():
            return
        with QtCore.QSignalBlocker(self._box):
            self._box.clear()
            if self.noneEnabled:
                self._box.addItem(self.noneDisplay, "")
            for node in filter(self._accepts, self._scene.GetNodes()):
                self._box.addItem(node.GetName(), node.GetID())
            row = self._box.findData(self._announced) if keep else -1
            self._box.setCurrentIndex(row if row >= 0 else min(fallback_row, self._box.count() - 1))
        self._announce()

    def _announce(self):
        if self.currentNodeID != self._announced:
            self._announced = self.currentNodeID
            self.currentNodeChanged.emit(self.currentNode())
            self.currentNodeIDChanged.emit(self._announced)

    def nodeCount(self):
        return self._box.count() - self.noneEnabled

    def nodeFromIndex(self, index):
        return self._scene.GetNodeByID(self._box.itemData(index + self.noneEnabled) or "")

    def currentNode(self):
        return self._scene.GetNodeByID(self.currentNodeID) if self.currentNodeID else None

    def setCurrentNodeID(self, node_id):
        before, row = self._box.currentIndex(), self._box.findData(node_id)
        self._box.setCurrentIndex(max(row, 0 if self.noneEnabled else -1))
        if node_id and row not in (-1, before):  # The real one presses Enter on that row.
            self.nodeActivated.emit(self.currentNode())

    def setCurrentNode(self, node):
        assert node is None or isinstance(node, slicer.vtkMRMLNode)
        self.setCurrentNodeID(node.GetID() if node else "")

    currentNodeID = Property(str, lambda self: self._box.currentData() or "", setCurrentNodeID)
    nodeTypes = stored("QStringList", "nodeTypes", [])
    hideChildNodeTypes = stored("QStringList", "hideChildNodeTypes", [])
    showHidden = stored(bool, "showHidden", False)
    showChildNodeTypes = stored(bool, "showChildNodeTypes", True)
    noneEnabled = stored(bool, "noneEnabled", False)
    noneDisplay = stored(str, "noneDisplay", "None")
    addEnabled = stored(bool, "addEnabled", True)
    removeEnabled = stored(bool, "removeEnabled", True)
