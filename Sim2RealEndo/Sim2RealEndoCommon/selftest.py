"""What the modules' self-tests share."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from Sim2RealEndoCommon.installer import requirePackages


class ModuleTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        requirePackages()
        slicer.mrmlScene.Clear(0)
