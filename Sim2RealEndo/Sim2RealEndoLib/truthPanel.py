"""Errors against the truth, and the way to the worst frames."""

from collections.abc import Callable
from statistics import fmean
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoLib.chart import Chart
from Sim2RealEndoLib.panel import Panel
from Sim2RealEndoLib.viewer import Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.review import Review
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


def errorText(review: "Review", error: float | None) -> str:
    if error is None:
        return _("nothing to compare")
    return _("Dice {dice:.2f}").format(dice=1 - error) if review.kind == "mask" else _("{:.1%} off").format(error)


def method(review: "Review") -> str:
    if review.kind == "mask":
        return _("Orange is missed instrument, and blue is tissue taken for one.")
    return {
        "median-scaled": _("Each frame's depth is first scaled to its truth."),
        "scale-and-shift": _("Each frame's depth is first scaled and shifted to its truth."),
    }.get(review.alignment, "")


class TruthPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget", goTo: Callable[[int], None]) -> None:
        super().__init__(host)
        self._goTo = goTo
        self._scored: Review | None = None
        self._ranking: list[int] | None = None
        self._overall = ""
        self.label, self.methodLabel = textLabel(), textLabel()
        self.label.styleSheet = "font-weight: bold"
        self.chart = Chart(_("Each frame's error. Click to go to a frame."), _("frame"), lambda at: goTo(round(at)))
        self.worstButton = self.button(_("Worst frame"), _("Go to the largest error."), lambda: self._jump(0))
        self.nextButton = self.button(_("Next worst"), _("Go to the next largest error."), self.onNextWorst)
        buttons = row(self.worstButton, self.nextButton)
        self.stack(self.label, self.methodLabel, self.status.widget, self.chart, buttons)

    def refresh(self, viewer: Viewer | None) -> None:
        review = viewer.review if viewer and viewer.review.hasTruth else None
        self.widget.visible = review is not None
        if review is not self._scored:
            self._scored, self._ranking, self._overall = review, None, ""
            self.status.cancel()
            self.chart.setCurves({})
            if review:
                self.host.follow(self.logic.scoreFrames(wait=False), None, self.status)
        if not (viewer and review):
            return
        if review.errors and self._ranking is None:
            self._ranking = review.worstFrames()
            self._overall = _("All frames: {error}.").format(error=errorText(review, fmean(review.errors.values())))
            title = _("1 - Dice (%)") if review.kind == "mask" else _("Depth error (%)")
            self.chart.setCurves({title: (list(review.errors), [100 * error for error in review.errors.values()])})
        here = _("This frame: {error}.").format(error=errorText(review, viewer.page.error))
        self.label.text, self.methodLabel.text = f"{here} {self._overall}".strip(), method(review)
        self.chart.mark(viewer.page.index)
        self.worstButton.enabled = self.nextButton.enabled = bool(self._ranking)

    def _jump(self, rank: int) -> None:
        assert self._ranking
        self._goTo(self._ranking[rank % len(self._ranking)])

    def onNextWorst(self) -> None:
        assert self._ranking and self.logic.viewer
        index = self.logic.viewer.page.index
        self._jump(self._ranking.index(index) + 1 if index in self._ranking else 0)
