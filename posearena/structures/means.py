"""Means where NaN marks what is absent or unknown."""

import numpy as np


def known_mean(values: np.ndarray, axis: int = -1, default: float = np.nan) -> np.ndarray:
    """The mean of what is not NaN, or `default` where all is."""
    known = values == values
    counts = known.sum(axis)
    return np.where(counts > 0, np.where(known, values, 0).sum(axis) / counts.clip(1), default)
