"""Grouping by part affinity fields (Cao et al. 2017).

A limb's field points along that limb. Its line integral between two candidates scores them as a
link, and the best links are joined into people first.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from posearena.compiling import compiled, small_if
from posearena.decoders.bottom_up import BottomUpDecoder, hops
from posearena.decoders.peaks import Peaks, locate
from posearena.structures import Candidates, Skeleton

# How far along a link its field is read. The first four rule out most pairs.
SAMPLES = np.array([4, 6, 2, 5, 3, 7, 1, 8, 0, 9]) / 9
CROWD = 8  # Candidates of each joint.
SHORT_LIMB = 2.0  # Cells. Below this a direction means little, and nearness is the evidence.


@cache
def field_limbs(skeleton: Skeleton) -> np.ndarray:
    """(L, 2) the joint pairs that get a field: more than the skeleton's own limbs.

    A joint in a chain, such as an elbow, is bypassed too, so that missing it does not cut a person
    in two. Joints that no limbs connect are linked in the order of their declaration.
    """
    distances = hops(skeleton)
    limbs = [(a, b) for a, b in combinations(range(len(skeleton)), 2) if distances[a, b] == 1]
    pieces = np.unique((distances < len(skeleton)).argmax(axis=1)).tolist()
    limbs += [(joint - 1, joint) for joint in pieces[1:]]
    neighbours = [
        sorted(a + b - joint for a, b in limbs if joint in (a, b)) for joint in range(len(skeleton))
    ]
    limbs += [(ends[0], ends[1]) for ends in neighbours if len(ends) == 2]
    # A field points in the order of its ends' names, and so the same way on every skeleton.
    oriented = [sorted(limb, key=skeleton.joints.__getitem__) for limb in sorted(set(limbs))]
    return np.array(oriented or [[0, 0]], np.int64)  # A network cannot have no fields at all.


@dataclass(frozen=True)
class PAFDecoder(BottomUpDecoder):
    """Links are sampled at ten points.

    Args:
        min_projection: A point supports a link if the field's projection on it is above this.
        max_gaps: How many of the ten points may fail to.
    """

    field_kind = "directions"

    min_projection: float = 0.05
    max_gaps: int = 2

    def candidates(
        self, peaks: Peaks, fields: np.ndarray, stride: int, skeleton: Skeleton
    ) -> Candidates:
        """`fields` is (2L, H, W): x and y of each of `field_limbs`."""
        found = locate(peaks, stride)
        cells = (found.points - (stride - 1) / 2) / stride
        starts = found.types.searchsorted(np.arange(len(skeleton) + 1))
        if len(found) > CROWD * len(skeleton):
            # A crowd's pairs read most of the fields, at random. Fetching them into the processor's
            # cache in order, a number from each line, takes far less time than those misses.
            fields.ravel("K")[::16].max()
        limbs = field_limbs(skeleton)
        pairs = (starts[1:] - starts[:-1])[limbs].prod(axis=1).sum()
        links, scores = np.empty((pairs, 2), np.int64), np.empty(pairs)
        limits = self.min_projection, self.max_gaps
        count = _score_links(fields, limbs, cells, starts, *limits, links, scores)
        return replace(found, links=links[:count], link_scores=scores[:count])

    def mirrored_fields(self, skeleton: Skeleton) -> list[tuple[int, int]]:
        limbs = field_limbs(skeleton)
        stored = {(b, a): (n, -1) for n, (a, b) in enumerate(limbs.tolist())}
        stored |= {(a, b): (n, 1) for n, (a, b) in enumerate(limbs.tolist())}
        return [stored.get((a, b), (0, 0)) for a, b in skeleton.mirror[limbs].tolist()]

    def members(self, candidates: Candidates, skeleton: Skeleton) -> np.ndarray:
        assert candidates.links is not None and candidates.link_scores is not None
        strengths = candidates.link_scores * np.sqrt(candidates.scores[candidates.links].prod(1))
        best_first = candidates.links[np.argsort(-strengths, kind="stable")]
        own = np.arange(len(candidates))
        parents, members = own.copy(), np.full((len(own), len(skeleton)), -1)
        members[own, candidates.types] = own
        _assemble(best_first, parents, members)
        return members[parents == own]


@small_if(lambda *arguments: len(arguments[-1]) < 10_000)
@compiled
def _score_links(
    fields: np.ndarray,
    limbs: np.ndarray,
    cells: np.ndarray,
    starts: np.ndarray,
    min_projection: float,
    max_gaps: int,
    links: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Fill in the supported pairs of the candidates at (M, 2) `cells`, and return how many."""
    count = 0
    for limb in range(len(limbs)):
        first, second = limbs[limb, 0], limbs[limb, 1]
        across, down = fields[2 * limb], fields[2 * limb + 1]
        for a in range(starts[first], starts[first + 1]):
            x, y = cells[a, 0], cells[a, 1]
            for b in range(starts[second], starts[second + 1]):
                dx, dy = cells[b, 0] - x, cells[b, 1] - y
                length = np.sqrt(dx * dx + dy * dy) + 1e-9
                total, gaps = 0.0, 0
                for n in range(len(SAMPLES)):
                    cell = (
                        np.uint32(y + dy * SAMPLES[n] + 0.5),
                        np.uint32(x + dx * SAMPLES[n] + 0.5),
                    )
                    along = across[cell] * dx + down[cell] * dy
                    total += along
                    gaps += not along > min_projection * length
                    # One early exit is predicted well. One at every point would cost more.
                    if n == 3 and gaps > max_gaps:
                        break
                if gaps > max_gaps and length >= SHORT_LIMB:
                    continue
                mean = total / (length * len(SAMPLES)) if gaps <= max_gaps else 0.0
                score = max(mean, 1 - length / SHORT_LIMB)
                if score > 0:
                    links[count, 0], links[count, 1], scores[count] = a, b, score
                    count += 1
    return count


@small_if(lambda links, _, members: len(links) * members.shape[1] < 2**17)
@compiled
def _assemble(links: np.ndarray, parents: np.ndarray, members: np.ndarray) -> None:
    """Follow `links` in order, joining two people unless both have a joint of the same type.

    Each candidate begins as a person. `parents` lead to its person's row of `members`.
    """
    num_joints = members.shape[1]
    for link in range(len(links)):
        kept, joined = links[link, 0], links[link, 1]
        while parents[kept] != kept or parents[joined] != joined:
            kept, joined = parents[kept], parents[joined]
        clash = False
        for joint in range(num_joints):
            clash |= min(members[kept, joint], members[joined, joint]) >= 0
        if not clash:
            parents[joined] = kept
            for joint in range(num_joints):
                members[kept, joint] = max(members[kept, joint], members[joined, joint])
