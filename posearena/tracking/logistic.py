"""Logistic regression with a piecewise-linear curve for each feature."""

import numpy as np
from scipy import linalg, sparse, special

from posearena.tracking.costs import Curve, Features

_QUANTILES = (0.002, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.998)
_STIFFNESS = 3.0  # The penalty on a step between neighbouring knots.
_SHRINKAGE = 0.01  # The penalty on the values, which keeps separable data finite.
_NEWTON_STEPS = 30


def fit_logistic(features: Features, labels: np.ndarray) -> dict[str, Curve]:
    """The curves whose sum best predicts (N,) boolean `labels` from (N,) `features`."""
    knots = {name: np.unique(np.quantile(x, _QUANTILES).round(4)) for name, x in features.items()}
    design = sparse.hstack([_basis(features[name], at) for name, at in knots.items()], "csr")
    steps = linalg.block_diag(*(np.diff(np.eye(len(at)), axis=0) for at in knots.values()))
    penalty = _STIFFNESS * steps.T @ steps + _SHRINKAGE * np.eye(design.shape[1])
    values = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = special.expit(design @ values)
        slope = design.T @ (chances - labels) + penalty @ values
        curvature = design.T @ design.multiply((chances * (1 - chances))[:, None]) + penalty
        step = np.linalg.solve(curvature, slope)
        values -= step / max(1, abs(step).max())  # Far from the optimum, a full step overshoots.
        if abs(step).max() < 1e-3:
            break
    parts = np.split(values.round(3), np.cumsum([len(at) for at in knots.values()])[:-1])
    return {
        name: Curve(at.tolist(), part.tolist())
        for (name, at), part in zip(knots.items(), parts, strict=True)
    }


def _basis(x: np.ndarray, knots: np.ndarray) -> sparse.csr_array:
    """(N, knots) the weights with which `np.interp` mixes a curve's values."""
    return sparse.csr_array(np.column_stack([np.interp(x, knots, y) for y in np.eye(len(knots))]))
