from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from Sim2RealEndoCommon.widget import researchOnly
from VirtualEndoscopyLib.layout import registerLayout
from VirtualEndoscopyLib.logic import VirtualEndoscopyLogic
from VirtualEndoscopyLib.selftest import VirtualEndoscopyTest
from VirtualEndoscopyLib.widget import VirtualEndoscopyWidget

__all__ = ["VirtualEndoscopy", "VirtualEndoscopyLogic", "VirtualEndoscopyTest", "VirtualEndoscopyWidget"]


class VirtualEndoscopy(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Virtual Endoscopy")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Sim2RealEndo")]
        parent.dependencies = ["Colors", "Markups", "Models", "Texts"]
        parent.contributors = ["Sim2RealEndo contributors"]
        parent.helpText = _(
            "Flies a simulated endoscope through a colon from Colon Mesh Builder, and exports its pictures with exact "
            "depth, poses and instrument masks for training. Press <b>Fly through</b> to look, and "
            "<b>Export frames</b> to write a dataset. The wall's shape comes from the CT; its look is invented."
        )
        parent.acknowledgementText = researchOnly()
        slicer.app.connect("startupCompleted()", registerLayout)
