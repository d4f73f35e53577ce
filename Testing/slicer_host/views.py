"""Slice and 3D views, drawn by Slicer's own displayable managers.

A view draws only in `forceRender`, so that software OpenGL takes no time from what tests measure.
"""

import slicer
import vtk
from PySide6 import QtGui, QtWidgets
from vtk.util.numpy_support import vtk_to_numpy

SLICE_MANAGERS = ("ModelSlice", "Crosshair", "OrientationMarker", "Ruler", "ScalarBar", "ColorLegend", "Markups")
THREE_D_MANAGERS = ("Camera", "View", "Model", "Crosshair3D", "OrientationMarker", "ColorLegend", "Markups")


def register_displayable_managers(application_logic):
    for factory, names, suffix in (
        (slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(), SLICE_MANAGERS, "2D"),
        (slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(), THREE_D_MANAGERS, "3D"),
    ):
        factory.SetMRMLApplicationLogic(application_logic)
        classes = [f"vtkMRML{name.removesuffix('3D')}DisplayableManager{'3D' * name.endswith('3D')}" for name in names]
        for name in (*classes, f"vtkMRMLSegmentationsDisplayableManager{suffix}"):
            factory.RegisterDisplayableManager(name)


class View(QtWidgets.QWidget):
    def __init__(self, node, factory, observer):
        super().__init__()
        self._node = node
        self._picture = QtGui.QImage()
        self._renderer = vtk.vtkRenderer()
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._interactor.EnableRenderOff()
        self._interactor.Enable()
        self._managers = factory.InstantiateDisplayableManagers(self._renderer)
        self._observer = observer
        observer.SetInteractor(self._interactor)
        observer.SetDisplayableManagers(self._managers)
        self.setSizePolicy(QtWidgets.QSizePolicy.Ignored, QtWidgets.QSizePolicy.Ignored)

    def renderWindow(self):
        return self._window

    def interactor(self):
        return self._interactor

    def resizeEvent(self, event):
        self._interactor.UpdateSize(self.width(), self.height())

    def forceRender(self):
        self._window.Render()
        width, height = self._window.GetSize()
        pixels = vtk.vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
        rows = vtk_to_numpy(pixels).reshape(height, width, 3)[::-1].tobytes()
        self._picture = QtGui.QImage(rows, width, height, 3 * width, QtGui.QImage.Format_RGB888).copy()
        self.update()

    def paintEvent(self, event):
        with QtGui.QPainter(self) as painter:
            painter.drawImage(0, 0, self._picture)


class qMRMLSliceView(View):
    def __init__(self, node, logic):
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(node, factory, slicer.vtkMRMLSliceViewInteractorStyle())
        self._logic = logic
        self._observer.SetSliceLogic(logic)
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._mapper = vtk.vtkImageMapper()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._actor = vtk.vtkActor2D()
        self._actor.SetMapper(self._mapper)
        self._actor.GetProperty().SetDisplayLocationToBackground()
        self._renderer.AddViewProp(self._actor)
        self._managers.SetMRMLDisplayableNode(node)

    def mrmlSliceNode(self):
        return self._node

    def resizeEvent(self, event):
        super().resizeEvent(event)
        self._logic.ResizeSliceNode(self.width(), self.height())

    def forceRender(self):
        connection = self._logic.GetImageDataConnection()
        self._mapper.SetInputConnection(connection)
        self._actor.SetVisibility(connection is not None)
        super().forceRender()


class qMRMLThreeDView(View):
    def __init__(self, node):
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(node, factory, slicer.vtkMRMLThreeDViewInteractorStyle())
        self._managers.SetMRMLDisplayableNode(node)

    def mrmlViewNode(self):
        return self._node

    def cameraNode(self):
        return self._managers.GetDisplayableManagerByClassName("vtkMRMLCameraDisplayableManager").GetCameraNode()


class ViewFrame(QtWidgets.QWidget):
    """A view under its coloured bar."""

    def __init__(self, parent, node, view):
        super().__init__(parent)
        self._node, self._view = node, view
        self._bar = QtWidgets.QLabel()
        layout = QtWidgets.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self._bar)
        layout.addWidget(view, 1)

    def showEvent(self, event):
        self._bar.setText(f" {self._node.GetLayoutLabel()}")
        self._bar.setStyleSheet(f"background: {QtGui.QColor.fromRgbF(*self._node.GetLayoutColor()).name()}")


class qMRMLSliceWidget(ViewFrame):
    def __init__(self, parent, node, application_logic):
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(node.GetScene())
        self._logic.SetSliceNode(node)
        application_logic.GetSliceLogics().AddItem(self._logic)
        super().__init__(parent, node, qMRMLSliceView(node, self._logic))

    def sliceView(self):
        return self._view

    def sliceLogic(self):
        return self._logic

    def mrmlSliceNode(self):
        return self._node

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()


class qMRMLThreeDWidget(ViewFrame):
    def __init__(self, parent, node):
        super().__init__(parent, node, qMRMLThreeDView(node))

    def threeDView(self):
        return self._view

    def mrmlViewNode(self):
        return self._node
