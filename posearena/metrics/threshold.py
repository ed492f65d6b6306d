"""A model's operating threshold: the score that best parts its real poses from its false ones."""

from collections.abc import Sequence

import numpy as np

from posearena.metrics.error_kinds import attempts
from posearena.metrics.protocols import protocol_named
from posearena.structures import Annotations, Poses

LEEWAY = 0.02  # Of the best F1. Thresholds within it are as good, as far as a sample can tell.
_GRID = np.linspace(0, 1, 1001)


def operating_threshold(
    truth: Annotations, poses: Sequence[Poses], protocol: str | None = None
) -> float | None:
    """From each image's poses, under this protocol or the truth's own.

    A pose is real if it is the best attempt at a labelled person, and a box if it matches one.
    """
    rules = protocol_named(protocol or truth.protocol)
    matches = rules.match(truth, poses)
    real = attempts(matches)[0] if rules.uses_joints else np.flatnonzero(matches.partner >= 0)
    false, scores = np.setdiff1d(matches.counted, real), matches.found.pose_scores
    assert scores is not None
    return best_threshold(scores[real], scores[false], matches.num_sought)


def best_threshold(real: np.ndarray, false: np.ndarray, sought: int) -> float | None:
    """The middle of the thresholds that have about the best F1, or None if nothing real was found.

    The very best lies just under the lowest-scoring real pose of the sample, and would lose the
    many that score a little less in other pictures.
    """
    hits, others = (len(scores) - np.sort(scores).searchsorted(_GRID) for scores in (real, false))
    if not hits.any():
        return None
    f1 = 2 * hits / (hits + others + sought)
    good = _GRID[f1 >= (1 - LEEWAY) * f1.max()]
    return round(float(good[len(good) // 2]), 3)
