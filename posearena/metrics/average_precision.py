"""Average precision (AP), of many curves at once: of thresholds, joints or resamples."""

import numpy as np

_CELLS_PER_STEP = 2**15  # Few enough that the intermediate arrays stay in the cache.


def run_bounds(hit: np.ndarray) -> np.ndarray:
    """(2M + 1,) where runs of false and of correct predictions end in turn, after a leading 0.

    Precision rises all through a run of hits, so only the ends of runs shape the curve.
    """
    padded = np.concatenate([[False], hit, [False]])
    return np.concatenate([[0], (padded[1:] != padded[:-1]).nonzero()[0]])


def weigh(images: np.ndarray, weights: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """(B, M) the sum of (B, I) `weights` over each stretch of `images` between (M + 1,) bounds."""
    from scipy.sparse import csr_array  # Slow to import, and only intervals need it.

    shape = len(bounds) - 1, weights.shape[1]
    ones = np.ones(len(images), weights.dtype)
    return (csr_array((ones, images, bounds), shape) @ weights.T).T


def average_precision(
    runs: np.ndarray, sought: np.ndarray, levels: np.ndarray | None
) -> np.ndarray:
    """(C,) the area under each interpolated precision-recall curve, in percent.

    Args:
        runs: (C, 2M) how many predictions are false, then correct, then false, by falling score.
        sought: (C,) how many should be found. Where none should, AP is NaN.
        levels: Take the curve's mean height at these recalls, evenly spaced from 0 to 1.
    """
    areas, step = np.zeros(len(runs)), 1 + _CELLS_PER_STEP // (1 + runs.shape[1])
    for start in range(0, len(runs), step):
        rows = slice(start, start + step)
        false, correct = (runs[rows, first::2].cumsum(axis=1, dtype=float) for first in (0, 1))
        precision = correct / np.maximum(correct + false, 1)
        best_from_here = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = correct
        if levels is not None:
            recall = correct / np.maximum(sought[rows, None], 1)
            nearest = (recall * (len(levels) - 1) + 0.5).astype(np.intp)
            reached = nearest + (levels.take(nearest) <= recall)
        areas[rows] = np.vecdot(best_from_here, np.diff(reached, prepend=0))
    return 100 * areas / np.where(sought > 0, sought if levels is None else len(levels), np.nan)
