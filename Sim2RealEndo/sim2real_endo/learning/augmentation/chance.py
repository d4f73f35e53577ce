"""Random numbers for each frame of a batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)


def happens(images: Tensor, probability: float) -> Tensor:
    return uniform(images, 0, 1) < probability


def one_of(changes: Sequence[Callable[[Tensor], Tensor]], images: Tensor) -> Tensor:
    """Give each frame one of the changes, all equally likely.

    Frames are dealt at random into a hand for each change, so shapes are fixed and no change sees the whole batch.
    """
    count = len(images)
    places = -(-count // len(changes)) * len(changes)
    dealt = torch.rand(places, device=images.device).argsort()
    hands = images[dealt % count].chunk(len(changes))
    changed = torch.cat([change(hand) for change, hand in zip(changes, hands, strict=True)])
    return changed[dealt.argsort()[:count]].clamp(0, 1)
