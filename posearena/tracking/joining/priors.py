"""What joining assumes before it looks at motion and colours. All odds are logarithms."""

import numpy as np

from posearena.tracking.sightings import Sighting

LEAST_SECONDS = 0.2  # A track that is seen for less, by its sightings' weights, is a false alarm.
CLUTTER_ODDS = 5.0  # Against a link to a single glimpse.
LOYALTY = 8.0
MOST_WAITING = 48  # Tracks that have ended and may yet go on. It keeps the time linear.
PATIENCE = 1.0  # Seconds for which every head waits, even one too short to be a track.
FORCE = 1e4  # Odds that outweigh any evidence.


def loyalty(sighting: Sighting) -> float:
    """The odds for a link that the matcher made, in the video that this is of.

    It has weighed each joint, where joining sees only their mean. Of boxes it has seen no more.
    """
    return LOYALTY * (sighting.poses.boxes is None)


def clutter(seconds: np.ndarray) -> np.ndarray:
    """The odds against linking parts of tracks that were seen for so long."""
    return CLUTTER_ODDS * np.exp(-seconds / LEAST_SECONDS)


def waiting(ages: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(N,) which heads are still candidates, given the seconds since each ended and in each."""
    kept = ages <= PATIENCE
    old = np.flatnonzero(~kept & (seconds >= LEAST_SECONDS))
    kept[old[ages[old].argsort()[:MOST_WAITING]]] = True
    return kept
