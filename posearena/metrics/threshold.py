"""A model's operating threshold: the score that best parts its real poses from its false ones."""

from collections.abc import Sequence

import numpy as np

from posearena.metrics.boxes import judge_boxes
from posearena.metrics.error_kinds import attempts, counted_poses
from posearena.metrics.verdicts import judge
from posearena.structures import Annotations, Poses

LEEWAY = 0.02  # Of the best F1. Thresholds within it are as good, as far as a sample can tell.
_GRID = np.linspace(0, 1, 1001)


def pose_threshold(truth: Annotations, poses: Sequence[Poses]) -> float | None:
    """From each image's poses. One is real if it is the best attempt at a labelled person."""
    verdicts = judge(truth, poses)
    real = attempts(verdicts)[0]
    false, scores = np.setdiff1d(counted_poses(verdicts), real), verdicts.found.pose_scores
    assert scores is not None
    return best_threshold(scores[real], scores[false], int(verdicts.true.present.any(axis=1).sum()))


def box_threshold(truth: Annotations, poses: Sequence[Poses]) -> float | None:
    """From each image's boxes. One is real if it matches a person's at an IoU of 0.5."""
    scores, outcomes = judge_boxes(truth, poses, None)
    hit, excused = outcomes["all"].hit[0], outcomes["all"].excused[0]
    return best_threshold(scores[hit], scores[~hit & ~excused], len(outcomes["all"].sought))


def best_threshold(real: np.ndarray, false: np.ndarray, sought: int) -> float | None:
    """The middle of the thresholds that have about the best F1, or None if nothing real was found.

    The very best lies just under the weakest real pose of the sample, and would lose the many that
    score a little less in other pictures.
    """
    hits, others = (len(scores) - np.sort(scores).searchsorted(_GRID) for scores in (real, false))
    if not hits.any():
        return None
    f1 = 2 * hits / (hits + others + sought)
    good = _GRID[f1 >= (1 - LEEWAY) * f1.max()]
    return round(float(good[len(good) // 2]), 3)
