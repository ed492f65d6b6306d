"""The Generative Partition Network's decoder (Nie et al. 2017).

Each candidate votes for its person's centroid. Clustering the votes partitions the candidates, and
local greedy inference then makes people of each part.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from posearena.compiling import compiled, inner, small_if
from posearena.decoders.ablations import one_at_a_time, strongest
from posearena.decoders.bottom_up import BottomUpDecoder, hops
from posearena.decoders.energy import Energy, energy
from posearena.decoders.peaks import Peaks, locate
from posearena.errors import require_positive
from posearena.structures import Candidates, Skeleton

COINCIDENT = 0.1  # Cuts. Votes as near as this would be the first to merge in any case.


@dataclass(frozen=True)
class PartitionDecoder(BottomUpDecoder):
    """Votes agree within `cut_pixels + cut * radius`, so that the cut follows a person's size.

    Args:
        cut: In radii, a radius being the root-mean-square distance from joints to their votes.
        cut_pixels: In input pixels, at the largest scale.
        partition: Cluster the votes. Without that, inference runs on the whole image.
        inference: A part's people choose their joints `together`, as in the authors' code, or
            `one-at-a-time`, as in the paper's Algorithm 1. With `none`, a part is one person.
    """

    field_kind = "offsets"

    cut: float = 1.0
    cut_pixels: float = 6.0
    partition: bool = True
    inference: Literal["together", "one-at-a-time", "none"] = "together"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(cut=self.cut, cut_pixels=self.cut_pixels)

    def candidates(
        self, peaks: Peaks, fields: np.ndarray, stride: int, skeleton: Skeleton
    ) -> Candidates:
        """`fields` is (2K, H, W): for each joint, x and y pixels from a cell to the centroid."""
        joint, row, column = peaks.cells.T
        return voting(
            peaks, fields.reshape(-1, 2, *fields.shape[1:])[joint, :, row, column], stride
        )

    def mirrored_fields(self, skeleton: Skeleton) -> list[tuple[int, int]]:
        return [(joint, 1) for joint in skeleton.mirror.tolist()]

    def parts(self, candidates: Candidates) -> np.ndarray:
        """(M,) the part that each candidate is in, named by its first member."""
        return self._parts(_votes(candidates))

    def _parts(self, votes: np.ndarray) -> np.ndarray:
        if not self.partition:
            return np.zeros(len(votes), np.int64)
        return cluster_votes(votes, self.cut, self.cut_pixels)

    def members(self, candidates: Candidates, skeleton: Skeleton) -> np.ndarray:
        votes, types, count = _votes(candidates), candidates.types, len(skeleton)
        parts = self._parts(votes)
        order = (parts * count + _visiting_ranks(skeleton)[types]).argsort(kind="stable")
        if self.inference == "none":
            return strongest(parts, types, order, count)
        if self.inference == "one-at-a-time":
            return one_at_a_time(votes, parts, types, order, count)
        members, centroids = np.full((len(votes), count), -1), np.concatenate([votes, votes])
        placed, sizes = np.zeros(len(votes), bool), np.ones(len(votes))
        cut = self.cut, self.cut_pixels
        return members[: _infer(parts, types, order, *cut, centroids, placed, sizes, members)]

    def energy(self, candidates: Candidates, skeleton: Skeleton, bandwidth: float = 8) -> Energy:
        """That of this decoder's grouping. `bandwidth` is in the candidates' pixels."""
        members = self.members(candidates, skeleton)
        return energy(candidates, self.parts(candidates), members, bandwidth)


def voting(peaks: Peaks, offsets: np.ndarray, stride: int) -> Candidates:
    """The peaks as candidates, given the (M, 2) pixels from each one's cell to its centroid."""
    votes = stride * peaks.cells[:, :0:-1] + (stride - 1) / 2 + offsets
    return replace(locate(peaks, stride), votes=votes)


def _votes(candidates: Candidates) -> np.ndarray:
    """(M, 4) x, y, squared radius and weight."""
    assert candidates.votes is not None
    spreads = ((candidates.votes - candidates.points) ** 2).sum(axis=1)
    return np.column_stack([candidates.votes, spreads, candidates.scores])


@cache
def _visiting_ranks(skeleton: Skeleton) -> np.ndarray:
    """(K,) when each joint is visited: the torso first, then outwards."""
    return hops(skeleton).sum(axis=1).argsort(kind="stable").argsort()


# A vote, or a cluster of them, is a row of four numbers.
X, Y, SQUARED_RADIUS, WEIGHT = range(4)


