"""A sequence of pictures in the scene, as a folder that a worker can read."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from sim2real_endo.errors import UserError
from sim2real_endo.storage import staged_folder
from Sim2RealEndoCommon.preferences import resultsFolder
from Sim2RealEndoCommon.tasks import Stage, Steps, inThread

_FIRST_FRAME = "000000.png"


def writeSequence(sequence: Any) -> Steps[Path]:
    """The folder is named by its pixels, so a sequence is copied once however often it is used."""
    from sim2real_endo.datasets.images import as_rgb, write_image

    count, digest = sequence.GetNumberOfDataNodes(), hashlib.sha256()
    for index, picture in enumerate(_pictures(sequence)):
        digest.update(picture.data)
        yield Stage(_("Reading the sequence"), index, count)
    folder = resultsFolder() / "Sequences" / digest.hexdigest()[:12]
    if not (folder / _FIRST_FRAME).is_file():
        with staged_folder(folder, overwrite=False, marker=_FIRST_FRAME) as staging:
            for index, picture in enumerate(_pictures(sequence)):
                stage = _("Copying frame {number:,} of {count:,}").format(number=index + 1, count=count)
                rgb = as_rgb(picture, sequence.GetName())
                yield from inThread(stage, write_image, staging / f"{index:06d}.png", rgb)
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
        yield slicer.util.arrayFromVolume(volume)[0].copy()
