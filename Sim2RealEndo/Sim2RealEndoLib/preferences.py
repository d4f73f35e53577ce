"""This module's part of Slicer's application settings."""

import shutil
import sys

from Sim2RealEndoCommon.preferences import Preference

# On Windows, pypi.org has only the build of PyTorch that cannot use a GPU.
_CUDA_INDEX = "https://download.pytorch.org/whl/cu128"

TORCH_INDEX = Preference("TorchIndex", _CUDA_INDEX if sys.platform == "win32" and shutil.which("nvidia-smi") else "")
RUNS = Preference("Runs", "[]")
