"""Protocols that also score tracking."""

import numpy as np

from posearena.formats.clips import have_ids
from posearena.metrics.clear_mot import clear_mot
from posearena.metrics.heads import HeadProtocol
from posearena.metrics.joint_matching import JointMatches
from posearena.metrics.scores import Scores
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
    """Whether both sides have usable identities, and a note if those of the results are flawed."""
    truth, poses, found = matches.truth, matches.poses, matches.found
    if truth.people.track_ids is None or all(each.track_ids is None for each in poses):
        return False, []
    if not have_ids(poses):
        return False, ["Some poses have no track id, so tracking is not scored."]
    order = np.lexsort([found.tracks, found.image])
    repeated = (np.diff(found.image[order]) == 0) & (np.diff(found.tracks[order]) == 0)
    if repeated.any():
        frame = truth.images.files[found.image[order[repeated.argmax()]]]
        return False, [f"Two poses in {frame} share a track id, so tracking is not scored."]
    return True, []
