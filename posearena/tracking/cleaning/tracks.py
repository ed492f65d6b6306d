"""The tracker's last step: mend and drop stray joints; then smooth, and fill short gaps."""

from collections.abc import Iterable, Iterator

import numpy as np

from posearena.tracking.cleaning.blocks import Track, blocks
from posearena.tracking.cleaning.gaps import LONGEST_HIDING, bridged, fillable
from posearena.tracking.cleaning.reassignment import reassigned
from posearena.tracking.cleaning.smoothing import smooth, smooth_boxes
from posearena.tracking.clock import Clock
from posearena.tracking.frame import Steadied

_ROUNDS = 3


def cleaned(
    stream: Iterable[Steadied], twins: np.ndarray, clock: Clock, smoothed: bool
) -> Iterator[Steadied]:
    """The same frames, with only the poses that have a track. (K,) `twins` pair left with right."""
    for block in blocks(stream, clock):
        tracks = reassigned(list(block.tracks()), [f.poses for f in block.frames], twins, clock)
        yield from block.holding([_cleaned(track, clock, smoothed) for track in tracks])


def _cleaned(track: Track, clock: Clock, smoothed: bool) -> Track:
    fit = smooth(track, _ROUNDS, clock)
    shown, joints, boxes = fit.inliers, track.joints, track.boxes
    if smoothed:
        shown, joints = fillable(fit.inliers, clock), fit.joints
        if (boxed := np.isfinite(boxes[:, :1])).any():
            boxed = bridged(boxed, LONGEST_HIDING, clock)
            boxes = smooth_boxes(boxes, boxed[:, 0], clock)
    joints = np.where(shown[..., None], joints, np.nan)
    return Track(track.id, joints, track.scores * fit.inliers, boxes)
