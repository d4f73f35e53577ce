"""The table of gas pockets, with a box to keep each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _
from slicer.i18n import translate

from Sim2RealEndoCommon.meshes import ballAt
from Sim2RealEndoCommon.nodes import addTransientDisplay, addTransientNode, removeNodes
from Sim2RealEndoCommon.tables import fillTable, readOnlyTable


def _texts(pocket: dict[str, Any]) -> tuple[str, ...]:
    return "", f"{pocket['volume_ml']:,.0f}", translate("Sim2RealEndo", pocket["kind"]), pocket["reason"]


class PocketMarker:
    """A yellow ball in 3D and a ring in the slices, which say which of the dark spots is meant."""

    def __init__(self) -> None:
        self._ball: Any = None

    def show(self, pointRas: Sequence[float]) -> None:
        self.hide()
        self._ball = addTransientNode("vtkMRMLModelNode", _("Chosen pocket"))
        self._ball.SetAndObservePolyData(ballAt(pointRas, 8))
        display = addTransientDisplay(self._ball, "vtkMRMLModelDisplayNode")
        display.SetColor(1.0, 0.9, 0.0)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(3)

    def hide(self) -> None:
        ball, self._ball = self._ball, None
        removeNodes(ball)


class PocketTable:
    def __init__(self, chosen: Callable[[int, bool], None], pointed: Callable[[Sequence[float]], None]) -> None:
        self._chosen, self._pointed = chosen, pointed
        self._pockets: list[dict[str, Any]] = []
        self._filling = False
        headings = [_("Keep"), _("mL"), _("Taken for"), _("Why")]
        help = _("Every pocket of gas in the scan. Click a row to see it; tick what is colon.")
        self.widget = table = readOnlyTable(headings, help)
        table.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.connect("cellChanged(int,int)", self._onChanged)
        table.connect("cellClicked(int,int)", self._onClicked)

    def show(self, pockets: list[dict[str, Any]], choices: Mapping[int, bool]) -> None:
        self._filling = True
        try:
            if pockets != self._pockets:
                self._pockets = pockets
                fillTable(self.widget, [_texts(pocket) for pocket in pockets])
            for index, pocket in enumerate(pockets):
                keep = choices.get(pocket["id"], pocket["kept"])
                self.widget.item(index, 0).setCheckState(qt.Qt.Checked if keep else qt.Qt.Unchecked)
        finally:
            self._filling = False

    def _onChanged(self, index: int) -> None:
        if not self._filling:
            self._chosen(self._pockets[index]["id"], self.widget.item(index, 0).checkState() == qt.Qt.Checked)

    def _onClicked(self, index: int) -> None:
        self._pointed(self._pockets[index]["point_in_scan_ras"])
