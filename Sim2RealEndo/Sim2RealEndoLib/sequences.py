"""A sequence of pictures in the scene, as a folder that a worker can read."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _
from vtk.util.numpy_support import vtk_to_numpy

from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions
from sim2real_endo.storage import staged_folder
from Sim2RealEndoCommon.preferences import resultsFolder
from Sim2RealEndoCommon.tasks import Stage, Steps, inThread
from Sim2RealEndoCommon.workers import scratchFolder

_FIRST_FRAME = "000000.png"
_FRAMES_A_TURN = 16


def keepSequence(sequence: Any, options: FrameOptions) -> Steps[Path]:
    """A lasting copy, blanked outside the lens. It is named by its pixels, so it is made only once."""
    count = sequence.GetNumberOfDataNodes()
    digest = hashlib.sha256(repr((options.crop, options.find_lens, options.erase_text)).encode())
    for index, picture in enumerate(_pictures(sequence)):
        digest.update(picture.data)
        yield Stage(_("Reading the sequence"), index, count)
    folder = resultsFolder() / "Sequences" / digest.hexdigest()[:12]
    if (folder / _FIRST_FRAME).is_file():
        return folder
    with scratchFolder() as whole, staged_folder(folder, overwrite=False, marker=_FIRST_FRAME) as staging:
        yield from copySequence(sequence, whole)
        frames = yield from inThread(_("Looking for the lens area"), _open, whole, options)
        for start in range(0, count, _FRAMES_A_TURN):
            stage = _("Cropping frame {number:,} of {count:,}").format(number=start + 1, count=count)
            yield from inThread(stage, _writeBlanked, frames, range(count)[start : start + _FRAMES_A_TURN], staging)
    return folder


def copySequence(sequence: Any, folder: Path) -> Steps[Path]:
    """Whole frames, burnt-in text and all, so only for a scratch folder."""
    count = sequence.GetNumberOfDataNodes()
    for index, picture in enumerate(_pictures(sequence)):
        stage = _("Copying frame {number:,} of {count:,}").format(number=index + 1, count=count)
        yield from inThread(stage, _writeWhole, picture, sequence.GetName(), folder / f"{index:06d}.png")
    return folder


def _pictures(sequence: Any) -> Iterator[np.ndarray]:
    name, count = sequence.GetName(), sequence.GetNumberOfDataNodes()
    if count == 0:
        raise UserError(_("The sequence {name} is empty. Record or load frames into it.").format(name=name))
    for index in range(count):
        if not sequence.GetScene() or sequence.GetNumberOfDataNodes() != count:
            raise UserError(_("The sequence {name} changed while it was being read. Try again.").format(name=name))
        volume = sequence.GetNthDataNode(index)
        image = volume.GetImageData() if volume.IsA("vtkMRMLScalarVolumeNode") else None
        if image is None or image.GetDimensions()[2] != 1 or image.GetNumberOfScalarComponents() > 4:
            raise UserError(_("The sequence {name} does not hold video frames. Choose another.").format(name=name))
        # Not arrayFromVolume, which refuses the streaming volumes that hold compressed video.
        yield vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[1::-1], -1).copy()


def _open(folder: Path, options: FrameOptions) -> Any:
    from sim2real_endo.datasets.sources import open_frames

    return open_frames(folder, options)


def _writeWhole(picture: np.ndarray, sequenceName: str, path: Path) -> None:
    from sim2real_endo.datasets.images import as_rgb, write_image

    write_image(path, as_rgb(picture, sequenceName))


def _writeBlanked(frames: Any, indices: range, folder: Path) -> None:
    from sim2real_endo.datasets.images import write_image

    list(frames.map(lambda frame: write_image(folder / f"{frame.name}.png", frame.rgb), indices))
