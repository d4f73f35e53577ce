"""From a description that a model file can hold to a network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
from torch import Tensor, nn

from sim2real_endo.errors import UserError
from sim2real_endo.learning.networks.dinov2 import resized_positions
from sim2real_endo.learning.networks.encoder_head import HEADS, EncoderHead
from sim2real_endo.learning.networks.residual_unet import ResidualUNet
from sim2real_endo.learning.networks.ternausnet import TernausNet
from sim2real_endo.learning.networks.translators import ColourMap, Generator
from sim2real_endo.learning.weights import WEIGHTS

_POSITIONS = "pos_embed"


@dataclass(frozen=True)
class NetworkSpec:
    task: str
    architecture: str
    size: int
    width: int
    encoder: str | None = None

    @property
    def size_step(self) -> int:
        """What `size` must be a multiple of."""
        return 14 if self.encoder == "dinov2-small" else 32 if self.architecture == "ternausnet" else 16

    @property
    def has_head(self) -> bool:
        return self.architecture in HEADS

    @property
    def has_published_encoder(self) -> bool:
        return self.encoder in WEIGHTS


def build_network(spec: NetworkSpec) -> nn.Module:
    match spec.architecture:
        case "generator" | "residual-generator":
            return Generator(spec.width, residual=spec.architecture == "residual-generator")
        case "colour-map":
            return ColourMap(spec.width)
        case "residual-unet":
            return ResidualUNet(spec.width)
        case "ternausnet":
            return TernausNet(spec.width)
        case head if spec.has_head and (spec.encoder == "small" or spec.encoder in WEIGHTS):
            return EncoderHead(head, spec.encoder, spec.size, spec.width, gives_depth=spec.task == "depth")
    raise UserError(f"This release does not know the network {spec.architecture} {spec.encoder or ''}. Update it.")


def is_encoder(weight_name: str) -> bool:
    return "encoder" in weight_name.split(".")


def learnt_state(module: nn.Module, frozen_encoder: bool) -> dict[str, Tensor]:
    return {name: value for name, value in module.state_dict().items() if not (frozen_encoder and is_encoder(name))}


def load_published_encoder(network: Any, path: Path) -> None:
    encoder = getattr(network.encoder, "published", network.encoder)
    try:
        with safetensors.safe_open(path, "pt") as file:
            load_state(encoder, {name: file.get_tensor(name) for name in encoder.state_dict()})
    except (safetensors.SafetensorError, RuntimeError):
        raise UserError(f"{path} is damaged, or holds another network's weights. Delete it and get it again.") from None


def load_state(module: nn.Module, state: dict[str, Tensor]) -> None:
    """`load_state_dict`, fitting a transformer's grid of positions to the size that it was built for."""
    for name, wanted in module.state_dict().items():
        if name.endswith(_POSITIONS) and name in state and state[name].shape != wanted.shape:
            state = {**state, name: resized_positions(state[name], wanted.shape[1])}
    module.load_state_dict(state)
