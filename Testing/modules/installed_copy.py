"""What test_packaging.py runs inside a Slicer that has only the installed copy."""

import functools
import sys
from pathlib import Path
from unittest import mock

import qt
import slicer
from driving import open_module, press, raises, wait_until

import sim2real_endo
from sim2real_endo.errors import UserError
from sim2real_endo.requirements import REQUIREMENTS
from Sim2RealEndoCommon import installer
from Sim2RealEndoCommon.tasks import Stage, Task

MODULES = ("ColonMeshBuilder", "VirtualEndoscopy", "Sim2RealEndo")
CONTROLS = (qt.QPushButton, qt.QCheckBox, qt.QComboBox, qt.QAbstractSpinBox, qt.QLineEdit)


def has_tool_tip(widget):
    return widget is not None and (bool(widget.toolTip) or has_tool_tip(widget.parentWidget()))


def open_panels_with_nothing_installed(modules):
    assert Path(sim2real_endo.__file__).is_relative_to(modules)
    ours = {requirement.module for requirement in REQUIREMENTS if not requirement.in_slicer} - {"matplotlib"}
    assert not ours & sys.modules.keys(), "loading the modules imports none of their dependencies"

    with mock.patch.dict(sys.modules, dict.fromkeys(ours)):
        for name in MODULES:
            module = slicer.util.getModule(name)
            assert not module.icon.isNull() and module.helpText and "not a medical device" in module.acknowledgementText
            controls = [w for w in slicer.util.findChildren(open_module(name).parent) if isinstance(w, CONTROLS)]
            assert len(controls) > 10 and all(map(has_tool_tip, controls))

        panel = open_module("ColonMeshBuilder")
        press(panel.phantomButton)
        assert "Nothing was installed" in panel.status.label.text and "embreex" in panel.status.label.text
        with raises(UserError, "installPackages"):
            panel.logic.loadPhantom()

        def install(requirements, folder):
            yield Stage("Installing")
            for name in ours:
                del sys.modules[name]

        with mock.patch.object(installer, "askToInstall"), mock.patch.object(installer, "install", install):
            panel.logic.loadPhantom = functools.partial(panel.logic.loadPhantom, quick=True)
            press(panel.phantomButton)
            wait_until(lambda: not panel.status.busy)
    assert panel.logic.node("Scan").GetName().startswith("Phantom"), "after installing, it does what was asked"


def install_from(wheels, target):
    Task(installer.install(["sample"], folder=wheels, pipArguments=["--target", str(target)])).wait()
    with raises(UserError, "could not be installed"):
        Task(installer.install(["greedy"], folder=wheels, pipArguments=["--target", str(target)])).wait()


def self_test(module):
    slicer.selfTests[module](msec=0)
