"""On a video dataset, a result file's poses go through each tracker, as a model's do."""

from dataclasses import dataclass

import numpy as np

from posearena.formats.clips import have_ids, sequence_rows
from posearena.metrics import protocol_named
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.tracking import METHODS, Frame, Tracker

OWN_IDS = "own ids"


@dataclass(frozen=True)
class Steps:
    """Those of a `Tracker` that an ablation may leave out."""

    box_filter: bool = True
    refine: bool = True
    smooth: bool = True


def trackers_for(truth: Annotations, steps: Steps = Steps()) -> dict[str, Tracker]:
    """Every method with its default settings, or none if the truth has no identities."""
    identified = truth.people.track_ids is not None and truth.images.sequences is not None
    if not (identified and protocol_named(truth.protocol).tracks):
        return {}
    if truth.images.frames is not None and np.mean(np.diff(truth.images.frames) > 1) > 0.5:
        return {}  # Labelled frames that lie far apart are no video to track.
    return {method: Tracker(method, **vars(steps)) for method in METHODS}


def tracked_from_poses(truth: Annotations, poses: list[Poses]) -> dict[str, list[Poses]]:
    """By tracker. Poses that come with identities are also entered as they are."""
    tracked = {}
    for method, tracker in trackers_for(truth).items():
        spans = sequence_rows(truth).values()
        tracked[method] = [
            found[found.present.any(axis=1)]  # A hidden body may have just a box.
            for rows in with_progress(spans, f"Tracking with {method}", len(spans))
            for found in tracker((Frame(poses[row]) for row in rows), truth.skeleton)
        ]
    return tracked | ({OWN_IDS: poses} if tracked and have_ids(poses) else {})
