"""What "Reload and Test" runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from sim2real_endo.options.render import RenderOptions
from Sim2RealEndoCommon.selftest import ModuleTest
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.workers import runJob, scratchFolder
from Sim2RealEndoLib.board import RESULT
from Sim2RealEndoLib.logic import Sim2RealEndoLogic

if TYPE_CHECKING:
    from sim2real_endo.datasets.frames import Frame


class Sim2RealEndoTest(ModuleTest):
    def test_aBrieflyTrainedModelPutsDepthOnItsFrames(self) -> None:
        logic = Sim2RealEndoLogic()
        with scratchFolder() as folder:
            try:
                self._trainAndReview(logic, folder)
            finally:
                logic.closeReview()
                logic.forgetRun(folder / "run")
        self.delayDisplay("Test passed")

    def _trainAndReview(self, logic: Sim2RealEndoLogic, folder: Path) -> None:
        self.delayDisplay("Rendering frames")
        frames = folder / "frames"
        scene = {"scene": "laparoscopy", "path": "scattered", "frames": 40, "size": 64, "out": frames}
        Task(runJob(RenderOptions.from_dict(scene))).wait()
        self.delayDisplay("Training a small model")
        recipe: dict[str, Any] = {"preset": "quick", "encoder": "small", "size": 64, "steps": 60}
        trained = logic.train(task="depth", sim=[frames], out=folder / "run", **recipe)
        self.delayDisplay("Reviewing its predictions")
        review = logic.predict(model=trained["model"], input=frames, out=folder / "predictions", video=False)
        page = logic.showFrame(7)
        assert logic.viewer
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(logic.viewer.board[RESULT])[0], page.prediction)
        flatErrors = [
            np.mean(np.abs(np.median(depth) / depth - 1)) for depth in map(_trueDepths, review.frames.stream())
        ]
        self.assertLess(np.mean(list(logic.scoreFrames().values())), np.mean(flatErrors))


def _trueDepths(frame: "Frame") -> np.ndarray:
    assert frame.depth is not None
    return frame.depth[frame.depth > 0]