@inner
def _gap(rows: np.ndarray, a: int, b: int, cut: float, cut_pixels: float) -> float:
    """The squared distance between two votes or clusters, in cuts."""
    reach = cut_pixels + cut * math.sqrt(max(rows[a, SQUARED_RADIUS], rows[b, SQUARED_RADIUS]))
    return ((rows[a, X] - rows[b, X]) ** 2 + (rows[a, Y] - rows[b, Y]) ** 2) / reach**2


@inner
def _absorb(rows: np.ndarray, into: int, other: int) -> None:
    rows[into, WEIGHT] += rows[other, WEIGHT]
    for column in range(WEIGHT):
        share = rows[other, WEIGHT] / rows[into, WEIGHT]
        rows[into, column] += share * (rows[other, column] - rows[into, column])


def cluster_votes(votes: np.ndarray, cut: float, cut_pixels: float) -> np.ndarray:
    """(M,) each vote's cluster, named by its first member, under weighted centroid linkage."""
    labels, (leaders, nearest) = np.arange(len(votes)), np.full((2, len(votes)), -1)
    _cluster(votes.copy(), cut, cut_pixels, labels, leaders, nearest, np.ones(len(votes)))
    return labels


@small_if(lambda clusters, *_: len(clusters) < 400)
@compiled
def _cluster(
    clusters: np.ndarray,
    cut: float,
    cut_pixels: float,
    labels: np.ndarray,
    leaders: np.ndarray,
    nearest: np.ndarray,
    gaps: np.ndarray,
) -> None:
    # Merging the obvious in one sweep leaves the search below a few clusters for each person.
    count, led = len(clusters), 0
    for vote in range(count):
        for n in range(led):
            if _gap(clusters, leaders[n], vote, cut, cut_pixels) < COINCIDENT**2:
                labels[vote] = leaders[n]
                _absorb(clusters, leaders[n], vote)
                break
        else:
            leaders[led], led = vote, led + 1
    # For each cluster, its nearest among the later ones. -1 means that it must be found again.
    while True:
        first, least = -1, 1.0
        for a in range(count):
            if labels[a] != a:
                continue
            if nearest[a] < 0:
                nearest[a], gaps[a] = a, 1.0
                for b in range(a + 1, count):
                    if labels[b] == b:
                        gap = _gap(clusters, a, b, cut, cut_pixels)
                        if gap < gaps[a]:
                            nearest[a], gaps[a] = b, gap
            if gaps[a] < least:
                first, least = a, gaps[a]
        if first < 0:
            return
        second = nearest[first]
        _absorb(clusters, first, second)
        for a in range(count):
            if labels[a] == second:
                labels[a] = first
            if labels[a] != a:
                continue
            if nearest[a] == first or nearest[a] == second:
                nearest[a] = -1
            elif a < first:
                gap = _gap(clusters, a, first, cut, cut_pixels)
                if gap < gaps[a]:
                    nearest[a], gaps[a] = first, gap


@small_if(lambda parts, *_: len(parts) < 400)
@compiled
def _infer(
    parts: np.ndarray,
    types: np.ndarray,
    order: np.ndarray,
    cut: float,
    cut_pixels: float,
    centroids: np.ndarray,
    placed: np.ndarray,
    sizes: np.ndarray,
    members: np.ndarray,
) -> int:
    """Local greedy inference, over candidates in `order`: by part, and then by type.

    All of a part's people choose among a type's candidates together, best pair first, so that the
    first person cannot take another's joint. A candidate that is left over opens a person.

    `centroids` has the M votes, and then room for each person's running centroid. Returns how many
    rows of `members` it has filled in.
    """
    count = len(parts)
    people = first_person = start = 0
    while start < count:
        part, joint, stop = parts[order[start]], types[order[start]], start
        while stop < count and parts[order[stop]] == part and types[order[stop]] == joint:
            stop += 1
        while True:
            best, chooser, chosen = 0.0, -1, -1
            for person in range(first_person, people):
                if members[person, joint] >= 0:
                    continue
                confidence = centroids[count + person, WEIGHT] / sizes[person]
                for turn in range(start, stop):
                    vote = order[turn]
                    if not placed[vote]:
                        gap = _gap(centroids, count + person, vote, cut, cut_pixels)
                        affinity = confidence * centroids[vote, WEIGHT] * math.exp(-gap)
                        if affinity > best:
                            best, chooser, chosen = affinity, person, vote
            if chosen < 0:
                break
            members[chooser, joint], placed[chosen] = chosen, True
            sizes[chooser] += 1
            _absorb(centroids, count + chooser, chosen)
        for turn in range(start, stop):
            vote = order[turn]
            if not placed[vote]:
                members[people, joint] = vote
                for column in range(4):
                    centroids[count + people, column] = centroids[vote, column]
                people += 1
        if stop < count and parts[order[stop]] != part:
            first_person = people
        start = stop
    return people
