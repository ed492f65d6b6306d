"""The tracker's last step: drop weak tracks and outliers; then smooth, and fill short gaps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from posearena.structures import Poses
from posearena.tracking.blocks import Track, blocks
from posearena.tracking.gaps import fillable
from posearena.tracking.reassignment import reassigned
from posearena.tracking.scale import Scale
from posearena.tracking.smoothing import smooth

# A track must add up to this many poses as good as the best or, in a short video, to this share
# of its frames.
LEAST_EVIDENCE, LEAST_SHARE = 4.0, 0.2
LEAST_STRENGTH = 0.35  # Of its average pose. A faint false alarm can last for ever.
# Or this, as a root mean square, for someone mostly hidden: a quarter of the joints, clearly seen.
LEAST_CLARITY = 0.5
_ROUNDS = 3


def postprocessed(stream: Iterable[Poses], smoothed: bool) -> Iterator[Poses]:
    """The same frames, with tracks numbered from 0 in order of appearance."""
    scale, numbers = Scale(), count()
    number_of: dict[int, int] = {}
    for block in blocks(stream):
        for time in block.own:
            scale.update(block.frames[time])
        tracks = [track for track in block.tracks() if _is_convincing(track, scale)]
        tracks.sort(key=lambda track: track.seen[0])
        number_of = {t.id: number_of[t.id] if t.id in number_of else next(numbers) for t in tracks}
        tracks = reassigned(tracks, block.frames) if tracks else []
        yield from block.poses([replace(_cleaned(t, smoothed), id=number_of[t.id]) for t in tracks])


def _is_convincing(track: Track, scale: Scale) -> bool:
    evidence = track.scores.sum() / (scale.score * scale.joints)
    enough = evidence >= min(LEAST_EVIDENCE, LEAST_SHARE * len(track.scores))
    norms = np.linalg.norm(track.scores[track.seen], axis=1)
    is_clear = norms.mean() >= LEAST_CLARITY * scale.score * scale.joints**0.5
    return bool(enough and (evidence >= LEAST_STRENGTH * len(track.seen) or is_clear))


def _cleaned(track: Track, smoothed: bool) -> Track:
    fit = smooth(track, _ROUNDS)
    shown, joints = (fillable(fit.inliers), fit.joints) if smoothed else (fit.inliers, track.joints)
    return Track(track.id, np.where(shown[..., None], joints, np.nan), track.scores * fit.inliers)
