"""The controls of the live view: position, play, reverse, speed, record and replay."""

from typing import TYPE_CHECKING, Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from Sim2RealEndoCommon import views
from Sim2RealEndoCommon.fields import row
from Sim2RealEndoCommon.status import textLabel
from Sim2RealEndoCommon.tasks import Task
from Sim2RealEndoCommon.widget import standardIcon
from VirtualEndoscopyLib.layout import SCAN_VIEWS
from VirtualEndoscopyLib.live import FRAMES_AT_ONCE
from VirtualEndoscopyLib.logic import PATH
from VirtualEndoscopyLib.recordings import RECORDING

if TYPE_CHECKING:
    from VirtualEndoscopyLib.widget import VirtualEndoscopyWidget


class Player:
    def __init__(self, panel: "VirtualEndoscopyWidget") -> None:
        self._panel, self._logic = panel, panel.logic
        self._showing = False
        self._moves: set[Task] = set()
        self._scrubTimer = qt.QTimer()
        self._scrubTimer.setSingleShot(True)
        self._scrubTimer.connect("timeout()", panel.guarded(self._scrub))
        layout = panel.section()
        self.widget = layout.parentWidget()

        self.positionSlider = ctk.ctkSliderWidget()
        self.positionSlider.decimals, self.positionSlider.singleStep = 1, 0.2
        self.positionSlider.toolTip = _("Drag to move along the path.")
        self.positionSlider.connect("valueChanged(double)", self._onScrubbed)
        self.positionLabel = qt.QLabel()
        layout.addRow(self.positionLabel, self.positionSlider)
        self.speedSlider = speed = ctk.ctkSliderWidget()
        speed.decimals, speed.minimum, speed.maximum, speed.suffix = 0, 2, 150, _(" mm/s")
        speed.toolTip = _("How fast the endoscope flies along the centerline.")
        speed.connect("valueChanged(double)", self._onSpeed)
        layout.addRow(_("Speed:"), speed)

        button = panel.button
        self.reverseButton = button(
            _("Back"), _("Withdraw towards the rectum."), lambda: self.play(True), standardIcon("SP_MediaSeekBackward")
        )
        self.playButton = button(_("Play"), _("Fly along the path, or pause (space bar)."), self.togglePlay)
        self.recordButton = button(_("Record"), _("Record where the tip goes, to replay or export it."), self.onRecord)
        self.replayButton = button(
            _("Replay"),
            _("Play the chosen recording, or the latest. It becomes the path of the export."),
            self.onReplay,
            standardIcon("SP_BrowserReload"),
        )
        layout.addRow(row(self.reverseButton, self.playButton, self.recordButton, self.replayButton))
        hint = _(
            "To steer, drag in the picture and turn the wheel. "
            "After a click in it: W S forward and back, A D sideways, R F up and down, arrows turn, Q E roll."
        )
        layout.addRow(textLabel(hint))

    def refresh(self) -> None:
        live = self._logic.live
        self.widget.visible = live is not None
        if live is None:
            return
        playing, recording = self._logic.playing, live.recorded is not None
        self.playButton.text = _("Pause") if playing else _("Play")
        self.playButton.icon = standardIcon("SP_MediaPause" if playing else "SP_MediaPlay")
        self.recordButton.text = _("Stop recording") if recording else _("Record")
        self.recordButton.icon = standardIcon("SP_MediaStop" if recording else "SP_DialogNoButton")
        self.replayButton.enabled = not recording and self._recording() is not None
        self.speedSlider.enabled = live.track.byDistance
        labels = {"centerline": _("From rectum:"), "curve": _("Along curve:"), "time": _("Time:")}
        self.positionLabel.text = labels[live.track.measure]
        self._showing = True
        self.speedSlider.value = self._logic.speedMmS
        self.positionSlider.suffix = _(" cm") if live.track.byDistance else _(" s")
        self.positionSlider.maximum = live.track.span[1] / self._unit
        self._showing = False
        self._showPosition()

    @property
    def _unit(self) -> float:
        return 10.0 if self._logic.live and self._logic.live.track.byDistance else 1.0

    def _showPosition(self) -> None:
        if self._logic.live and not self._scrubTimer.active:
            self._showing = True
            self.positionSlider.value = self._logic.live.position / self._unit
            self._showing = False

    def onFrame(self) -> None:
        self._showPosition()
        live = self._logic.live
        if live and live.nodes.inColon and self._panel.parent.isEntered:
            views.jumpTo(live.nodes.tipRas, SCAN_VIEWS)

    def _onScrubbed(self) -> None:
        if not self._showing:
            self._logic.pause()
            self._scrubTimer.start(0)  # One picture for however many moves arrive meanwhile.

    def _scrub(self) -> None:
        if self._moves:
            self._scrubTimer.start(5)
        elif self._logic.live:
            self._watch(self._logic.goTo(self.positionSlider.value * self._unit, wait=False))

    def steer(self, motion: dict[str, float]) -> bool:
        """False if the renderer is too busy to take it yet."""
        if len(self._moves) >= FRAMES_AT_ONCE:
            return False
        if self._logic.live:
            self._watch(self._logic.steer(wait=False, **motion))
        return True

    def _watch(self, task: Task) -> None:
        self._moves.add(task)
        task.listen(self._onMoving)

    def _onMoving(self, task: Task) -> None:
        if not task.active:
            self._moves.discard(task)
            self._showFailure(task)

    def _showFailure(self, task: Task) -> None:
        if task.state == "failed":
            self._panel.status.say(task.message, True)
            self._panel.update()

    def _onSpeed(self, speed: float) -> None:
        if not self._showing:
            self._logic.speedMmS = speed

    def play(self, reverse: bool = False) -> None:
        self._logic.play(reverse).listen(self._onPlaying)
        self._panel.update()

    def _onPlaying(self, task: Task) -> None:
        if not task.active:
            self._showFailure(task)
            self._panel.update()

    def togglePlay(self) -> None:
        if self._logic.playing:
            self._logic.pause()
            self._panel.update()
        else:
            self.play()

    def onRecord(self) -> None:
        try:
            if self._logic.live and self._logic.live.recorded is None:
                self._logic.startRecording()
            else:
                self._panel.status.say(
                    _("Saved in the scene as {name}.").format(name=self._logic.stopRecording().GetName())
                )
        finally:
            self._panel.update()

    def _recording(self) -> Any:
        texts = [*slicer.util.getNodesByClass("vtkMRMLTextNode"), self._logic.node(PATH)]
        return next((node for node in reversed(texts) if node and node.GetAttribute(RECORDING)), None)

    def onReplay(self) -> None:
        def playFromStart() -> None:
            self._logic.goTo(0, wait=False)
            self.play()

        self._panel.start(playFromStart, self._recording())
