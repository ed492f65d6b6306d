"""How close two joints are for a person's size: the terms of object keypoint similarity (OKS)."""

import numpy as np
from numpy.typing import ArrayLike


def oks_spreads(areas: ArrayLike, sigmas: ArrayLike) -> np.ndarray:
    """(..., K) the squared distance, in pixels, at which a joint's similarity falls to 1/e.

    Args:
        areas: (...) square pixels, above 0.
        sigmas: (K,) fractions of a person's size.
    """
    return np.multiply.outer(areas, 8 * np.square(sigmas))


def joint_similarity(one: np.ndarray, other: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """(..., K) from 0 to 1, of (..., K, 2) pixels; NaN where either is absent. OKS is their mean.

    Leading axes broadcast, also with the (..., K) `oks_spreads`.
    """
    errors = np.square(one - other)
    return np.exp(-(errors[..., 0] + errors[..., 1]) / spreads)
