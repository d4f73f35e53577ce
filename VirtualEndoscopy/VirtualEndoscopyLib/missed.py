"""The part of the panel that shows which wall a simulated flight misses."""

from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _
from slicer.i18n import translate

from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.tables import fillTable, readOnlyTable
from VirtualEndoscopyLib.logic import COLON

if TYPE_CHECKING:
    from VirtualEndoscopyLib.widget import VirtualEndoscopyWidget


class MissedWall:
    def __init__(self, panel: "VirtualEndoscopyWidget") -> None:
        self._panel, self._logic = panel, panel.logic
        self._listed: Any = None
        self.status = panel.statusArea()
        layout = panel.section(_("Missed wall (simulated)"), collapsed=True)
        self.widget = layout.parentWidget()
        self.measureButton = panel.button(
            _("Measure coverage"),
            _("Find the wall that this path and lens would never show. It says nothing of a real examination."),
            self.onMeasure,
            status=self.status,
        )
        self.summary = textLabel()
        self.showBox = qt.QCheckBox(_("Show missed wall in blue, and the colon unrolled"))
        self.showBox.toolTip = toolTip(_("Collapsed stretches are grey, and are not counted."))
        self.showBox.connect("clicked()", panel.guarded(self.onShow, self.status))
        headings = [_("Patch"), _("Area (mm2)"), _("From rectum, across gaps (cm)")]
        self.table = readOnlyTable(headings, _("Missed patches, largest first. Click one to look at it."))
        self.table.connect("cellClicked(int,int)", lambda row: panel.guarded(lambda: self.onPatch(row), self.status)())
        for widget in (self.measureButton, self.status.widget, self.summary, self.showBox, self.table):
            layout.addRow(widget)

    @property
    def shown(self) -> bool:
        coverage = self._logic.coverage
        return bool(coverage and coverage.wall.GetDisplayVisibility())

    def refresh(self, hasColon: bool) -> None:
        coverage = self._logic.coverage
        self.measureButton.enabled = hasColon and not self.status.busy
        self.summary.visible = self.showBox.visible = self.table.visible = coverage is not None
        self.showBox.checked = self.shown
        if coverage and coverage != self._listed:
            report = coverage.report
            self.summary.text = f"{report['summary']}\n{translate('Sim2RealEndo', report['notice'])}"
            rows = [
                (f"{p['number']}", f"{p['area_mm2']:,.0f}", f"{p['distance_mm'] / 10:.1f}") for p in report["patches"]
            ]
            fillTable(self.table, rows)
        self._listed = coverage

    def onMeasure(self) -> None:
        self._logic.pause()
        self._panel.launch(
            lambda: self._logic.measureCoverage(wait=False), lambda _coverage: self._panel.showViews(), self.status
        )

    def onShow(self) -> None:
        if coverage := self._logic.coverage:
            coverage.show(self._logic.node(COLON), self.showBox.checked)
            self._panel.showViews()

    def onPatch(self, row: int) -> None:
        number = int(self.table.item(row, 0).text())
        self._panel.launch(
            lambda: self._logic.lookAtPatch(number, wait=False), self._panel.showViewsIfChanged, self.status
        )
