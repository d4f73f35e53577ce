"""What "Reload and Test" runs."""

import numpy as np
import slicer
import vtk

from ColonMeshBuilderLib.logic import ColonMeshBuilderLogic
from Sim2RealEndoCommon.coordinates import flippedPoints
from Sim2RealEndoCommon.selftest import ModuleTest
from Sim2RealEndoCommon.workers import scratchFolder
from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic


class VirtualEndoscopyTest(ModuleTest):
    def test_liveDepthReachesTheWallAndFramesAreExported(self) -> None:
        from sim2real_endo.endoscope.calibration import lens_for

        self.delayDisplay("Making a phantom and finding its colon")
        builder, logic = ColonMeshBuilderLogic(), VirtualEndoscopyLogic()
        surface = builder.findColon(builder.loadPhantom(quick=True)).surface
        logic.chooseColon(surface)
        logic.settings.update(border="none")

        self.delayDisplay("Flying through it")
        live = logic.start()
        logic.goTo(300)
        depth = slicer.util.arrayFromVolume(live.nodes.depth)[0]
        seen = lens_for(logic.request().options).pixel_rays[::40, ::40] * depth[::40, ::40, np.newaxis]
        wall = vtk.vtkImplicitPolyDataDistance()
        wall.SetInput(surface.GetPolyData())
        for point in flippedPoints(seen.reshape(-1, 3) @ live.pose[:3, :3].T + live.pose[:3, 3]):
            self.assertLess(abs(wall.EvaluateFunction(point)), 0.05)
        logic.stop()

        with scratchFolder() as folder:
            logic.exportDataset(out=folder / "frames", frames=4, size=64)
            self.assertEqual(len(list((folder / "frames" / "depth").glob("*.png"))), 4)
        self.delayDisplay("Test passed")
