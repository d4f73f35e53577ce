"""A small head on an encoder, whose features can be computed apart and stored."""

from torch import Tensor, nn

from sim2real_endo.learning.networks.encoders import build_encoder
from sim2real_endo.learning.networks.heads import DetailHead, ShadingHead
from sim2real_endo.learning.networks.layers import Standardise

TYPICAL_DEPTH_MM = 30.0
HEADS: dict[str, type[DetailHead | ShadingHead]] = {"encoder-head": DetailHead, "shading-head": ShadingHead}
# A new head starts by calling little an instrument, and can grow sure within a short run.
_LOGIT_GAIN, _PRIOR_LOGIT = 4.0, -2.0


class EncoderHead(nn.Module):
    def __init__(self, architecture: str, encoder: str, size: int, width: int, gives_depth: bool) -> None:
        super().__init__()
        self.gives_depth = gives_depth
        self.standardise = Standardise()
        self.encoder = build_encoder(encoder, size, HEADS[architecture].taps)
        self.head = HEADS[architecture](self.encoder.width, width)

    def encode(self, images: Tensor) -> Tensor:
        return self.encoder(self.standardise(images))

    def forward(self, images: Tensor, features: Tensor | None = None) -> Tensor:
        output = self.head(images, self.encode(images) if features is None else features)
        return output.clamp(-8, 8).exp() * TYPICAL_DEPTH_MM if self.gives_depth else _LOGIT_GAIN * output + _PRIOR_LOGIT
