"""Tables to read and click."""

from collections.abc import Sequence
from typing import Any

import qt

from Sim2RealEndoCommon.forms import toolTip


def readOnlyTable(headings: Sequence[str], help: str) -> Any:
    table = qt.QTableWidget(0, len(headings))
    table.setHorizontalHeaderLabels(list(headings))
    table.toolTip = toolTip(help)
    table.verticalHeader().visible = False
    table.horizontalHeader().stretchLastSection = True
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    table.minimumHeight = 180
    return table


def fillTable(table: Any, rows: Sequence[Sequence[str]]) -> None:
    table.rowCount = len(rows)
    for index, texts in enumerate(rows):
        for column, text in enumerate(texts):
            table.setItem(index, column, qt.QTableWidgetItem(text))
    for column in range(table.columnCount - 1):
        table.resizeColumnToContents(column)
