"""Whether each pixel shows an instrument."""

import numpy as np
import torch
from torch import Tensor

from sim2real_endo.datasets.pictures import overlay_mask
from sim2real_endo.learning.augmentation.chance import happens
from sim2real_endo.learning.augmentation.framing import flip, round_border
from sim2real_endo.learning.augmentation.perturbation import perturb, vary_exposure
from sim2real_endo.learning.data.pool import Batch, Rows
from sim2real_endo.learning.losses import cross_entropy, jaccard_loss
from sim2real_endo.learning.tasks.base import unpack
from sim2real_endo.learning.tasks.labeling import Labeling


class Instruments(Labeling):
    def border(self, maps: Tensor) -> Tensor | float:
        return round_border(maps) if self.recipe.as_published else super().border(maps)

    def vary(self, images: Tensor) -> Tensor:
        if self.recipe.as_published:
            return perturb(images)
        return torch.where(happens(images, 0.5), perturb(images), vary_exposure(images))

    def perturb(self, images: Tensor, batch: Batch) -> Rows:
        if self.recipe.as_published:
            return {"image": perturb(images)}
        # Simulated instruments on real tissue keep the student from telling the two apart by background.
        donors = flip(torch.cat([unpack(batch["sim"])[:, :3], batch["sim"]["label"].float()], dim=1))
        pasted = donors[:, 3:] * happens(images, 0.5)
        return {"image": perturb(images + (donors[:, :3] - images) * pasted), "pasted": pasted}

    def label_loss(self, predicted: Tensor, view: Rows) -> Tensor:
        return self._loss(predicted, view["label"], view["valid"], with_jaccard=True)

    def consistency_loss(self, predicted: Tensor, taught: Tensor, view: Rows) -> Tensor:
        # Jaccard on a teacher's guesses feeds its false alarms back to it, so only the paper's recipe has it.
        truth = (self.as_label(taught) + view.get("pasted", 0)).clamp(max=1)
        return self._loss(predicted, truth, view["valid"], with_jaccard=self.recipe.as_published)

    def _loss(self, logits: Tensor, truth: Tensor, valid: Tensor, with_jaccard: bool) -> Tensor:
        loss = cross_entropy(logits, truth, valid)
        return loss + jaccard_loss(logits, truth, valid) if with_jaccard else loss

    def as_label(self, predicted: Tensor) -> Tensor:
        return (predicted > 0).float()

    def accuracy(self, predicted: Tensor, view: Rows) -> dict[str, Tensor]:
        return {"dice": pooled_dice(self.as_label(predicted) * view["valid"], view["label"] * view["valid"])}

    def draw(self, rgb: np.ndarray, label: np.ndarray) -> np.ndarray:
        return overlay_mask(rgb, label > 0.5)


def pooled_dice(first: Tensor, second: Tensor) -> Tensor:
    """Dice over all pixels of all frames, which one stray pixel on an empty frame does not upset."""
    return (2 * (first * second).sum() + 1) / (first.sum() + second.sum() + 1)
