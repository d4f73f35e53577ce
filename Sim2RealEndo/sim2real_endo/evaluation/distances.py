"""How far apart two sets of image features lie."""

import numpy as np


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """FID (Heusel et al. 2017) between (count, dimension) arrays. It falls as counts rise, so compare equal counts."""
    a, b = (_covariance_factor(features.astype(np.float64)) for features in (first, second))
    offset = first.mean(axis=0, dtype=np.float64) - second.mean(axis=0, dtype=np.float64)
    # The trace of the root of the covariances' product, in a form that holds when they are singular.
    overlap = np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return max(0.0, float(offset @ offset + (a**2).sum() + (b**2).sum() - 2 * overlap))


def kernel_distance(first: np.ndarray, second: np.ndarray) -> float:
    """KID (Binkowski et al. 2018): unbiased, so it holds on small sets and may be slightly negative."""
    a, b = first.astype(np.float64), second.astype(np.float64)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x @ y.T / x.shape[1] + 1) ** 3

    def within(x: np.ndarray) -> float:
        pairs = kernel(x, x)
        return (pairs.sum() - pairs.trace()) / (len(x) * (len(x) - 1))

    return float(within(a) + within(b) - 2 * kernel(a, b).mean())


def share_of_gap_closed(distance: float, plain: float, floor: float) -> float:
    """0 at the plain look's distance from real frames, 1 at the distance between two sets of real frames."""
    return (plain - distance) / (plain - floor)


def _covariance_factor(features: np.ndarray) -> np.ndarray:
    """R such that R.T @ R is the sample covariance, with no more rows than samples or dimensions."""
    centred = (features - features.mean(axis=0)) / np.sqrt(len(features) - 1)
    return np.asarray(np.linalg.qr(centred, mode="r"))
