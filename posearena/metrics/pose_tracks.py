"""Tracking scores of whole poses: CLEAR-MOT, IDF1 and HOTA, with OKS where boxes have IoU."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posearena.metrics.clear_mot import Events, clear_mot
from posearena.metrics.greedy import Pairs
from posearena.metrics.hota import aligned_hota
from posearena.metrics.sides import Hits, Side, Sides, percent, track_numbers
from posearena.metrics.summary import totals
from posearena.structures import Annotations, Poses
from posearena.structures.rows import Split

LEAST_SIMILARITY = 0.05  # HOTA's lowest threshold. Anything less counts as none.
_MATCH = 0.5

Bodies = tuple[np.ndarray, np.ndarray]  # (N,) frames, ascending, and (N,) tracks. Both are from 0.


@dataclass(frozen=True, eq=False)
class PoseSides(Sides):
    """Each body is one joint, whose distance from a pose is 1 less their similarity."""

    near: Hits

    @cached_property
    def hits(self) -> Hits:
        return self.near[self.near.distance <= self.reach]


def pose_sides(
    truth: Annotations, poses: Split[Poses], pairs: Pairs, ignored: np.ndarray
) -> PoseSides:
    """The bodies that count, and the poses on labelled frames, less those on an `ignored` one.

    Args:
        pairs: Rows of `poses.rows` and of `truth.people`, down to `LEAST_SIMILARITY`.
        ignored: An (N,) mask of `truth.people`, such as crowds.
    """
    counted, matched = np.isin(poses.owners, truth.labelled_images), pairs.similarity >= _MATCH
    real, excused = (pairs.pose[matched & mask[pairs.person]] for mask in (~ignored, ignored))
    counted[np.setdiff1d(excused, real)] = False
    pairs = pairs[counted[pairs.pose] & ~ignored[pairs.person]]

    def bodies(image: np.ndarray, ids: np.ndarray | None, kept: np.ndarray) -> Bodies:
        return image[kept], track_numbers(truth, image, ids)[kept]

    true, found = (np.cumsum(kept) - 1 for kept in (~ignored, counted))
    return paired_sides(
        bodies(truth.people.image, truth.people.track_ids, ~ignored),
        bodies(poses.owners, poses.rows.track_ids, counted),
        Pairs(found[pairs.pose], true[pairs.person], pairs.similarity),
    )


def paired_sides(true: Bodies, found: Bodies, pairs: Pairs) -> PoseSides:
    """`pairs` has rows of `found` and of `true`, and any measure of their similarity."""

    def side(image: np.ndarray, tracks: np.ndarray) -> Side:
        return Side(image, np.zeros((len(image), 1, 2)), np.ones((len(image), 1)), tracks)

    pairs = pairs[np.lexsort([pairs.pose, pairs.person])]
    near = Hits(pairs.person, pairs.pose, np.zeros(len(pairs), np.int64), 1 - pairs.similarity)
    return PoseSides(side(*true), side(*found), 1 - _MATCH, near)


def tracking_figures(sides: PoseSides, events: Events | None = None) -> dict[str, float]:
    """Rates in percent, and counts of whole poses. `events` replace those of plain CLEAR-MOT."""
    clear = (events or clear_mot(sides)).figures()
    return totals(clear | {"idf1": _idf1(sides)} | aligned_hota(sides))


def _idf1(sides: Sides) -> np.ndarray:
    """(1,) the share of all poses that are right, if each true track has one predicted one."""
    from scipy import sparse  # Slow to import, and AP needs none.

    true, found = sides.true.tracks[sides.hits.true], sides.found.tracks[sides.hits.found]
    shape = true.max(initial=0) + 1, found.max(initial=0) + 1
    shared = sparse.csr_array((np.ones(len(true)), (true, found)), shape)
    shared.data += 1
    # The solver pairs every true track, so each gets a stand-in with which it shares no frame.
    gains = sparse.hstack([shared, sparse.eye_array(shape[0])], format="csr")
    pairing = sparse.csgraph.min_weight_full_bipartite_matching(gains, maximize=True)
    right = gains[pairing].sum() - shape[0]
    return percent(np.array([2 * right]), np.array([len(sides.true) + len(sides.found)]))
