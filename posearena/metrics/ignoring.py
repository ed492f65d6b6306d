"""PoseTrack's ignore regions: joints inside them count on neither side."""

import numpy as np

from posearena.metrics.sides import Side, same_owner
from posearena.structures import Polygons


def outside(side: Side, regions: Polygons) -> Side:
    """Remove joints strictly inside a region, and people of such frames who then have none."""
    if not len(regions.image):
        return side
    low = np.minimum.reduceat(regions.vertices, regions.starts[:-1])
    high = np.maximum.reduceat(regions.vertices, regions.starts[:-1])
    person, region = same_owner(side.image, regions.image)
    points = side.joints[person]
    in_box = (points > low[region, None]) & (points < high[region, None])
    pair, joint = np.nonzero(in_box[..., 0] & in_box[..., 1])
    inside = _strictly_inside(points[pair, joint], region[pair], regions)
    ignored = np.zeros_like(side.present)
    ignored[person[pair[inside]], joint[inside]] = True
    side = side.without(ignored)
    return side[side.present.any(axis=1) | ~np.isin(side.image, regions.image)]


def _strictly_inside(points: np.ndarray, region: np.ndarray, regions: Polygons) -> np.ndarray:
    """(P,) whether each point is inside its own region, by the even-odd rule, and off its edges."""
    starts, lengths = regions.starts[region], np.diff(regions.starts)[region]
    odd, on_edge = np.zeros((2, len(points)), bool)
    active = np.arange(len(points))
    for edge in range(lengths.max(initial=0)):
        active = active[lengths[active] > edge]
        (ax, ay), (bx, by) = (
            (regions.vertices[starts[active] + end % lengths[active]] - points[active]).T
            for end in (edge, edge + 1)
        )
        turn = ax * by - ay * bx
        on_edge[active] |= (turn == 0) & (ax * bx + ay * by <= 0)
        odd[active] ^= ((ay > 0) != (by > 0)) & ((turn > 0) == (by > ay))
    return odd & ~on_edge
