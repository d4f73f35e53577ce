"""`slicer.app`, and everything else that the application adds to the `slicer` package."""

import importlib
import os
import sys
import types
from pathlib import Path

import slicer
import vtk
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import Property

from slicer_host import modules, segment_editor_widgets, views, widgets
from slicer_host.files import qSlicerCoreIOManager
from slicer_host.pythonqt import wrap, wrap_class
from slicer_host.window import qSlicerMainWindow

MODULE_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Data": "vtkSlicerDataModuleLogic",
    "Cameras": "vtkSlicerCamerasModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Texts": "vtkSlicerTextsLogic",
}
# Set for Slicer's own Python only, as the launcher sets PYTHONHOME.
LAUNCHER_VARIABLE = "SLICER_HOME"


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()

    def __init__(self, home, testing):
        super().__init__(["Slicer"], applicationName="Slicer", organizationName="slicer.org")
        self.setStyle("Fusion")
        self._home, self._testing = home, testing
        self._startup_environment = QtCore.QProcessEnvironment.systemEnvironment()
        self._options = types.SimpleNamespace(runPythonAndExit=testing)
        self._window = None
        self._exit_status = None
        self._modules = modules.qSlicerModuleManager()
        self._logic = slicer.vtkSlicerApplicationLogic()
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(home))
        launcher = self._folder("bin") / "PythonSlicer"
        launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\n')  # No exec: the real one is a parent process too.
        launcher.chmod(0o755)
        os.environ.update({"PATH": f"{launcher.parent}{os.pathsep}{os.environ['PATH']}", LAUNCHER_VARIABLE: str(home)})

    def _folder(self, name):
        (self._home / name).mkdir(parents=True, exist_ok=True)
        return self._home / name

    def _start_scene(self):
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        self._logic.SetTemporaryPath(self.temporaryPath)
        self._logic.SetMRMLScene(scene)
        self._logic.SetSliceLogics(vtk.vtkCollection())
        self._logic.SetViewLogics(vtk.vtkCollection())
        self._remote = slicer.vtkMRMLRemoteIOLogic()
        self._remote.GetCacheManager().SetRemoteCacheDirectory(self.cachePath)
        self._remote.SetMRMLScene(scene)
        self._remote.AddDataIOToScene()
        scene.AddNode(slicer.vtkMRMLCrosshairNode())
        vtk.vtkObject.GlobalWarningDisplayOff()  # slicer-core has no colour and terminology files for them to find.
        for name, class_name in MODULE_LOGICS.items():
            logic = getattr(slicer, class_name)()
            logic.SetMRMLApplicationLogic(self._logic)
            self._logic.SetModuleLogic(name, logic)
            logic.SetMRMLScene(scene)
            self._modules._add(modules.qSlicerLoadableModule(name, logic))
        vtk.vtkObject.GlobalWarningDisplayOn()
        views.register_displayable_managers(self._logic)

    def _open_window(self):
        self._window = qSlicerMainWindow(slicer.mrmlScene, self._logic, self._modules)
        self._window.show()

    def layoutManager(self):
        return self._window._layouts if self._window else None

    def applicationLogic(self):
        return self._logic

    def mrmlScene(self):
        return slicer.mrmlScene

    def moduleManager(self):
        return self._modules

    def coreIOManager(self):
        return qSlicerCoreIOManager()

    def commandOptions(self):
        return self._options

    def testingEnabled(self):
        return self._testing

    def startupEnvironment(self):
        return self._startup_environment

    def userSettings(self):
        return QtCore.QSettings()

    def exit(self, status=0):
        self._exit_status = status
        super().exit(status)

    temporaryPath = Property(str, lambda self: str(self._folder("temporary")))
    cachePath = Property(str, lambda self: str(self._folder("cache")))
    defaultScenePath = Property(str, lambda self: str(self._folder("Documents")))


def _publish(name, **members):
    module = sys.modules[name] = types.ModuleType(name)
    module.__dict__.update(members)
    if "." in name:
        setattr(slicer, name.split(".")[1], module)


def _qt_class(name):
    for library in (QtCore, QtGui, QtWidgets):
        if name.startswith("Q") and isinstance(found := getattr(library, name, None), type):
            return wrap_class(found)
    raise AttributeError(f"Slicer's qt has no {name}")


def _stand_ins(prefixes):
    """The Qt classes with Slicer's names."""
    members = (member for file in (modules, segment_editor_widgets, views, widgets) for member in vars(file).items())
    return {name: wrap_class(cls) for name, cls in members if name.startswith(prefixes)}


def start(home: Path, module_folders: list[Path], window: bool, testing: bool) -> qSlicerApplication:
    # slicer-core has these, and the application does not.
    for name in slicer.util.__all__:
        vars(slicer).pop(name, None)
    del slicer.util.LazyImport

    _publish("qt", __getattr__=_qt_class, **_stand_ins("QFileDialog"))
    _publish("ctk", **_stand_ins("ctk"))
    _publish("slicer.modules")
    _publish("slicer.moduleNames")
    _publish("slicer.i18n", tr=_untranslated, translate=lambda context, text: _untranslated(text))
    _publish("slicer.ScriptedLoadableModule", **vars(importlib.import_module("slicer_host.scripted")))
    vars(slicer).update(_stand_ins(("qMRML", "qSlicer")), selfTests={})

    application = qSlicerApplication(home, testing)
    slicer.app = wrap(application)
    application._start_scene()
    application._modules._discover(module_folders)
    if window:
        application._open_window()
    application.processEvents()
    application.startupCompleted.emit()
    return application


def _untranslated(text):
    assert isinstance(text, str)
    return text
