"""Identities through time: a multicut (Jin et al. 2017), and joining over the whole video.

Frames become `sightings`, and stream through `matching`, `joining` and `cleaning`. The first two
weigh the same `evidence`. `Tracker` puts them together.
"""

from posearena.tracking.costs import Costs, load_costs
from posearena.tracking.doubts import Doubt
from posearena.tracking.fitting import fit_costs
from posearena.tracking.frame import Frame
from posearena.tracking.sequences import fit_tracker, track_poses
from posearena.tracking.tracker import METHODS, SOLVERS, Tracker, Tracks

__all__ = [
    "METHODS",
    "SOLVERS",
    "Costs",
    "Doubt",
    "Frame",
    "Tracker",
    "Tracks",
    "fit_costs",
    "fit_tracker",
    "load_costs",
    "track_poses",
]
