"""The image features on which FID and KID are measured."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from sim2real_endo.learning.weights import WEIGHTS, find_weights
from sim2real_endo.progress import SILENT, Progress

EXTRACTOR = f"{WEIGHTS['inception-v3'].repository}, final average pooling"
SIDE_PX = 299
_BATCH = 16


def inception_features(
    images: Iterable[np.ndarray], device: str = "cpu", weights: Path | None = None, progress: Progress = SILENT
) -> np.ndarray:
    """(count, 2048) features of RGB uint8 images, each stretched to the network's square."""
    import timm  # Here, since it takes seconds and only translations are scored with it.

    network: Any = timm.create_model(WEIGHTS["inception-v3"].timm_name, aux_logits=False)
    published = load_file(find_weights("inception-v3", weights))
    network.load_state_dict({name: value for name, value in published.items() if not name.startswith("AuxLogits")})
    network.reset_classifier(0)
    network.eval().to(device, memory_format=torch.channels_last)
    features, squares = [], map(_square, images)
    while batch := list(islice(squares, _BATCH)):
        pixels = torch.from_numpy(np.stack(batch)).to(device).permute(0, 3, 1, 2)
        with torch.inference_mode():
            features.append(network(pixels / 127.5 - 1).cpu().numpy())
        progress.advance(len(batch))
    return np.concatenate(features)


def _square(image: np.ndarray) -> np.ndarray:
    shrinking = min(image.shape[:2]) > SIDE_PX
    return cv2.resize(image, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
