"""What a run was made from. It names no path, person or host, since model files carry it."""

import json
import platform
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from sim2real_endo import __version__
from sim2real_endo.errors import UserError
from sim2real_endo.learning.data.decode import TrainingData
from sim2real_endo.learning.data.sources import Portion
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.model_file import ModelFile
from sim2real_endo.learning.start import Start
from sim2real_endo.storage import read_json, write_json

PROVENANCE = "provenance.json"
_FORMAT_VERSION = 1


def read_provenance(folder: Path) -> dict[str, Any]:
    return read_json(folder / PROVENANCE, _FORMAT_VERSION) if (folder / PROVENANCE).exists() else {}


def describe_run(start: Start, sources: Mapping[str, list[Portion]], data: TrainingData, device: Device) -> dict:
    description: dict[str, Any] = {
        "seed": start.recipe.seed,
        "recipe": asdict(start.recipe),
        "data": {role: [portion.frames.fingerprint() for portion in portions] for role, portions in sources.items()},
        "init": start.init.metadata["tensors_sha256"] if start.init else None,
        "frames": {role: len(pool) for role, pool in data.pools.items()},
        "groups": data.groups | ({"init": _groups_of(start.init)} if start.init else {}),
        "split": data.split,
        "device": {"description": device.description, "precision": device.precision},
        "versions": {
            "sim2real-endo": __version__,
            "python": platform.python_version(),
            **{library.__name__: str(library.__version__) for library in (torch, np, cv2)},
        },
    }
    if start.recipe.learns_from_motion:
        description["data"]["calibration"] = [one.frames.camera for portions in sources.values() for one in portions]
    return json.loads(json.dumps(description))


def _groups_of(model: ModelFile) -> list[str]:
    return sorted({group for groups in model.metadata["groups"].values() for group in groups})


def _differs(earlier: Any, now: Any) -> bool:
    """A setting that only one release has does not count, so a run outlives an update."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        return any(_differs(earlier[name], now[name]) for name in earlier.keys() & now.keys())
    return earlier != now


def record_provenance(folder: Path, description: Mapping[str, Any]) -> None:
    """Write it for a new run. A resumed one must have the inputs that it began with."""
    earlier = read_provenance(folder)
    if not earlier:
        write_json(folder / PROVENANCE, {"format_version": _FORMAT_VERSION, **description})
        return
    changed = [
        f"the data given to --{role}"
        for role in earlier["data"]
        if earlier["data"][role] != description["data"].get(role)
    ]
    changed += [
        name
        for key, name in (("init", "the --init model"), ("recipe", "the settings"))
        if _differs(earlier[key], description[key])
    ]
    if changed:
        raise UserError(
            f"The run in {folder} cannot go on, since {changed[0]} changed after it began. Put back what it began "
            "with, or start a new run; --init can start that from this one."
        )
