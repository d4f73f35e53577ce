from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from Sim2RealEndoCommon.widget import researchOnly
from Sim2RealEndoLib.layouts import registerLayouts
from Sim2RealEndoLib.logic import Sim2RealEndoLogic
from Sim2RealEndoLib.selftest import Sim2RealEndoTest
from Sim2RealEndoLib.widget import Sim2RealEndoWidget

__all__ = ["Sim2RealEndo", "Sim2RealEndoLogic", "Sim2RealEndoTest", "Sim2RealEndoWidget"]


class Sim2RealEndo(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Sim2RealEndo")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Sim2RealEndo")]
        parent.dependencies = ["Colors", "Markups", "Segmentations", "SegmentEditor", "Sequences", "Volumes"]
        parent.contributors = ["Sim2RealEndo contributors"]
        parent.helpText = _(
            "Shows depth and instruments on endoscopic video, and trains the models that find them. In <b>Review</b>, "
            "choose a video and press <b>Run the model</b>. In <b>Train</b>, choose frames from Virtual Endoscopy "
            "and your own unlabeled video; training goes on after Slicer is closed. One camera cannot measure "
            "millimetres, so depth is relative unless the model was calibrated for your endoscope."
        )
        parent.acknowledgementText = researchOnly()
        slicer.app.connect("startupCompleted()", registerLayouts)
