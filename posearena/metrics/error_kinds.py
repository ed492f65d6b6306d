"""Where a model loses its score. The kinds of misplaced joint are Ronchi and Perona's (2017).

Each kind of error is repaired in turn, and the poses are judged again. What a repair gains is that
kind's cost, so the costs add up to all that the model lacks of 100.
"""

from dataclasses import dataclass

import numpy as np

from posearena.metrics.comparison import percent, same_owner
from posearena.metrics.verdicts import OKS_PROTOCOLS, Verdicts, judge
from posearena.structures import Annotations, Poses

# Similarities: a joint from FOUND up is on its person, and from PRECISE up it has no jitter.
FOUND, PRECISE = 0.5, 0.85
LOOSE_MATCH = 0.2  # A pose that the protocol rejects is still an attempt at someone this similar.


@dataclass(frozen=True)
class Loss:
    """The points that one kind of error costs, and how many poses, joints or people have it."""

    cost: float
    count: int | None


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One model's errors.

    Attributes:
        losses: By kind, in the order of repair.
        joint_accuracy: For each labelled joint, the percentage found on the right person.
        similarity: (N,) of each labelled person to their pose; 0 for one who was missed.
    """

    losses: dict[str, Loss]
    joint_accuracy: dict[str, float]
    similarity: np.ndarray


def diagnose(truth: Annotations, verdicts: Verdicts) -> Diagnosis:
    """Sort the errors behind `judge(truth, poses)` into kinds."""
    true, found = verdicts.true, verdicts.found
    pose, person = attempts(verdicts)
    joints, labelled = found.joints[pose], true.present[person]
    similarity = verdicts.similarity(joints, person)
    figures, counts = [verdicts.value], {}

    def repaired(kind: str, count: int | None, scores: np.ndarray, ranks: np.ndarray) -> None:
        poses = Poses(joints, scores, ranks).converted(verdicts.skeleton, truth.skeleton)
        again = judge(truth, poses.split(true.unit[person], len(truth)))
        figures.append(again.value)
        counts[kind] = count

    def ranked_by_merit(kind: str, count: int | None) -> None:
        merit = verdicts.similarity(joints, person)
        repaired(kind, count, merit, merit.sum(axis=1) / labelled.sum(axis=1))

    # OKS ranks whole poses, which come in order here. The other protocols rank each joint.
    as_given = found.scores[pose], -pose.astype(float)
    repaired("false_people", len(np.setdiff1d(counted_poses(verdicts), pose)), *as_given)
    if verdicts.protocol not in OKS_PROTOCOLS:
        extra = found.present[pose] & ~labelled
        joints[extra] = np.nan
        repaired("extra_joints", int(extra.sum()), *as_given)
    ranked_by_merit("ranking", None)
    for kind, wrong in _misplaced(verdicts, joints, person, similarity).items():
        count = int((wrong & (similarity < PRECISE)).sum())
        joints[wrong] = true.joints[person][wrong]
        ranked_by_merit(kind, count)
    counts["missed_people"] = int(true.present.any(axis=1).sum()) - len(person)

    costs = np.diff([*figures, 100]).tolist()
    accuracy = percent((similarity >= FOUND).sum(axis=0), true.present.sum(axis=0)).tolist()
    by_joint = zip(verdicts.skeleton.joints, accuracy, strict=True)
    return Diagnosis(
        {kind: Loss(cost, counts[kind]) for kind, cost in zip(counts, costs, strict=True)},
        {joint: share for joint, share in by_joint if not np.isnan(share)},
        np.bincount(person, similarity.sum(axis=1) / labelled.sum(axis=1), len(true)),
    )


def counted_poses(verdicts: Verdicts) -> np.ndarray:
    """The poses that the protocol does not excuse, as it does those on an unlabelled crowd."""
    rankings = verdicts.rankings[:1] if verdicts.protocol in OKS_PROTOCOLS else verdicts.rankings
    return np.concatenate([ranking.found for ranking in rankings])


def _mirrored(verdicts: Verdicts, joints: np.ndarray) -> np.ndarray:
    """(P, K, 2) joints with left and right exchanged, where the skeleton has both."""
    return joints if verdicts.skeleton.unpaired else joints[:, verdicts.skeleton.mirror]


def attempts(verdicts: Verdicts) -> tuple[np.ndarray, np.ndarray]:
    """(P,) poses and the (P,) people that they are meant for, by person.

    These are the protocol's matches, and then the most similar of what it left over. Otherwise a
    pose with left and right exchanged would pass for a false person beside a missed one.
    """
    true, found, partner = verdicts.true, verdicts.found, verdicts.partner.copy()
    spare = np.flatnonzero(partner < 0)
    missed = np.setdiff1d(np.flatnonzero(true.present.any(axis=1)), partner)
    rows, others = same_owner(found.unit[spare], true.unit[missed])
    pose, person = spare[rows], missed[others]
    joints = found.joints[pose]
    either_way = [verdicts.similarity(j, person) for j in (joints, _mirrored(verdicts, joints))]
    likeness = np.max(either_way, axis=0).sum(axis=1) / true.present.sum(axis=1)[person]
    taken = set()
    for pair in np.argsort(-likeness, kind="stable")[: (likeness >= LOOSE_MATCH).sum()]:
        if partner[pose[pair]] < 0 and person[pair] not in taken:
            partner[pose[pair]] = person[pair]
            taken.add(person[pair])
    paired = np.flatnonzero(partner >= 0)
    paired = paired[partner[paired].argsort()]
    return paired, partner[paired]


def _misplaced(
    verdicts: Verdicts, joints: np.ndarray, person: np.ndarray, similarity: np.ndarray
) -> dict[str, np.ndarray]:
    """(P, K) masks that share out the labelled joints of P attempts, by what each is nearest."""

    def to_other_side(points: np.ndarray, people: np.ndarray) -> np.ndarray:
        return _mirrored(verdicts, verdicts.similarity(_mirrored(verdicts, points), people))

    true = verdicts.true
    rows, neighbour = same_owner(true.unit[person], true.unit)
    rows, neighbour = rows[neighbour != person[rows]], neighbour[neighbour != person[rows]]
    to_neighbours = np.zeros_like(similarity)
    for measure in verdicts.similarity, to_other_side:
        np.maximum.at(to_neighbours, rows, measure(joints[rows], neighbour))
    to_own = to_other_side(joints, person)
    labelled = true.present[person]
    lost = labelled & (similarity < FOUND)
    on_a_joint = np.maximum(to_own, to_neighbours) >= FOUND
    return {
        "inversions": lost & on_a_joint & (to_own >= to_neighbours),
        "swaps": lost & on_a_joint & (to_own < to_neighbours),
        "missed_joints": lost & ~on_a_joint,
        "jitter": labelled & ~lost,
    }
