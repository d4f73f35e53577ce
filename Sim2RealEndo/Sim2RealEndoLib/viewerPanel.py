"""Scrubbing and playing the open review, with the tools that its kind of prediction has."""

import time
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.forms import toolTip
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.widget import standardIcon
from Sim2RealEndoLib.depthPanel import DepthPanel
from Sim2RealEndoLib.maskPanel import MaskPanel
from Sim2RealEndoLib.panel import Panel
from Sim2RealEndoLib.reconstructionPanel import ReconstructionPanel
from Sim2RealEndoLib.truthPanel import TruthPanel
from Sim2RealEndoLib.viewer import Viewer

if TYPE_CHECKING:
    from Sim2RealEndoLib.widget import Sim2RealEndoWidget

_STILLS_FPS = 4


class ViewerPanel(Panel):
    def __init__(self, host: "Sim2RealEndoWidget") -> None:
        super().__init__(host)
        self._shown: Viewer | None = None
        self._reading: Task | None = None
        self._playingFrom = 0.0, 0
        self.timer = qt.QTimer()
        self.timer.connect("timeout()", self.guarded(self._onTick))
        self.playButton = self.button("", _("Play or pause."), self.onPlay, standardIcon("SP_MediaPlay"))
        self.slider, self.frameBox = qt.QSlider(qt.Qt.Horizontal), qt.QSpinBox()
        self.slider.toolTip = toolTip(_("Drag to scrub. The arrow keys step one frame."))
        self.frameBox.toolTip, self.frameBox.keyboardTracking = _("The frame's number, from 0."), False
        self.slider.connect("valueChanged(int)", self.guarded(self._onScrubbed))
        self.frameBox.connect("valueChanged(int)", lambda index: None if host.refreshing else self.goTo(index))
        self.transport = row(self.playButton, self.slider, self.frameBox)
        self.caption = textLabel()
        self.stack(self.transport, self.caption, self.status.widget)
        self.options = host.form(self.logic.panelSettings)
        self.options.addRows(self.layout, ["opacity"])
        self.depth, self.masks, self.truth = DepthPanel(host), MaskPanel(host), TruthPanel(host, self.goTo)
        self.surfaces = ReconstructionPanel(host)
        self.stack(*(part.widget for part in (self.depth, self.masks, self.truth, self.surfaces)))

    @property
    def isPlaying(self) -> bool:
        return self.timer.isActive()

    @property
    def isReading(self) -> bool:
        return self._reading is not None and self._reading.active

    def refresh(self) -> None:
        viewer = self.logic.viewer
        self.widget.visible = viewer is not None
        if viewer is not self._shown:
            self._shown = viewer
            self.pause()
            self.status.say("")
        for part in (self.depth, self.masks, self.truth, self.surfaces):
            part.refresh(viewer)
        if viewer is None:
            return
        page, review = viewer.page, viewer.review
        self.slider.maximum = self.frameBox.maximum = len(review) - 1
        if not self.isReading:
            self.slider.value = page.index
        if not self.frameBox.hasFocus() or not self.isReading:
            self.frameBox.value = page.index
        self.caption.text = self.host.review.options.withLabels(page.problem) or self._describe(viewer)
        if self.masks.isCorrecting:
            self.pause()
        self.transport.enabled = self.truth.widget.enabled = not self.masks.isCorrecting
        self.options.setRowVisible("opacity", review.kind != "translation")

    def _describe(self, viewer: Viewer) -> str:
        frames, index = viewer.review.frames, viewer.page.index
        if frames.times_s is None:
            return f"{frames.path.name}: {frames.names[index]}"
        minutes, seconds = divmod(round(float(frames.times_s[index]), 2), 60)
        return _("{name} at {minutes:.0f}:{seconds:05.2f}").format(
            name=frames.path.name, minutes=minutes, seconds=seconds
        )

    def goTo(self, index: int) -> None:
        self.pause()
        self.slider.value = index

    def _onScrubbed(self) -> None:
        """One frame is read at a time; those that the slider passes meanwhile are left out."""
        if not self.host.refreshing and not self.isReading and self.logic.viewer:
            wanted = self.slider.value
            self._reading = self.logic.showFrame(wanted, wait=False)
            self._reading.listen(lambda task: None if task.active else self._onRead(task, wanted))

    def _onRead(self, task: Task, index: int) -> None:
        self.status.say(task.message, task.state == "failed")
        if task.state == "finished" and self.logic.viewer is self._shown and self.slider.value != index:
            self._onScrubbed()
        elif task.state != "finished":
            self.pause()
            self.host.update()

    def onPlay(self) -> None:
        if self.isPlaying:
            self.pause()
        else:
            self._playingFrom = time.monotonic(), self.slider.value if self.slider.value < self.slider.maximum else 0
            self.timer.start(5)
            self.playButton.icon = standardIcon("SP_MediaPause")

    def pause(self) -> None:
        self.timer.stop()
        self.playButton.icon = standardIcon("SP_MediaPlay")

    def _onTick(self) -> None:
        if self._shown is None or self.slider.sliderDown:
            self.pause()
            return
        started, first = self._playingFrom
        due = first + int((time.monotonic() - started) * (self._shown.review.frames.fps or _STILLS_FPS))
        self.slider.value = min(due, self.slider.maximum)
        if due >= self.slider.maximum:
            self.pause()
