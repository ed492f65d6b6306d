"""Logistic regression with a piecewise-linear curve for each feature."""

import numpy as np
from scipy import linalg, sparse

from posearena.tracking.costs import Curve, Features

_QUANTILES = (0.002, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.998)
_STIFFNESS = 3.0  # The penalty on a step between neighbouring knots.
_SHRINKAGE = 0.01  # The penalty on the values, which keeps separable data finite.
_NEWTON_STEPS = 30
_ROWS_PER_STEP = 8192


def fit_logistic(features: Features, labels: np.ndarray) -> dict[str, Curve]:
    """The curves whose sum best predicts (N,) boolean `labels` from (N,) `features`."""
    knots = {name: np.unique(np.quantile(x, _QUANTILES).round(4)) for name, x in features.items()}
    design = sparse.hstack([_basis(features[name], at) for name, at in knots.items()], "csr")
    steps = linalg.block_diag(*(np.diff(np.eye(len(at)), axis=0) for at in knots.values()))
    penalty = _STIFFNESS * steps.T @ steps + _SHRINKAGE * np.eye(design.shape[1])
    values = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = (1 + np.tanh(design @ values / 2)) / 2
        slope = design.T @ (chances - labels) + penalty @ values
        curvature = _gram(design, chances * (1 - chances)) + penalty
        step = np.linalg.solve(curvature, slope)
        values -= step / max(1, abs(step).max())  # Far from the optimum, a full step overshoots.
        if abs(step).max() < 1e-3:
            break
    parts = np.split(values.round(3), np.cumsum([len(at) for at in knots.values()])[:-1])
    return {
        name: Curve(at.tolist(), part.tolist())
        for (name, at), part in zip(knots.items(), parts, strict=True)
    }


def _gram(design: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """`design.T @ diag(weights) @ design`, by dense slices: a sparse product is far slower."""
    total = np.zeros((design.shape[1],) * 2)
    for start in range(0, len(weights), _ROWS_PER_STEP):
        rows = slice(start, start + _ROWS_PER_STEP)
        scaled = design[rows].toarray() * np.sqrt(weights[rows, None])
        total += scaled.T @ scaled
    return total


def _basis(x: np.ndarray, knots: np.ndarray) -> sparse.csr_array:
    """(N, knots) the weights with which `np.interp` mixes a curve's values."""
    place = np.interp(x, knots, np.arange(len(knots)))
    below = place.astype(np.int32)
    columns = np.column_stack([below, np.minimum(below + 1, len(knots) - 1)])
    shares = np.column_stack([below + 1 - place, place - below])
    starts = np.arange(0, shares.size + 1, 2, dtype=np.int32)
    return sparse.csr_array((shares.ravel(), columns.ravel(), starts), (len(x), len(knots)))
