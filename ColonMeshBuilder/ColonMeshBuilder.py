from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from ColonMeshBuilderLib.logic import ColonMeshBuilderLogic
from ColonMeshBuilderLib.selftest import ColonMeshBuilderTest
from ColonMeshBuilderLib.widget import ColonMeshBuilderWidget
from Sim2RealEndoCommon.widget import researchOnly

__all__ = ["ColonMeshBuilder", "ColonMeshBuilderLogic", "ColonMeshBuilderTest", "ColonMeshBuilderWidget"]


class ColonMeshBuilder(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Colon Mesh Builder")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Sim2RealEndo")]
        parent.dependencies = ["Markups", "Models", "Segmentations", "SegmentEditor"]
        parent.contributors = ["Sim2RealEndo contributors"]
        parent.helpText = _(
            "Finds the colon in a CT colonography: its lumen, a shell around it, its surface and its centerline. "
            "Choose a scan, or load the phantom, and press <b>Find the colon</b>. If a part is missing or something "
            "else was taken for colon, open <b>Correct the result</b>."
        )
        parent.acknowledgementText = researchOnly()
