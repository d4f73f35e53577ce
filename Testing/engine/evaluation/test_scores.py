import numpy as np
import pytest
import torch
from scipy import linalg, stats
from torchmetrics.functional.classification import binary_f1_score, binary_jaccard_index
from torchmetrics.image.kid import poly_mmd

from sim2real_endo.evaluation.depth_scores import ALIGNMENTS, score_depth
from sim2real_endo.evaluation.distances import frechet_distance, kernel_distance
from sim2real_endo.evaluation.mask_scores import count_instruments, score_mask
from sim2real_endo.evaluation.statistics import compare, estimate


@pytest.fixture
def random():
    return np.random.default_rng(4)


def test_fid_matches_the_matrix_square_root_form(random):
    a, b = random.normal(size=(200, 12)), random.normal(size=(150, 12)) @ random.normal(size=(12, 12)) + 1
    first, second = np.cov(a.T), np.cov(b.T)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    assert frechet_distance(a, b) == pytest.approx(expected)


def test_fid_of_a_shifted_copy_is_the_squared_shift_even_with_fewer_samples_than_dimensions(random):
    a = random.normal(size=(10, 64))
    assert frechet_distance(a, a + 0.5) == pytest.approx(64 * 0.25)


def test_kid_matches_torchmetrics(random):
    a, b = random.normal(size=(40, 16)), random.normal(0.3, size=(40, 16))
    assert kernel_distance(a, b) == pytest.approx(poly_mmd(torch.tensor(a), torch.tensor(b)).item())


def test_depth_that_is_half_too_far_has_closed_form_errors(random):
    true = random.uniform(5, 100, (20, 20))
    scores = score_depth(1.5 * true, true, ALIGNMENTS)
    expected = {
        "abs_rel": 0.5,
        "sq_rel": 0.25 * true.mean(),
        "rmse": 0.5 * np.sqrt((true**2).mean()),
        "rmse_log": np.log(1.5),
        "a1": 0,
        "a2": 1,
        "a3": 1,
    }
    assert {name: scores[f"{name} unscaled"] for name in expected} == pytest.approx(expected)
    assert scores["abs_rel median-scaled"] == pytest.approx(0, abs=1e-9)


def test_only_scale_and_shift_removes_an_offset(random):
    true = random.uniform(5, 100, (20, 20))
    scores = score_depth(0.1 * true + 7, true, ALIGNMENTS)
    assert scores["rmse scale-and-shift"] == pytest.approx(0, abs=1e-9)
    assert scores["abs_rel median-scaled"] > 0.2
    assert scores["correlation"] == pytest.approx(1)


def test_unknown_and_distant_truth_is_ignored_but_a_missing_prediction_is_not():
    true = np.full((10, 10), 50.0)
    true[0], true[1] = 0, 300
    predicted = np.full((10, 10), 50.0)
    predicted[2] = 0
    assert score_depth(predicted, true, ["unscaled"], farthest=200)["a1 unscaled"] == pytest.approx(7 / 8)
    assert score_depth(predicted, np.zeros((10, 10)), ALIGNMENTS) == {}


def test_overlap_matches_torchmetrics(random):
    a, b = random.random((2, 30, 30)) > 0.6
    pair = torch.tensor(a), torch.tensor(b)
    assert score_mask(a, b) == pytest.approx(
        {"dice": binary_f1_score(*pair).item(), "iou": binary_jaccard_index(*pair).item()}
    )


def test_an_empty_frame_is_left_out_unless_one_pixel_is_false():
    empty, speck = np.zeros((2, 9, 9), bool)
    speck[4, 4] = True
    assert score_mask(empty, empty) == {"false alarm": 0}
    assert score_mask(speck, empty) == {"dice": 0, "iou": 0, "false alarm": 1}


def test_specks_are_not_counted_as_instruments():
    mask = np.zeros((100, 100), bool)
    assert count_instruments(mask) == 0
    mask[:10], mask[40:50], mask[90, 90] = True, True, True
    assert count_instruments(mask) == 2


def test_repeating_frames_does_not_narrow_the_interval(random):
    scores, groups = random.normal(size=(1, 30)), [f"video{index}" for index in range(30)]
    once = estimate(scores, groups)
    assert estimate(scores.repeat(50, axis=1), np.repeat(groups, 50)).interval == pytest.approx(once.interval)
    assert np.ptp(once.interval) == pytest.approx(2 * 1.96 * stats.sem(scores[0]), rel=0.1)


def test_one_video_gives_no_interval_and_runs_are_averaged_after_frames():
    result = estimate(np.array([[1.0, np.nan, np.nan], [0.0, 0.0, 0.6]]), ["a"] * 3)
    assert (result.mean, result.interval) == (pytest.approx(0.6), None)


def test_paired_tests_match_scipy(random):
    a, b = random.normal(size=(2, 1, 24))
    result = compare(a, b, np.repeat(list("uvwxyz"), 4))
    assert result.p_by_frame == pytest.approx(stats.ttest_rel(a[0], b[0]).pvalue)
    assert result.p_by_group == pytest.approx(stats.ttest_rel(a.reshape(6, 4).mean(1), b.reshape(6, 4).mean(1)).pvalue)
