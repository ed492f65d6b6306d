"""Recipes, one training run, and checkpoints."""

from typing import Any

from posearena.training.loading import load_estimator

__all__ = ["fit", "load_estimator"]


def __getattr__(name: str) -> Any:
    if name != "fit":
        raise AttributeError(f"module 'posearena.training' has no attribute {name!r}")
    from posearena.training.fitting import fit  # Predicting need not wait for what it imports.

    return fit
