"""Reading depth at points and along a line."""

from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.nodes import removeNodes
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoLib.chart import Chart
from Sim2RealEndoLib.measures import LINE, POINTS, addMarkups
from Sim2RealEndoLib.panel import Panel
from Sim2RealEndoLib.viewer import Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.review import Review
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget


def unitNote(review: "Review") -> str:
    if not review.inMillimetres:
        return _("Depth is relative, not in millimetres: 0.50 is twice as far as 0.25.")
    if review.calibrationError is None:
        return _("Depth is in millimetres. How far off they are was not recorded.")
    note = _(
        "Depth is in millimetres, for the calibrated endoscope only. On held-out frames it was off by {error:.0%}."
    )
    return note.format(error=review.calibrationError)


class DepthPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host)
        self.note, self.readout = textLabel(), textLabel()
        self.pointButton = self.button(
            _("Depth at a point"), _("Then click on the picture. Points can be dragged."), lambda: self.onPlace(POINTS)
        )
        self.lineButton = self.button(
            _("Along a line"), _("Then click on the picture twice, at the line's ends."), lambda: self.onPlace(LINE)
        )
        self.clearButton = self.button(_("Clear"), _("Remove the points and the line."), self.onClear)
        self.chart = Chart(_("Depth from the line's first point to its second."), _("pixels along the line"))
        buttons = row(self.pointButton, self.lineButton, self.clearButton)
        self.stack(self.note, buttons, self.status.widget, self.readout, self.chart)

    def refresh(self, viewer: Viewer | None) -> None:
        points, line = self.logic.node(POINTS), self.logic.node(LINE)
        markups, hasDepth = [node for node in (points, line) if node], bool(viewer and viewer.review.kind == "depth")
        self.host.watch(
            [(node, event) for node in markups for event in (node.PointModifiedEvent, node.PointRemovedEvent)]
        )
        for node in markups:
            node.SetDisplayVisibility(hasDepth)
        self.widget.visible = hasDepth
        if not (viewer and hasDepth):
            return
        self.note.text = unitNote(viewer.review)
        self.clearButton.enabled = bool(markups)
        texts = {node: [viewer.depthText(depth) for depth in self.logic.depthAt(node)] for node in markups}
        for node, labels in texts.items():
            for index, label in enumerate(labels):
                if node.GetNthControlPointLabel(index) != label:
                    node.SetNthControlPointLabel(index, label)
        self.readout.text = _("At the points: {depths}").format(depths=", ".join(texts.get(points, ())))
        self.readout.visible = bool(texts.get(points))
        profile = self.logic.depthAlong(line) if line else np.zeros(0)
        self.chart.setCurves({viewer.depthTitle: (np.arange(len(profile)), profile)})

    def onPlace(self, role: str) -> None:
        if self.logic.node(role) is None:
            self.logic.setNode(role, addMarkups(role))
        elif role == LINE:
            self.logic.node(role).RemoveAllControlPoints()
        slicer.modules.markups.logic().SetActiveList(self.logic.node(role))
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        interaction.SetPlaceModePersistence(0)
        interaction.SetCurrentInteractionMode(interaction.Place)
        self.host.update()

    def onClear(self) -> None:
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        removeNodes(self.logic.node(POINTS), self.logic.node(LINE))
        self.host.update()
