"""This module's part of Slicer's application settings, and names for its results."""

import itertools
import shutil
import sys
import time
from pathlib import Path

from Sim2RealEndoCommon.preferences import Preference, resultsFolder

# On Windows, pypi.org has only the build of PyTorch that cannot use a GPU.
_CUDA_INDEX = "https://download.pytorch.org/whl/cu128"

TORCH_INDEX = Preference("TorchIndex", _CUDA_INDEX if sys.platform == "win32" and shutil.which("nvidia-smi") else "")
RUNS = Preference("Runs", "[]")


def newFolder(parent: str, stem: str) -> Path:
    """A name below the results folder that nothing has yet."""
    first = resultsFolder() / parent / f"{stem}-{time.strftime('%Y-%m-%d-%H%M')}"
    others = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([first], others) if not folder.exists())
