"""Muon (Jordan et al. 2024): steps in which every direction of a layer's weights moves equally far."""

from collections.abc import Mapping

import torch
from torch import Tensor

_MOMENTUM = 0.9
# The published quintic, which lifts small singular values quickly and leaves them all near 1.
_QUINTIC = (3.4445, -4.775, 2.0315)
_ROUNDS = 4
# The root mean square of Adam's steps, so that one learning rate serves both (Liu et al. 2025).
_STEP_SIZE = 0.2
_NARROWEST = 16


def suits_muon(weight: Tensor) -> bool:
    """Convolutions between maps of features; not those that read the frame."""
    return weight.ndim == 4 and min(weight.shape[:2]) >= _NARROWEST


def orthogonalised(matrix: Tensor) -> Tensor:
    """Nearly U V' of its singular value decomposition, by Newton-Schulz rounds. Quickest if it is wider than tall."""
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon:
    """PyTorch's own takes no convolutions, and only from 2.9."""

    def __init__(self, weights: Mapping[str, Tensor], dtype: torch.dtype) -> None:
        self._weights, self._dtype = weights, dtype
        self.momenta = {name: torch.zeros_like(weight) for name, weight in weights.items()}

    @torch.no_grad()
    def step(self, rate: Tensor | float) -> None:
        for name, weight in self._weights.items():
            assert weight.grad is not None
            ahead = weight.grad.lerp(self.momenta[name].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            direction = orthogonalised(ahead.to(self._dtype).flatten(1))
            weight -= direction.view(weight.shape).float() * (rate * _STEP_SIZE * max(direction.shape) ** 0.5)
