"""Everything that the Sim2RealEndo module does, with or without a window."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from Sim2RealEndoCommon.installer import requirePackages
from Sim2RealEndoCommon.tasks import Steps, inThread
from Sim2RealEndoCommon.workers import scratchFolder
from Sim2RealEndoLib.calibrationLogic import CalibrationLogic
from Sim2RealEndoLib.inputs import RealFrames, existing, isNode
from Sim2RealEndoLib.reconstructionLogic import ReconstructionLogic
from Sim2RealEndoLib.sequences import copySequence
from Sim2RealEndoLib.setupLogic import SetupLogic
from Sim2RealEndoLib.trainingLogic import TrainingLogic

if TYPE_CHECKING:
    from Sim2RealEndoLib.crop import CropCheck


class Sim2RealEndoLogic(SetupLogic, TrainingLogic, ReconstructionLogic, CalibrationLogic):
    """Set-up, training and review.

    >>> from Sim2RealEndo import Sim2RealEndoLogic
    >>> logic = Sim2RealEndoLogic()
    >>> trained = logic.train(task="depth", sim=["frames"], real=["clinic.mp4"], allowDownloads=True)
    >>> review = logic.predict(model=trained["model"], input="clinic.mp4")
    >>> logic.showFrame(len(review) - 1).prediction
    >>> logic.depthAt([(320, 240)])
    """

    def checkCrop(self, purpose: Literal["predict", "train"] = "predict", wait: bool = True) -> Any:
        """Show which part of the real frames in the stored settings is used. Returns a `CropCheck`, to be closed."""
        return self.perform(_checkCrop(self.trainingFrames if purpose == "train" else self.predictionFrames), wait)


def _checkCrop(frames: RealFrames) -> Steps["CropCheck"]:
    requirePackages()
    options, paths = frames.reading({"crop": None}), []
    if not frames.chosen({}):
        raise UserError(_("Choose a video, a folder of frames or a sequence first."))
    with scratchFolder() as scratch:
        for part in frames.chosen({}):
            paths.append((yield from copySequence(part, scratch)) if isNode(part) else existing(part))
        examples = yield from inThread(_("Looking for the lens area"), _readExamples, paths, options)
    from Sim2RealEndoLib.crop import CropCheck

    return CropCheck(frames.settings, examples)


def _readExamples(paths: list[Path], options: FrameOptions) -> Any:
    from Sim2RealEndoLib.crop import readExamples  # OpenCV and PyAV may not be installed when the module loads.

    return readExamples(paths, options)
