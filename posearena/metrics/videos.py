"""Protocols that also score tracking."""

import numpy as np

from posearena.metrics.clear_mot import clear_mot
from posearena.metrics.heads import HeadProtocol
from posearena.metrics.joint_matching import JointMatches
from posearena.metrics.scores import Scores
from posearena.metrics.sides import have_identities
from posearena.metrics.summary import Figures, totals
from posearena.structures.means import known_mean


class VideoProtocol(HeadProtocol):
    """Per-joint AP, and CLEAR-MOT if the poses have identities."""

    tracks = True
    skips_unlabelled = True

    def tracking(self, matches: JointMatches, weights: np.ndarray | None = None) -> Figures:
        """Each CLEAR-MOT figure: (K,), or (B, K) under (B, I) `weights` of the frames."""
        return clear_mot(matches.sides, weights=weights).figures()

    def mota(self, matches: JointMatches, weights: np.ndarray) -> np.ndarray:
        return known_mean(self.tracking(matches, weights)["mota"])

    def scores(self, matches: JointMatches) -> Scores:
        tracked, notes = is_tracked(matches)
        per_joint = matches.joint_ap() | (self.tracking(matches) if tracked else {})
        metrics = totals(per_joint, matches.labelled)
        return self.summary(matches, metrics, dict(metrics), per_joint, {}, notes)


def is_tracked(matches: JointMatches) -> tuple[bool, list[str]]:
    return have_identities(matches.truth, matches.poses, matches.found)
