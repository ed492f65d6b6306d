"""Estimators: a network and its decoder, from images to poses."""

from posearena.inference.bottom_up import BottomUpEstimator
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.testing import Testing

__all__ = ["BottomUpEstimator", "Detection", "Estimator", "Testing"]
