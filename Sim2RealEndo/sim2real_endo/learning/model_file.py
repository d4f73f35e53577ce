"""A trained network with all that is needed to use it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from sim2real_endo.errors import UserError
from sim2real_endo.learning.networks.build import (
    NetworkSpec,
    build_network,
    is_encoder,
    load_published_encoder,
    load_state,
)
from sim2real_endo.learning.tensor_file import read_header, read_tensor_file, write_tensor_file
from sim2real_endo.learning.weights import file_sha256, find_weights
from sim2real_endo.options.model import STARTER_MODELS

MODEL = "model.safetensors"
STARTERS = Path(__file__).with_name("starters")
_SEEN = "seen_frames"


@dataclass(frozen=True)
class ModelFile:
    state: dict[str, Tensor]
    """Without the encoder's weights if `metadata["encoder_sha256"]` names published ones."""
    metadata: dict[str, Any]
    seen_frames: Tensor
    """A short hash of each frame that it learnt from."""

    @property
    def spec(self) -> NetworkSpec:
        return NetworkSpec(**self.metadata["network"])

    def write(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        write_tensor_file(path, "model", {**self.state, _SEEN: self.seen_frames}, self.metadata)

    def build(self, weights: Path | None = None, size: int | None = None) -> nn.Module:
        spec = replace(self.spec, size=size or self.spec.size)
        network, state = build_network(spec), self.state
        if digest := self.metadata["encoder_sha256"]:
            path = find_weights(str(spec.encoder), weights)
            if file_sha256(path) != digest:
                raise UserError(
                    f"{path} is not the encoder that this model was trained on (SHA-256 {digest[:12]}...). "
                    "Give --weights the folder used in training, or delete that file and get it again."
                )
            load_published_encoder(network, path)
            state = {name: value for name, value in network.state_dict().items() if is_encoder(name)} | state
        load_state(network, state)
        return network


def model_path(name_or_path: str | Path) -> Path:
    if name_or_path in STARTER_MODELS:
        return STARTERS / f"{name_or_path}.safetensors"
    path = Path(name_or_path)
    if path.is_dir() and not (path / MODEL).is_file():
        raise UserError(f"{path} holds no {MODEL}. Give the folder of a run that has finished or saved a checkpoint.")
    if not path.exists():
        raise UserError(f"There is no model at {path}. Give a run folder, a model file, {' or '.join(STARTER_MODELS)}.")
    return path / MODEL if path.is_dir() else path


def read_metadata(name_or_path: str | Path) -> dict[str, Any]:
    return read_header(model_path(name_or_path), "model")


def read_model(name_or_path: str | Path) -> ModelFile:
    state, metadata = read_tensor_file(model_path(name_or_path), "model")
    seen_frames = state.pop(_SEEN)
    return ModelFile(state, metadata, seen_frames)
