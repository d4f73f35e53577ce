"""DINOv2-S (Oquab et al. 2023), with the names that its published weights have in timm.

Importing timm takes longer than importing PyTorch, and nearly every command that runs a network uses this one.
"""

from collections import OrderedDict
from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PATCH, WIDTH, _HEADS = 14, 384, 6
_EPSILON = 1e-6


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.proj = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(tokens).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        if key.is_cpu and key.dtype == torch.bfloat16:
            # Twice as fast here as the fused kernel. Centring leaves the softmax as it is, and keeps bf16 precise.
            centred = key - key.mean(2, keepdim=True)
            mixed = (query * key.shape[-1] ** -0.5 @ centred.mT).softmax(-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value)
        return self.proj(mixed.transpose(1, 2).flatten(2))


class _Gain(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.full((WIDTH,), 1e-5))


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.attn, self.ls1 = nn.LayerNorm(WIDTH, _EPSILON), _Attention(), _Gain()
        self.norm2 = nn.LayerNorm(WIDTH, _EPSILON)
        self.mlp = _named(fc1=nn.Linear(WIDTH, 4 * WIDTH), act=nn.GELU(), fc2=nn.Linear(4 * WIDTH, WIDTH))
        self.ls2 = _Gain()

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.addcmul(self.attn(self.norm1(tokens)), self.ls1.gamma)
        return tokens.addcmul(self.mlp(self.norm2(tokens)), self.ls2.gamma)


class Dinov2(nn.Module):
    """It gives a normalised map of features after each block in `taps`, counted from 0, and has no later blocks."""

    def __init__(self, size: int, taps: Collection[int]) -> None:
        super().__init__()
        self._taps = taps
        self.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + (size // _PATCH) ** 2, WIDTH))
        self.patch_embed = _named(proj=nn.Conv2d(3, WIDTH, _PATCH, _PATCH))
        self.blocks = nn.ModuleList(_Block() for _ in range(max(taps) + 1))
        self.norm = nn.LayerNorm(WIDTH, _EPSILON)

    def forward(self, images: Tensor) -> list[Tensor]:
        patches = self.patch_embed(images)
        first = self.cls_token.expand(patches.shape[0], -1, -1)
        tokens, maps = torch.cat([first, patches.flatten(2).mT], dim=1) + self.pos_embed, []
        for number, block in enumerate(self.blocks):
            tokens = block(tokens)
            if number in self._taps:
                maps.append(self.norm(tokens[:, 1:]).mT.unflatten(2, patches.shape[2:]))
        return maps


def resized_positions(positions: Tensor, count: int) -> Tensor:
    """`pos_embed` for a network of another size, which has `count` tokens."""
    old, new = (round((tokens - 1) ** 0.5) for tokens in (positions.shape[1], count))
    grid = F.interpolate(positions[:, 1:].mT.unflatten(2, (old, old)), (new, new), mode="bicubic", antialias=True)
    return torch.cat([positions[:, :1], grid.flatten(2).mT], dim=1)
