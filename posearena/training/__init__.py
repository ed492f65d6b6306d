"""Recipes, one training run, and checkpoints."""

from posearena.training.fitting import fit
from posearena.training.loading import load_estimator

__all__ = ["fit", "load_estimator"]
