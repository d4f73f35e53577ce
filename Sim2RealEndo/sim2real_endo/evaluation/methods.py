"""Which models are runs of one method, and whether the methods can fairly be compared."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sim2real_endo.errors import UserError

Metadata = Mapping[str, Any]


def common_task(models: Sequence[Metadata]) -> str:
    tasks = sorted({model["task"] for model in models})
    if len(tasks) > 1:
        raise UserError(f"These models are for {' and '.join(tasks)}. Evaluate one task at a time.")
    return tasks[0]


def group_methods(models: Sequence[Metadata], names: Sequence[str]) -> dict[str, list[int]]:
    if not names:
        recipes = [
            json.dumps([{**model["recipe"], "seed": 0}, model["data"], model["init"], "calibration" in model])
            for model in models
        ]
        numbers = {recipe: number for number, recipe in enumerate(dict.fromkeys(recipes), start=1)}
        names = [
            f"{numbers[recipe]}: {model['method']}, {_encoder(model)}, {model['preset']}"
            for model, recipe in zip(models, recipes, strict=True)
        ]
    return {name: [position for position, own in enumerate(names) if own == name] for name in dict.fromkeys(names)}


def fairness_warnings(models: Sequence[Metadata], data_groups: Sequence[str]) -> list[str]:
    warnings = []
    if len(encoders := sorted({_encoder(model) for model in models})) > 1:
        warnings.append(
            f"The models have different networks ({', '.join(encoders)}), so differences between them do not show "
            "which training method is better."
        )
    if len({model["tensors_sha256"] for model in models}) < len(models):
        warnings.append("One model is given more than once, so the spread between runs is understated.")
    if any(not model["finished"] for model in models):
        warnings.append("A model's training is unfinished.")
    known = {group for model in models for groups in model["groups"].values() for group in groups}
    if shared := known & set(data_groups):
        warnings.append(
            f"{len(shared)} of the {len(set(data_groups))} cases or videos here also gave frames to training or "
            "validation, so the scores are better than a new patient's would be."
        )
    return warnings


def _encoder(model: Metadata) -> str:
    return model["network"]["encoder"] or model["network"]["architecture"]
