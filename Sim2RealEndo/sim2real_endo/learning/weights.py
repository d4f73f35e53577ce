"""Published weights of the encoders: from a folder, from the cache, or downloaded once the user agrees."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sim2real_endo.consent import require_consent
from sim2real_endo.errors import UserError
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import atomic_path

WEIGHTS_VARIABLE = "SIM2REAL_ENDO_WEIGHTS"
_HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class PublishedWeights:
    repository: str
    title: str
    megabytes: int

    @property
    def timm_name(self) -> str:
        return self.repository.partition("/")[2]


WEIGHTS = {
    "dinov2-small": PublishedWeights("timm/vit_small_patch14_dinov2.lvd142m", "DINOv2-S", 88),
    "convnext-tiny": PublishedWeights("timm/convnext_tiny.fb_in22k", "ConvNeXt-T", 178),
    "resnet18": PublishedWeights("timm/resnet18.a1_in1k", "ResNet-18", 47),
    "resnet34": PublishedWeights("timm/resnet34.a1_in1k", "ResNet-34", 87),
    "vgg11": PublishedWeights("timm/vgg11.tv_in1k", "VGG11", 531),
    "inception-v3": PublishedWeights("timm/inception_v3.tv_in1k", "InceptionV3", 96),
}


def find_weights(name: str, folder: Path | None = None) -> Path:
    """The safetensors file of `WEIGHTS[name]`. Nothing is downloaded when the user has named a folder."""
    weights = WEIGHTS[name]
    named = folder or os.environ.get(WEIGHTS_VARIABLE)
    if not named:
        return _from_hub(weights)
    for path in (Path(named, f"{weights.timm_name}.safetensors"), Path(named, weights.timm_name, _HUB_FILE)):
        if path.is_file():
            return path
    raise UserError(
        f"{named} does not hold the {weights.title} weights. Save {_HUB_FILE} from "
        f"huggingface.co/{weights.repository} there, as {weights.timm_name}.safetensors."
    )


def save_weights(folder: Path, names: Iterable[str], progress: Progress = SILENT) -> list[Path]:
    """Gather weights into a folder that `--weights` takes, for computers with no network."""
    chosen = [WEIGHTS[name] for name in names]
    paths = [folder / f"{weights.timm_name}.safetensors" for weights in chosen]
    progress.stage("Gathering weights", len(chosen))
    for weights, path in zip(chosen, paths, strict=True):
        if not path.exists():
            source = _from_hub(weights)
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as partial:
                shutil.copyfile(source, partial)
        progress.advance()
    return paths


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _from_hub(weights: PublishedWeights) -> Path:
    import huggingface_hub  # Here, since most runs never need it.

    cached = huggingface_hub.try_to_load_from_cache(weights.repository, _HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    require_consent(f"the {weights.title} weights ({weights.megabytes} MB) from huggingface.co")
    try:
        return Path(huggingface_hub.hf_hub_download(weights.repository, _HUB_FILE))
    except Exception as error:  # Which errors it raises depends on its release and its HTTP library.
        if isinstance(error, OSError) and error.errno:
            raise
        raise UserError(
            f"The {weights.title} weights could not be downloaded from huggingface.co/{weights.repository} "
            f"({type(error).__name__}). Check the connection, or give --weights a folder that holds them. "
            "Training can also start at random, with --no-pretrained."
        ) from None
