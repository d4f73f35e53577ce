"""What `slicer.util.loadVolume`, `saveScene` and their kin call: Slicer's readers, over the real module logics."""

from pathlib import Path

import slicer


class qSlicerCoreIOManager:
    def loadNodes(self, file_type, properties, loaded, messages):
        path = properties["fileName"]
        if file_type == "SceneFile":
            return slicer.mrmlScene.ReadFromMRB(path, properties.get("clear", False), messages)
        node = getattr(self, f"_read{file_type}")(
            path, properties.get("name", Path(path).name.split(".")[0]), properties
        )
        if node:
            loaded.AddItem(node)
        return node is not None

    def _readVolumeFile(self, path, name, properties):
        labelmap = properties.get("labelmap", False)
        flags = labelmap + 4 * properties.get("singleFile", False)
        node = slicer.modules.volumes.logic().AddArchetypeVolume(path, name, flags)
        if node and properties.get("show", True):
            selection = slicer.app.applicationLogic().GetSelectionNode()
            (selection.SetActiveLabelVolumeID if labelmap else selection.SetActiveVolumeID)(node.GetID())
            slicer.app.applicationLogic().PropagateVolumeSelection()
        return node

    def _readModelFile(self, path, name, properties):
        return slicer.modules.models.logic().AddModel(path)

    def _readSegmentationFile(self, path, name, properties):
        return slicer.modules.segmentations.logic().LoadSegmentationFromFile(path, True, name)

    def _readMarkupsFile(self, path, name, properties):
        return slicer.mrmlScene.GetNodeByID(slicer.modules.markups.logic().LoadMarkups(path, name).split(",")[0])

    def fileWriterFileType(self, node):
        return node.GetClassName()

    def saveNodes(self, file_type, properties, messages):
        path = properties["fileName"]
        if file_type == "SceneFile":
            return slicer.mrmlScene.WriteToMRB(path, None, messages)
        node = slicer.mrmlScene.GetNodeByID(properties["nodeID"])
        node.AddDefaultStorageNode()
        node.GetStorageNode().SetFileName(path)
        return bool(node.GetStorageNode().WriteData(node))
