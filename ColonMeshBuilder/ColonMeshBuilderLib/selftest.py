"""What "Reload and Test" runs."""

import numpy as np
import slicer

from ColonMeshBuilderLib.logic import ColonMeshBuilderLogic
from Sim2RealEndoCommon.images import volumeVoxels
from Sim2RealEndoCommon.selftest import ModuleTest


class ColonMeshBuilderTest(ModuleTest):
    def test_theCenterlineOfThePhantomRunsThroughGas(self) -> None:
        logic = ColonMeshBuilderLogic()
        self.delayDisplay("Making a phantom and finding its colon")
        colon = logic.findColon(logic.loadPhantom(quick=True, tagged_fluid=False))
        self.assertEqual(len(colon.centerlines), 1)
        self.assertGreater(colon.lengthMm, 800)

        scan = volumeVoxels(colon.volume)
        points = slicer.util.arrayFromMarkupsControlPoints(colon.centerlines[0])
        i, j, k, _one = np.rint(np.linalg.inv(scan.indexToSpace) @ np.c_[points, np.ones(len(points))].T).astype(int)
        self.assertLess(np.percentile(scan.values[k, j, i], 90), -800)
        self.delayDisplay("Test passed")
