"""Depth from video alone: it must explain one frame by the next (SC-SfMLearner, Bian et al. 2019)."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sim2real_endo.learning.alignment import aligned
from sim2real_endo.learning.augmentation.chance import happens
from sim2real_endo.learning.augmentation.framing import flip
from sim2real_endo.learning.data.pairs import PLACE_STEPS
from sim2real_endo.learning.data.pool import Batch, Pool, Rows
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.losses import log_depth, masked_mean
from sim2real_endo.learning.networks.encoder_head import TYPICAL_DEPTH_MM
from sim2real_endo.learning.networks.pose import PoseNetwork, motion_cues
from sim2real_endo.learning.recipe import Recipe
from sim2real_endo.learning.tasks.base import PREVIEW_COLUMNS, REVIEW_BATCH, Review, as_pictures, mean_scores, unpack
from sim2real_endo.learning.tasks.depth import Depth
from sim2real_endo.learning.warping import follow, sample, smoothness_loss, view_losses, without_shading

_WEIGHTS = {"photometric": 1.0, "smoothness": 0.1, "geometry": 0.5, "pose": 1.0, "scale": 0.01}
# Slopes are from pixel to pixel, so their weight holds at one size.
_PUBLISHED_SIDE = 256
_COARSEST_SIDE = 16


class SelfSupervisedDepth(Depth):
    """Its rows are pairs of frames. Only the depth network is the result, and no label reaches a loss."""

    def __init__(self, recipe: Recipe, device: Device, network: nn.Module) -> None:
        super().__init__(recipe, device, network)
        self.pose = PoseNetwork()

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        maps, places, reach = unpack_pairs(batch["sim"])
        # The ideal camera is symmetric, so a mirrored pair is as true as the pair itself.
        places = flip(places).repeat(2, 1, 1, 1)
        mirrored = happens(maps, 0.5)
        images = self.vary(maps[:, :3]) * maps[:, 3:]
        depth = self.run(self.student, torch.where(mirrored, images.flip(3), images)).float()
        return self._losses(maps, torch.where(mirrored, depth.flip(3), depth), places, reach)

    def _losses(self, maps: Tensor, depth: Tensor, places: Tensor, reach: Tensor) -> dict[str, Tensor]:
        maps, depth = sample(maps, places), sample(depth.clamp(min=0.01), places)
        images, valid = maps[:, :3], (maps[:, 3:] > 0.999).float()
        motion = self.pose(motion_cues(images, valid))
        terms = {"smoothness": smoothness_loss(images, valid, depth) * (depth.shape[-1] / _PUBLISHED_SIDE)}
        levels = [(images, valid, depth)] if self.recipe.as_published else pyramid(images, valid, depth)
        if not self.recipe.as_published:
            # Until the motion is right to a fraction of a pixel, depth would learn only to make up for its error.
            guess, motion = motion, aligned(motion.detach(), levels[:-3:-1], reach)
            _, coarse_valid, coarse_depth = levels[-1]
            guessed, corrected = (follow(coarse_depth.detach(), one, reach)[0] for one in (guess, motion))
            terms["pose"] = masked_mean((guessed - corrected).abs(), coarse_valid)
            # Aligned motion suits any scale, which would then wander to the network's limit and flatten all depth.
            terms["scale"] = masked_mean(log_depth(depth) - math.log(TYPICAL_DEPTH_MM), valid).square()
        losses = zip(*(view_losses(*level, motion, reach) for level in levels), strict=True)
        terms["photometric"], terms["geometry"] = (torch.stack(parts).mean() for parts in losses)
        weighted = {name: _WEIGHTS[name] * term for name, term in terms.items()}
        if self.training and not self.recipe.as_published:
            # Flat depth agrees with itself, so at full weight this would keep a new network from leaving it.
            weighted["geometry"] = weighted["geometry"] * self.fraction_done**2
        return {"loss": torch.stack(list(weighted.values())).sum(), **terms}

    def review(self, pools: Mapping[str, Pool]) -> Review:
        scores = []
        for rows in pools["validation"].in_order(REVIEW_BATCH, self.device):
            maps, places, reach = unpack_pairs(rows)
            depth, count = self.run(self.student, maps[:, :3]).float(), len(places)
            terms = {"loss": self._losses(maps, depth, places.repeat(2, 1, 1, 1), reach)["loss"]}
            if "label" in rows:
                terms |= self.accuracy(depth[:count], {"label": rows["label"].float(), "valid": maps[:count, 3:]})
            scores.append((count, terms))
        maps = unpack(next(pools["validation"].in_order(PREVIEW_COLUMNS, self.device, PREVIEW_COLUMNS)))
        frames = as_pictures(maps[:, :3])
        depths = (self.run(self.student, maps[:, :3]).float() * maps[:, 3:])[:, 0].cpu().numpy()
        pictures = {"held out": frames, "held out, predicted": list(map(self.draw, frames, depths))}
        return Review(mean_scores(scores), pictures)


def pyramid(images: Tensor, valid: Tensor, depth: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
    levels = []
    while depth.shape[-1] >= _COARSEST_SIDE:
        levels.append((without_shading(images, valid), valid, depth))
        images, valid, depth = (F.avg_pool2d(part, 2) for part in (images, valid, depth))
        valid = valid.floor()
    return levels


def unpack_pairs(rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
    """The first frames and then the second ones; each pair's places for the ideal camera; and each frame's reach."""
    maps = torch.cat([unpack(rows), unpack({"pixels": rows["next_pixels"]})])
    return maps, rows["places"] / PLACE_STEPS, rows["reach"].float().repeat(2, 1, 1, 1)
