"""Person detectors behind one interface. `posearena.load_detector` opens any of them."""

from posearena.inference.detectors.base import Detector, DetectorSettings

__all__ = ["Detector", "DetectorSettings"]
