"""The table of gas pockets, with a box to keep each."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _
from slicer.i18n import translate

from Sim2RealEndoCommon.forms import toolTip


class PocketTable:
    def __init__(self, chosen: Callable[[int, bool], None], pointed: Callable[[Sequence[float]], None]) -> None:
        self._chosen, self._pointed = chosen, pointed
        self._pockets: list[dict[str, Any]] = []
        self._filling = False
        self.widget = table = qt.QTableWidget(0, 4)
        table.setHorizontalHeaderLabels([_("Keep"), _("mL"), _("Taken for"), _("Why")])
        table.toolTip = toolTip(_("Every pocket of gas in the scan. Click a row to see it; tick what is colon."))
        table.verticalHeader().visible = False
        table.horizontalHeader().stretchLastSection = True
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
        table.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.minimumHeight = 220
        table.connect("cellChanged(int,int)", self._onChanged)
        table.connect("cellClicked(int,int)", self._onClicked)

    def show(self, pockets: list[dict[str, Any]], choices: Mapping[int, bool]) -> None:
        self._filling = True
        try:
            if pockets != self._pockets:
                self._pockets = pockets
                self._fill()
            for index, pocket in enumerate(pockets):
                keep = choices.get(pocket["id"], pocket["kept"])
                self.widget.item(index, 0).setCheckState(qt.Qt.Checked if keep else qt.Qt.Unchecked)
        finally:
            self._filling = False

    def _fill(self) -> None:
        self.widget.rowCount = len(self._pockets)
        readOnly = qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable
        for index, pocket in enumerate(self._pockets):
            texts = ("", f"{pocket['volume_ml']:,.0f}", translate("Sim2RealEndo", pocket["kind"]), pocket["reason"])
            for column, text in enumerate(texts):
                item = qt.QTableWidgetItem(text)
                item.setFlags(readOnly if column else readOnly | qt.Qt.ItemIsUserCheckable)
                self.widget.setItem(index, column, item)
        for column in range(3):
            self.widget.resizeColumnToContents(column)

    def _onChanged(self, index: int) -> None:
        if not self._filling:
            self._chosen(self._pockets[index]["id"], self.widget.item(index, 0).checkState() == qt.Qt.Checked)

    def _onClicked(self, index: int) -> None:
        self._pointed(self._pockets[index]["point_in_scan_ras"])
