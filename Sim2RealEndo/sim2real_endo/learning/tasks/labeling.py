"""Learning a label for each pixel from simulation, and adapting to unlabeled real frames (Sahu et al. 2021)."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sim2real_endo.learning.augmentation.framing import any_border, flip, reframe
from sim2real_endo.learning.data.pool import Batch, Pool, Rows
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.networks.build import learnt_state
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

_LABELED_ROLES = ("sim", "labeled")


class Labeling(Task):
    """A view is a batch of frames ready for the network: `image`, `valid`, and `label` if there is one.

    A real frame's view also has the `clean_image` that the teacher sees. With a frozen encoder each image comes with
    its `features`, so views can be made once and stored.
    """

    def __init__(self, recipe: Recipe, device: Device, network: nn.Module) -> None:
        super().__init__(recipe, device)
        self.student: Any = network
        shared = {}
        if recipe.frozen_encoder:
            shared[id(self.student.encoder)] = self.student.encoder.requires_grad_(False)
        has_teacher = recipe.method == "teacher-student"
        self.teacher = copy.deepcopy(network, shared).requires_grad_(False) if has_teacher else None

    def vary(self, images: Tensor) -> Tensor:
        """Change the colours of labeled frames."""
        raise NotImplementedError

    def perturb(self, images: Tensor, batch: Batch) -> Rows:
        """The student's `image` of real frames, and anything that `consistency_loss` needs to know of the change."""
        raise NotImplementedError

    def label_loss(self, predicted: Tensor, view: Rows) -> Tensor:
        raise NotImplementedError

    def consistency_loss(self, predicted: Tensor, taught: Tensor, view: Rows) -> Tensor:
        raise NotImplementedError

    def accuracy(self, predicted: Tensor, view: Rows) -> dict[str, Tensor]:
        raise NotImplementedError

    def draw(self, rgb: np.ndarray, label: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def as_label(self, predicted: Tensor) -> Tensor:
        return predicted

    def reframe(self, maps: Tensor) -> Tensor:
        return reframe(maps)

    def border(self, maps: Tensor) -> Tensor | float:
        return 1.0 if self.recipe.as_published else any_border(maps)

    @property
    def result(self) -> nn.Module:
        return self.teacher or self.student

    def train(self, mode: bool = True) -> Any:
        super().train(mode)
        if self.teacher:
            self.teacher.eval()
        if self.recipe.frozen_encoder:
            self.student.encoder.eval()
        return self

    @torch.no_grad()
    def views(self, batch: Batch) -> Batch:
        frame = flip if self.recipe.as_published else self.reframe
        views = {}
        for role, rows in batch.items():
            if role in _LABELED_ROLES:
                maps = frame(torch.cat([unpack(rows), rows["label"].float()], dim=1))
                light = maps[:, 3:4] * self.border(maps)
                valid = light.ceil()
                view = {"image": self.vary(maps[:, :3]) * light, "label": maps[:, 4:], "metric": rows["metric"]}
            else:
                maps = frame(unpack(rows))
                valid = maps[:, 3:]
                view = {**self.perturb(maps[:, :3], batch), "clean_image": maps[:, :3] * valid}
            views[role] = self._with_features({**view, "image": view["image"] * valid, "valid": valid})
        return views

    @torch.no_grad()
    def plain_view(self, rows: Rows) -> Rows:
        maps = unpack(rows)
        labels = {name: values for name, values in rows.items() if name != "pixels"}
        return self._with_features({"image": maps[:, :3], "valid": maps[:, 3:], **labels})

    def _with_features(self, view: Rows) -> Rows:
        for prefix in ("", "clean_"):
            if self.recipe.frozen_encoder and f"{prefix}image" in view:
                images = view[f"{prefix}image"].contiguous(memory_format=self.device.layout)
                with self.device.autocast():
                    view[f"{prefix}features"] = self.student.encode(images)
        return view

    def _predict(self, network: nn.Module, views: Sequence[Rows], prefix: str = "") -> Tensor:
        names = ("image", "features") if self.recipe.frozen_encoder else ("image",)
        return self.run(network, *(torch.cat([view[prefix + name] for view in views]) for name in names))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        views = {
            role: _as_fp32(view) for role, view in (batch if self.recipe.caches_features else self.views(batch)).items()
        }
        sizes = [len(view["image"]) for view in views.values()]
        if "real" in views:
            with torch.no_grad():
                taught = self._predict(self.result, [views["real"]], "clean_")
        predicted = dict(zip(views, self._predict(self.student, list(views.values())).split(sizes), strict=True))
        terms = {role: self.label_loss(predicted[role], views[role]) for role in _LABELED_ROLES if role in views}
        loss = torch.stack(list(terms.values())).sum()
        if "real" in views:
            terms["consistency"] = self.consistency_loss(predicted["real"], taught, views["real"])
            ramp = self.fraction_done if self.recipe.as_published else (4 * self.fraction_done).clamp(max=1)
            loss = loss + ramp * terms["consistency"]
        return {"loss": loss, **terms} if len(terms) > 1 else {"loss": loss}

    @torch.no_grad()
    def after_update(self) -> None:
        if self.teacher:
            latest = self.student.state_dict()
            for name, mean in learnt_state(self.teacher, self.recipe.frozen_encoder).items():
                if mean.is_floating_point():
                    mean.lerp_(latest[name], 1 - self.recipe.teacher_decay)

    def review(self, pools: Mapping[str, Pool]) -> Review:
        """The `validation` and `watched` pools hold plain views."""
        scores = []
        for view in map(_as_fp32, pools["validation"].in_order(REVIEW_BATCH, self.device)):
            predicted = self._predict(self.result, [view])
            scores.append(
                (len(predicted), {"loss": self.label_loss(predicted, view), **self.accuracy(predicted, view)})
            )
        pictures = self._pictures(pools["validation"], "held out")
        if "watched" not in pools:
            return Review(mean_scores(scores), pictures)
        views = list(map(_as_fp32, pools["watched"].in_order(REVIEW_BATCH, self.device)))
        on_real = {
            "prediction": torch.cat([self._predict(self.result, [view]) for view in views]).cpu(),
            "valid": torch.cat([view["valid"] for view in views]).cpu(),
        }
        return Review(mean_scores(scores), pictures | self._pictures(pools["watched"], "real"), on_real)

    def _pictures(self, pool: Pool, caption: str) -> dict[str, list[np.ndarray]]:
        view = _as_fp32(next(pool.in_order(PREVIEW_COLUMNS, self.device, PREVIEW_COLUMNS)))
        frames = as_pictures(view["image"])
        labels = {"truth": view.get("label"), "predicted": self.as_label(self._predict(self.result, [view]))}
        return {caption: frames} | {
            f"{caption}, {name}": list(map(self.draw, frames, (label * view["valid"])[:, 0].cpu().numpy()))
            for name, label in labels.items()
            if label is not None
        }


def _as_fp32(view: Rows) -> Rows:
    return {name: values.float() for name, values in view.items()}
