"""What any estimator can be given: the flip test, scales, a detector and a refiner."""

from posearena.inference.wrappers.base import Wrapper
from posearena.inference.wrappers.detected import Detected
from posearena.inference.wrappers.refined import Refined
from posearena.inference.wrappers.views import Mirrored, Scaled, tested

__all__ = ["Detected", "Mirrored", "Refined", "Scaled", "Wrapper", "tested"]
