"""What the three module panels share."""

from collections.abc import Callable, Sequence
from typing import Any

import ctk
import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from Sim2RealEndoCommon import installer
from Sim2RealEndoCommon.forms import OptionsForm, toolTip
from Sim2RealEndoCommon.settings import Settings
from Sim2RealEndoCommon.status import StatusArea, textLabel
from Sim2RealEndoCommon.tasks import Task, reportFailure


def researchOnly() -> str:
    return _("Research software, not a medical device.")


def standardIcon(name: str) -> Any:
    """One of Qt's own, such as "SP_MediaPlay"."""
    return slicer.app.style().standardIcon(getattr(qt.QStyle, name))


class ModuleWidget(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """A subclass sets `logicType`, makes its widgets in `build`, and shows the scene's state in `refresh`."""

    logicType: Callable[[], Any]

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        self._forms: list[OptionsForm] = []
        self._selectors: dict[str, Any] = {}
        self._statusAreas: list[StatusArea] = []
        self._watched: list[tuple[Any, int]] = []
        self.refreshing = True
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", lambda: self.update())
        super().__init__(parent)

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Called whenever the parameter node, the scene's nodes or a task's state have changed."""

    def setup(self) -> None:
        super().setup()
        self.logic = self.logicType()
        self.status = self.statusArea()
        self.build()
        self.layout.addStretch(1)
        notice = textLabel(researchOnly())
        notice.styleSheet = "color: gray"
        self.layout.addWidget(notice)
        scene = slicer.mrmlScene
        for event in (scene.EndBatchProcessEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self.update)
        self.addObserver(scene, scene.EndCloseEvent, self._onSceneClosed)
        self.addObserver(scene, scene.NodeAddedEvent, self._offerNewNode)
        self.refreshing = False
        self.update()

    def cleanup(self) -> None:
        self.removeObservers()
        self.refreshing = True
        for area in self._statusAreas:
            area.release()

    def _onSceneClosed(self, *_event: Any) -> None:
        for area in self._statusAreas:
            area.say("")

    def _offerNewNode(self, *_event: Any) -> None:
        """A new node may get the attribute that a selector looks for only later, and the selector then says nothing."""
        if any(not (box.noneEnabled or box.currentNode()) for box in self._selectors.values()):
            self._soon.start(0)

    def update(self, *_event: Any) -> None:
        if self.refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        self.refreshing = True
        try:
            parameters = self.logic.getParameterNode()
            if not self.hasObserver(parameters, vtk.vtkCommand.ModifiedEvent, self.update):
                self.addObserver(parameters, vtk.vtkCommand.ModifiedEvent, self.update)
            for role, selector in self._selectors.items():
                if not (self.logic.node(role) or selector.noneEnabled) and selector.nodeCount():
                    self.logic.setNode(role, selector.nodeFromIndex(selector.nodeCount() - 1))
                selector.setCurrentNode(self.logic.node(role))
            for form in self._forms:
                form.refresh()
            self.refresh()
        finally:
            self.refreshing = False

    def watch(self, events: list[tuple[Any, int]]) -> None:
        """Refresh on these (node, event) pairs too, in place of those of the last call."""
        if events != self._watched:
            for node, event in self._watched:
                self.removeObserver(node, event, self.update)
            self._watched = events
            for node, event in events:
                self.addObserver(node, event, self.update)

    def section(self, title: str = "", collapsed: bool = False, parentLayout: Any = None) -> Any:
        """Add a form layout, under a collapsible heading if it has a title."""
        holder = ctk.ctkCollapsibleButton() if title else qt.QWidget()
        layout = qt.QFormLayout(holder)
        layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        if title:
            holder.text, holder.collapsed = title, collapsed
        if parentLayout is None:
            self.layout.addWidget(holder)
        else:
            parentLayout.addRow(holder)
        return layout

    def form(self, settings: Settings[Any]) -> OptionsForm:
        self._forms.append(OptionsForm(settings))
        return self._forms[-1]

    def statusArea(self) -> StatusArea:
        """`self.status` is the first. Put its `widget` under the button whose work it shows."""
        self._statusAreas.append(StatusArea(self._withLabels))
        return self._statusAreas[-1]

    def _withLabels(self, text: str) -> str:
        for form in self._forms:
            text = form.withLabels(text)
        return text.replace("`segment`", _('"Find the colon"')).replace("`fit`", _('"Fit the look"'))

    def guarded(self, action: Callable[[], Any], status: StatusArea | None = None) -> Callable[[], None]:
        """A slot that shows the action's failure in the panel; Qt would only print it."""

        def slot() -> None:
            try:
                action()
            except Exception as error:
                (status or self.status).say(reportFailure(error), True)

        return slot

    def button(
        self,
        text: str,
        help: str,
        action: Callable[[], Any],
        icon: Any = None,
        main: bool = False,
        status: StatusArea | None = None,
    ) -> Any:
        button = qt.QPushButton(text)
        button.toolTip = toolTip(help)
        if icon is not None:
            button.icon = icon
        if main:
            button.styleSheet = "QPushButton { font-weight: bold }"
            button.minimumHeight = 38
            button.iconSize = qt.QSize(24, 24)
        button.connect("clicked()", self.guarded(action, status))
        return button

    def moduleIcon(self, moduleName: str) -> Any:
        module = slicer.app.moduleManager().module(moduleName)
        return module.icon if module else qt.QIcon()

    def nodeSelector(
        self, role: str, nodeTypes: Sequence[str], help: str, noneText: str = "", attribute: str = ""
    ) -> Any:
        """A selector that is kept in step with `logic.node(role)`. Without `noneText` it picks the latest node."""
        selector = slicer.qMRMLNodeComboBox()
        selector.nodeTypes = list(nodeTypes)
        selector.showChildNodeTypes = selector.addEnabled = selector.removeEnabled = False
        selector.noneEnabled = bool(noneText)
        if noneText:
            selector.noneDisplay = noneText
        for nodeType in nodeTypes if attribute else ():
            selector.addAttribute(nodeType, attribute)
        selector.toolTip = toolTip(help)
        selector.setMRMLScene(slicer.mrmlScene)
        # Its node also changes when a scene is loaded or a node is deleted, which is nobody's choice.
        selector.connect("nodeActivated(vtkMRMLNode*)", lambda node: self._onSelected(role, node))
        if not noneText:
            selector.connect("currentNodeChanged(vtkMRMLNode*)", lambda: self._onOffered(role))
        self._selectors[role] = selector
        return selector

    def _onOffered(self, role: str) -> None:
        if not self.refreshing and self.logic.node(role) is None:
            self.update()

    def _onSelected(self, role: str, node: Any) -> None:
        if not self.refreshing and not slicer.mrmlScene.IsBatchProcessing():
            self.logic.setNode(role, node)
            self.update()

    def launch(
        self, start: Callable[[], Task], then: Callable[[Any], Any] | None = None, status: StatusArea | None = None
    ) -> None:
        """Show the task that `start` returns, and hand its result to `then`. Asks to install what is missing."""
        self.launchWith(installer.missingPackages(), self.logic.installPackages, start, then, status or self.status)

    def launchWith(
        self,
        missing: list[str],
        install: Callable[..., Task],
        start: Callable[[], Task],
        then: Callable[[Any], Any] | None,
        area: StatusArea,
    ) -> None:
        if not missing:
            self.follow(start(), then, area)
        elif installer.askToInstall(missing):
            self.follow(install(wait=False), lambda _none: self.follow(start(), then, area), area)
        else:
            area.say(
                _("Nothing was installed. Without {packages} this cannot run.").format(packages=", ".join(missing))
            )

    def follow(self, task: Task, then: Callable[[Any], Any] | None = None, status: StatusArea | None = None) -> None:
        def ended(_task: Task) -> None:
            if task.state == "finished" and then:
                self.guarded(lambda: then(task.result), status)()
            self.update()

        (status or self.status).follow(task, ended)
        self.update()
