"""What the three logic classes share."""

from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from Sim2RealEndoCommon import installer
from Sim2RealEndoCommon.settings import OptionsType, Settings
from Sim2RealEndoCommon.tasks import Steps, Task


class ModuleLogic(ScriptedLoadableModuleLogic):
    """Each long action takes `wait`. True returns its result or raises `UserError`; False returns a running `Task`."""

    def storedSettings(self, prefix: str, optionsType: type[OptionsType]) -> Settings[OptionsType]:
        return Settings(self.getParameterNode, prefix, optionsType)

    def node(self, role: str) -> Any:
        return self.getParameterNode().GetNodeReference(role)

    def setNode(self, role: str, node: Any) -> None:
        self.getParameterNode().SetNodeReferenceID(role, node.GetID() if node else None)

    def perform(self, steps: Steps[Any], wait: bool, needsScene: bool = True) -> Any:
        task = Task(steps, needsScene)
        return task.wait() if wait else task.start()

    def installPackages(self, folder: Path | str | None = None, wait: bool = True) -> Any:
        """Install into Slicer what segmenting and rendering need, from pypi.org or from a folder of wheels."""
        return self.perform(self._installMissing(Path(folder) if folder else None), wait, needsScene=False)

    def _installMissing(self, folder: Path | None) -> Steps[None]:
        if missing := installer.missingPackages():
            yield from installer.install(missing, folder=folder)
