"""Give simulated frames the look of real ones."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sim2real_endo.learning.augmentation.framing import flip, reframe
from sim2real_endo.learning.augmentation.perturbation import shift_colour
from sim2real_endo.learning.data.pool import Batch, Pool, Rows
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.losses import least_squares, masked_mean, sliced_wasserstein, structure_loss
from sim2real_endo.learning.networks.build import build_network
from sim2real_endo.learning.networks.translators import Discriminator
from sim2real_endo.learning.recipe import Recipe
from sim2real_endo.learning.tasks.base import (
    PREVIEW_COLUMNS,
    REVIEW_BATCH,
    Review,
    Task,
    as_pictures,
    mean_scores,
    unpack,
)

CYCLE_WEIGHT = 10.0
_STRUCTURE_WEIGHT = 5.0
_PIXELS_SAMPLED = 128


class _Translation(Task):
    def __init__(self, recipe: Recipe, device: Device, network: nn.Module) -> None:
        super().__init__(recipe, device)
        self.to_real = network

    @property
    def result(self) -> nn.Module:
        return self.to_real

    def review(self, pools: Mapping[str, Pool]) -> Review:
        held_out, real = pools["validation"], pools["real"]
        scores: list[tuple[int, dict[str, Tensor]]] = []
        for rows in held_out.in_order(REVIEW_BATCH, self.device):
            count, start = len(rows["pixels"]), len(scores) * REVIEW_BATCH
            partners = [place * len(real) // len(held_out) for place in range(start, start + count)]
            terms = self({"sim": rows, "real": real.take(partners, self.device)})
            scores.append((count, {**terms, "loss": terms.get("generator", terms["loss"])}))
        sim, seen = (
            unpack(next(pool.in_order(PREVIEW_COLUMNS, self.device, PREVIEW_COLUMNS))) for pool in (held_out, real)
        )
        translated = self.run(self.to_real, sim[:, :3]) * sim[:, 3:]
        rows_shown = {"simulated": sim[:, :3], "translated": translated, "real": seen[:, :3]}
        return Review(mean_scores(scores), {caption: as_pictures(images) for caption, images in rows_shown.items()})


class CycleGAN(_Translation):
    """Zhu et al. 2017. All four networks learn from one pass, which equals the generators' step then the judges'."""

    def __init__(self, recipe: Recipe, device: Device, network: nn.Module) -> None:
        super().__init__(recipe, device, network)
        self.to_sim = build_network(recipe.network)
        width = recipe.network.width * (1 if recipe.preset == "quick" else 2)
        self.judge_real, self.judge_sim = Discriminator(width), Discriminator(width)

    def _view(self, rows: Rows) -> tuple[Tensor, Tensor]:
        maps = unpack(rows)
        if self.training:
            maps = flip(maps) if self.recipe.as_published else reframe(maps)
        images, valid = maps[:, :3], maps[:, 3:]
        return (shift_colour(images) if self.training and self.recipe.as_published else images) * valid, valid

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        sim, real = self._view(batch["sim"]), self._view(batch["real"])
        there = self._one_way(self.to_real, self.to_sim, self.judge_real, sim, real)
        back = self._one_way(self.to_sim, self.to_real, self.judge_sim, real, sim)
        terms = {name: there[name] + back[name] for name in there}
        generator = terms["adversarial"] + CYCLE_WEIGHT * terms["cycle"]
        if "structure" in terms:
            generator = generator + _STRUCTURE_WEIGHT * terms["structure"]
        return {"loss": generator + terms["discriminator"], "generator": generator, **terms}

    def _one_way(
        self,
        translator: nn.Module,
        returner: nn.Module,
        judge: nn.Module,
        source: tuple[Tensor, Tensor],
        target: tuple[Tensor, Tensor],
    ) -> dict[str, Tensor]:
        (images, valid), (examples, examples_valid) = source, target
        translated = self.run(translator, images) * valid
        # Both get the same border, or the judge would go by it and the generator would learn to paint one.
        judged = translated * examples_valid
        judge.requires_grad_(False)
        adversarial = least_squares(self.run(judge, judged), 1)
        judge.requires_grad_(True)
        genuine, forged = self.run(judge, torch.cat([examples * valid, judged.detach()])).chunk(2)
        # Plain L1 has a sharp minimum at changing nothing, which a residual generator never leaves.
        rounding = 0.0 if self.recipe.as_published else 0.25
        missed = F.smooth_l1_loss(self.run(returner, translated), images, reduction="none", beta=rounding)
        terms = {
            "adversarial": adversarial,
            # Doubled, since the paper's images span -1 to 1.
            "cycle": 2 * masked_mean(missed, valid),
            "discriminator": (least_squares(genuine, 1) + least_squares(forged, 0)) / 2,
        }
        return terms if self.recipe.as_published else {**terms, "structure": structure_loss(images, translated)}


class ColourTransfer(_Translation):
    """Learn the least change of colours that spreads them as real frames' are."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        sim, real = _sample_colours(batch["sim"]), _sample_colours(batch["real"])
        changed = self.run(self.to_real, sim[..., None, None]).flatten(1)
        directions = F.normalize(torch.randn(3, 16, device=sim.device), dim=0)
        distance = sliced_wasserstein(changed, real, directions)
        return {"loss": distance + 0.1 * ((changed - sim) ** 2).mean(), "colour_distance": distance}


def _sample_colours(rows: Rows) -> Tensor:
    """(n, 3) colours from inside the lens."""
    stride = max(1, rows["pixels"].shape[1] // 40)
    pixels = rows["pixels"][:, ::stride, ::stride].flatten(1, 2)
    chosen = (torch.rand(pixels.shape[:2], device=pixels.device) + pixels[..., 3]).topk(_PIXELS_SAMPLED).indices
    return pixels.gather(1, chosen[..., None].expand(-1, -1, 3)).flatten(0, 1) / 255
