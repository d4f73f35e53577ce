"""Adam and Muon over one flat buffer of gradients, so that summing, clipping and scaling are single kernels."""

import math
import warnings
from itertools import accumulate

import torch
from torch import Tensor

from sim2real_endo.learning.muon import Muon, suits_muon
from sim2real_endo.learning.networks.build import is_encoder
from sim2real_endo.learning.tasks.base import Task

_ALIGNMENT = 16
_STEPS_TO_DOUBLE_SCALE = 1000


class Optimiser:
    def __init__(self, task: Task) -> None:
        self._recipe, device = task.recipe, task.device
        self._weights = {name: weight for name, weight in task.named_parameters() if weight.requires_grad}
        sizes = [math.ceil(weight.numel() / _ALIGNMENT) * _ALIGNMENT for weight in self._weights.values()]
        self.gradients = torch.zeros(sum(sizes), device=device.name)
        for weight, start in zip(self._weights.values(), accumulate(sizes, initial=0), strict=False):
            weight.grad = self.gradients.as_strided(weight.shape, weight.stride(), start)

        # Small gradients vanish in fp16 unless the loss is scaled up. The scale halves on overflow and creeps back.
        self._scales = device.precision == "fp16"
        self.loss_scale = torch.full((), 1024.0 if self._scales else 1.0, device=device.name)

        by_muon = {
            name: weight
            for name, weight in self._weights.items()
            if self._recipe.orthogonalises and ".head." in name and suits_muon(weight)
        }
        self._weights = {name: weight for name, weight in self._weights.items() if name not in by_muon}
        self._muon = Muon(by_muon, torch.bfloat16 if device.precision == "bf16" else torch.float32)

        on_cuda = device.kind == "cuda"
        groups = [
            {"params": weights, "share": share, "lr": torch.zeros((), device=device.name) if on_cuda else 0.0}
            for encoder, share in ((False, 1.0), (True, self._recipe.encoder_rate_share))
            if (weights := [weight for name, weight in self._weights.items() if is_encoder(name) == encoder])
        ]
        self._adam = torch.optim.Adam(
            groups, betas=self._recipe.betas, weight_decay=self._recipe.weight_decay, fused=on_cuda, capturable=on_cuda
        )
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")

    def set_rate(self, step: int) -> None:
        recipe = self._recipe
        warm_up = min(1.0, (step + 1) / min(200, 1 + recipe.steps // 20))
        annealing = (1 + math.cos(math.pi * step / recipe.steps)) / 2
        rate = recipe.learning_rate * (1 if recipe.as_published else warm_up * annealing)
        for group in self._adam.param_groups:
            if isinstance(group["lr"], Tensor):  # A CUDA graph would keep a number as it was at capture.
                group["lr"].fill_(rate * group["share"])
            else:
                group["lr"] = rate * group["share"]

    def update(self) -> Tensor:
        """Apply and clear the gradients, and return their norm. Ones that are not finite never reach the weights."""
        norm = torch.linalg.vector_norm(self.gradients) / self.loss_scale
        finite = norm.isfinite()
        factor = 1 / self.loss_scale if self._recipe.as_published else 1 / (self.loss_scale * norm.clamp(min=1))
        self.gradients.mul_(factor).masked_fill_(~finite, 0)
        self._adam.step()
        self._muon.step(self._adam.param_groups[0]["lr"])
        self.gradients.zero_()
        if not self._scales:
            return norm
        overflowed = ~finite & (self.loss_scale > 1)
        self.loss_scale.mul_(torch.where(finite, 2 ** (1 / _STEPS_TO_DOUBLE_SCALE), 0.5))
        return norm.masked_fill(overflowed, 0)

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"adam.{name}.{part}": value
            for name, weight in self._weights.items()
            for part, value in self._adam.state[weight].items()
        } | {f"muon.{name}": momentum for name, momentum in self._muon.momenta.items()}
        return {**moments, "loss_scale": self.loss_scale} if self._scales else moments

    def restore(self, saved: dict[str, Tensor]) -> None:
        self._adam.step()  # At a rate of 0 this only makes Adam's state, with the layout and device that it needs.
        for name, value in self.state().items():
            value.copy_(saved.get(name, value))
