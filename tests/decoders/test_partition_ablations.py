"""The partition decoder's switches against the paper's words, and its energy."""

import numpy as np
import pytest

from posearena.decoders import PartitionDecoder
from posearena.decoders.energy import energy
from posearena.structures import Candidates
from tests.builders import STAR

CENTROIDS = np.array([(50.0, 50), (150, 60), (100, 200)])


def voters(seed, centroids=CENTROIDS, kept=0.8):
    """Candidates of people around these centroids, and whose each is."""
    rng = np.random.default_rng(seed)
    owners, types = np.nonzero(rng.random((len(centroids), len(STAR))) < kept)
    scores = rng.uniform(0.2, 1, len(types))
    order = np.lexsort([-scores, types])
    points, votes = (centroids[owners] + rng.normal(0, s, (len(types), 2)) for s in (10, 1))
    return Candidates(points[order], scores[order], types[order], votes[order]), owners[order]


def as_sets(members):
    return {frozenset(row[row >= 0].tolist()) for row in members}


def algorithm_1(candidates, group):
    left = set(group)
    while left:
        pose = []
        for joint in range(len(STAR)):  # STAR lists its torso first.
            options = [n for n in left if candidates.types[n] == joint]
            if options and pose:
                centre = candidates.votes[pose].mean(axis=0)
                pose.append(min(options, key=lambda n: ((candidates.votes[n] - centre) ** 2).sum()))
            elif options:
                pose.append(max(options, key=lambda n: candidates.scores[n]))
        left -= set(pose)
        yield frozenset(pose)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("partition", [True, False])
def test_the_papers_inference_and_its_absence_follow_their_plain_statements(seed, partition):
    candidates, _ = voters(seed, np.vstack([CENTROIDS, CENTROIDS + 1, CENTROIDS[:1] - 1]))
    decoder = PartitionDecoder(partition=partition, inference="one-at-a-time")
    parts = decoder.parts(candidates)
    groups = [np.flatnonzero(parts == part).tolist() for part in set(parts)]
    assert len(groups) == (3 if partition else 1)
    expected = {pose for group in groups for pose in algorithm_1(candidates, group)}
    assert as_sets(decoder.members(candidates, STAR)) == expected

    by_score = (sorted(group, key=candidates.scores.__getitem__) for group in groups)
    highest = {frozenset({candidates.types[n]: n for n in group}.values()) for group in by_score}
    none = PartitionDecoder(partition=partition, inference="none")
    assert as_sets(none.members(candidates, STAR)) == highest


@pytest.mark.parametrize("inference", ["together", "one-at-a-time", "none"])
@pytest.mark.parametrize("partition", [True, False])
def test_an_empty_image_has_nobody_and_no_energy(inference, partition):
    nothing, decoder = voters(0, kept=0)[0], PartitionDecoder(0.1, 9, 1, 6, partition, inference)
    assert len(decoder.group(nothing, STAR)) == decoder.energy(nothing, STAR).total == 0


def test_the_energy_of_two_joints_worked_by_hand():
    votes = np.array([(0.0, 0), (6, 8)])
    candidates = Candidates(votes, np.array([0.5, 0.25]), np.array([0, 1]), votes)
    found = energy(candidates, np.zeros(2, int), np.array([[0, 1, -1]]), bandwidth=5)
    assert found == pytest.approx((-np.log(2 * np.exp(-1)), -0.75, -np.exp(-4)))


@pytest.mark.parametrize("seed", range(5))
def test_no_exchange_of_joints_or_ablation_has_less_energy_than_the_decoders_grouping(seed):
    (candidates, _), decoder = voters(seed, kept=1), PartitionDecoder()
    best, parts = decoder.energy(candidates, STAR).total, decoder.parts(candidates)
    for joint in range(len(STAR)):
        members = decoder.members(candidates, STAR)
        members[[0, 1], joint] = members[[1, 0], joint]
        assert energy(candidates, parts, members, 8).total > best + 1
    assert PartitionDecoder(partition=False).energy(candidates, STAR).total > best
