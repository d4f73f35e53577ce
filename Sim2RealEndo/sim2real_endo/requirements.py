"""The packages that the engine needs. An installed extension has no package metadata, so they are listed here too."""

from dataclasses import dataclass
from importlib.util import find_spec


@dataclass(frozen=True)
class Requirement:
    package: str
    oldest: str
    module: str
    group: str
    """base, or the name of an extra."""
    in_slicer: bool = False
    """Slicer brings its own build, which must never be replaced."""

    @property
    def specifier(self) -> str:
        return f"{self.package}>={self.oldest}"

    @property
    def installed(self) -> bool:
        return find_spec(self.module) is not None


GROUPS = {
    "base": "segmenting, rendering and reading video",
    "train": "training, prediction and evaluation",
    "export": "ONNX export",
    "cluster": "cohorts on a Dask cluster",
}

REQUIREMENTS = (
    Requirement("av", "14", "av", "base"),
    Requirement("embreex", "4.4", "embreex", "base"),
    Requirement("filelock", "3.16", "filelock", "base"),
    Requirement("isal", "1.7", "isal", "base"),
    Requirement("numpy", "2", "numpy", "base", in_slicer=True),
    Requirement("opencv-python-headless", "4.10", "cv2", "base"),
    Requirement("pillow", "10", "PIL", "base", in_slicer=True),
    Requirement("pydicom", "3", "pydicom", "base", in_slicer=True),
    Requirement("scipy", "1.14", "scipy", "base", in_slicer=True),
    Requirement("SimpleITK", "2.4", "SimpleITK", "base", in_slicer=True),
    Requirement("threadpoolctl", "3.5", "threadpoolctl", "base"),
    Requirement("tifffile", "2024.8", "tifffile", "base"),
    Requirement("tqdm", "4.66", "tqdm", "base"),
    Requirement("vtk", "9.4", "vtkmodules", "base", in_slicer=True),
    Requirement("huggingface-hub", "0.26", "huggingface_hub", "train"),
    Requirement("matplotlib", "3.9", "matplotlib", "train"),
    Requirement("safetensors", "0.4", "safetensors", "train"),
    Requirement("tensorboard", "2.18", "tensorboard", "train"),
    Requirement("timm", "1.0.15", "timm", "train"),
    Requirement("torch", "2.3", "torch", "train"),
    Requirement("torchvision", "0.18", "torchvision", "train"),
    Requirement("onnx", "1.17", "onnx", "export"),
    Requirement("onnxruntime", "1.20", "onnxruntime", "export"),
    Requirement("onnxscript", "0.3", "onnxscript", "export"),
    Requirement("distributed", "2024.8", "distributed", "cluster"),
)


def install_advice(module: str) -> str:
    group = next((requirement.group for requirement in REQUIREMENTS if requirement.module == module), "base")
    target = "." if group == "base" else f'".[{group}]"'
    return f"Run `pip install {target}` in a copy of the project, or in Slicer use the Sim2RealEndo module's set-up."
