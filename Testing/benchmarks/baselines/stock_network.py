"""What the PyTorch baselines share: our weights on timm's DINOv2, in batches, in the product's own mixed precision."""

from itertools import islice

import cv2
import numpy as np
import torch

from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.networks import dinov2
from sim2real_endo.learning.weights import WEIGHTS

BATCH = 8


def _from_timm(size, taps):
    import timm

    network = timm.create_model(WEIGHTS["dinov2-small"].timm_name, img_size=size, depth=max(taps) + 1)
    network.forward = lambda images: network.forward_intermediates(
        images, list(taps), norm=True, intermediates_only=True
    )
    return network


dinov2.Dinov2 = _from_timm


class Network:
    def __init__(self, name, device="auto"):
        self.model = load_model(name, device)

    @torch.no_grad()
    def outputs(self, frames):
        """For OpenCV's frames, each with its output at the same size."""
        model, frames = self.model, iter(frames)
        while batch := list(islice(frames, BATCH)):
            small = [cv2.resize(frame, (model.size,) * 2, interpolation=cv2.INTER_AREA)[..., ::-1] for frame in batch]
            with model.device.autocast():
                results = model.predictor(torch.from_numpy(np.stack(small)).to(model.device.name).movedim(3, 1) / 255)
            for frame, result in zip(batch, results.float().movedim(1, 3).cpu().numpy(), strict=True):
                yield frame, cv2.resize(result, frame.shape[1::-1])
