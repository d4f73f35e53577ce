"""Depth in millimetres for each pixel. A label of 0 means that it is not known."""

import numpy as np
import torch
from torch import Tensor

from sim2real_endo.datasets.pictures import colour_depth
from sim2real_endo.learning.augmentation.chance import happens
from sim2real_endo.learning.augmentation.framing import turn
from sim2real_endo.learning.augmentation.perturbation import (
    perturb_keeping_shading,
    shift_colour,
    vary_exposure,
    vary_tone,
)
from sim2real_endo.learning.data.pool import Batch, Rows
from sim2real_endo.learning.losses import frame_means, log_depth, log_depth_loss, mse_ssim_loss
from sim2real_endo.learning.networks.residual_unet import FARTHEST_MM
from sim2real_endo.learning.tasks.labeling import Labeling

_SHARE_WITH_ANOTHER_BORDER = 0.3


class Depth(Labeling):
    """Depth along the axis depends on the lens, so frames are never zoomed, and most keep their own outline."""

    def reframe(self, maps: Tensor) -> Tensor:
        return turn(maps)

    def border(self, maps: Tensor) -> Tensor | float:
        return torch.where(happens(maps, _SHARE_WITH_ANOTHER_BORDER), super().border(maps), 1.0)

    def vary(self, images: Tensor) -> Tensor:
        return shift_colour(images) if self.recipe.as_published else vary_exposure(vary_tone(images))

    def perturb(self, images: Tensor, batch: Batch) -> Rows:
        return {"image": perturb_keeping_shading(images)}

    def label_loss(self, predicted: Tensor, view: Rows) -> Tensor:
        known = view["valid"] * (view["label"] > 0)
        # Relative depth takes the prediction's scale.
        log_scale = frame_means(log_depth(predicted.detach()) - log_depth(view["label"]), known)
        return self._loss(predicted, view["label"] * (log_scale * (1 - view["metric"])).exp(), known)

    def consistency_loss(self, predicted: Tensor, taught: Tensor, view: Rows) -> Tensor:
        return self._loss(predicted, taught, view["valid"])

    def _loss(self, predicted: Tensor, truth: Tensor, known: Tensor) -> Tensor:
        if self.recipe.ssim_weight is None:
            return log_depth_loss(predicted, truth, known)
        return mse_ssim_loss(
            predicted / FARTHEST_MM, (truth / FARTHEST_MM).clamp(max=1), known, self.recipe.ssim_weight
        )

    def accuracy(self, predicted: Tensor, view: Rows) -> dict[str, Tensor]:
        """The mean relative error, after scaling each frame by its median."""
        errors = []
        for guess, truth in zip(predicted.cpu().clamp(min=0.01), (view["label"] * view["valid"]).cpu(), strict=True):
            guess, truth = guess[truth > 0], truth[truth > 0]
            if len(truth):
                errors.append(float((guess * (truth.median() / guess.median()) / truth - 1).abs().mean()))
        return {"abs_rel": torch.tensor(sum(errors) / max(1, len(errors)))}

    def draw(self, rgb: np.ndarray, label: np.ndarray) -> np.ndarray:
        return colour_depth(label)
