"""Recipes, one training run, and checkpoints."""

from posearena.training.checkpoints import load_estimator
from posearena.training.fitting import fit

__all__ = ["fit", "load_estimator"]
