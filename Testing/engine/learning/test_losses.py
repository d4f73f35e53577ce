import math

import pytest
import torch
from scipy.stats import wasserstein_distance
from skimage.metrics import structural_similarity
from torchmetrics.functional.classification import binary_jaccard_index

from sim2real_endo.learning import losses

ALL = torch.ones(2, 1, 32, 32)


def test_ssim_agrees_with_scikit_image():
    first = torch.rand(2, 1, 40, 33)
    second = (first * 0.7 + 0.3 * torch.rand_like(first)).clamp(0, 1)
    settings = {"data_range": 1, "gaussian_weights": True, "use_sample_covariance": False}
    expected = [
        structural_similarity(a[0].numpy(), b[0].numpy(), **settings) for a, b in zip(first, second, strict=True)
    ]
    assert float(losses.ssim(first, second)) == pytest.approx(sum(expected) / 2, abs=1e-5)


def test_the_papers_depth_loss_on_flat_pictures_has_its_closed_form():
    similarity = (2 * 0.2 * 0.5 + 1e-4) / (0.2**2 + 0.5**2 + 1e-4)
    loss = losses.mse_ssim_loss(0.2 * ALL, 0.5 * ALL, ALL, ssim_weight=0.1)
    assert float(loss) == pytest.approx(0.3**2 + 0.1 * (1 - similarity), abs=1e-4)


def test_a_wrong_scale_costs_little_and_a_wrong_slope_its_closed_form():
    truth = 10 + 50 * torch.rand_like(ALL)
    assert float(losses.log_depth_loss(2 * truth, truth, ALL)) == pytest.approx(0.15 * math.log(2), abs=1e-5)
    tilt = 0.01 * (torch.arange(32) - 15.5)
    expected = 0.01 * 8 + 0.25 * 0.01 * (1 + 2 + 4 + 8)
    assert float(losses.log_depth_loss(truth * tilt.exp(), truth, ALL)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "loss",
    [losses.log_depth_loss, losses.cross_entropy, losses.jaccard_loss, lambda *maps: losses.mse_ssim_loss(*maps, 1)],
)
def test_pixels_that_are_not_valid_do_not_count(loss):
    predicted, truth, valid = torch.rand_like(ALL), torch.rand_like(ALL), (torch.rand_like(ALL) > 0.3).float()
    assert loss(predicted + 5 * (1 - valid), truth * valid, valid) == pytest.approx(loss(predicted, truth, valid))
    assert loss(predicted, truth, 0 * valid) == pytest.approx(0, abs=1e-5)


def test_mask_losses_agree_with_torchmetrics_and_a_closed_form():
    predicted, truth = torch.rand_like(ALL) > 0.5, torch.rand_like(ALL) > 0.7
    jaccard = 1 - losses.jaccard_loss(predicted * 80.0 - 40, truth.float(), ALL)
    assert float(jaccard) == pytest.approx(float(binary_jaccard_index(predicted, truth)), abs=1e-3)
    assert float(losses.cross_entropy(math.log(3) * ALL, ALL, ALL)) == pytest.approx(-math.log(0.75))


def test_sliced_wasserstein_along_the_axes_agrees_with_scipy():
    first, second = torch.rand(200, 2), torch.randn(200, 2)
    expected = sum(wasserstein_distance(first[:, axis], second[:, axis]) for axis in (0, 1)) / 2
    assert float(losses.sliced_wasserstein(first, second, torch.eye(2))) == pytest.approx(expected, rel=1e-5)


def test_the_structure_loss_allows_new_colours_but_not_moved_folds():
    folds = (0.5 + 0.3 * torch.sin(torch.arange(64.0) / 2)).expand(1, 3, 64, 64)
    assert losses.structure_loss(folds, folds * torch.tensor([1, 0.6, 0.4]).view(3, 1, 1) + 0.1) < 0.01
    assert losses.structure_loss(folds, folds.roll(3, dims=3)) > 0.5
