"""Where a model loses its score. The kinds of misplaced joint are Ronchi and Perona's (2017).

Each kind of error is repaired in turn, and the poses are matched again. What a repair gains is that
kind's cost, so the costs add up to all that the model lacks of 100.
"""

from dataclasses import dataclass

import numpy as np

from posearena.metrics.matches import Matches
from posearena.metrics.protocol import Protocol
from posearena.metrics.sides import percent, same_owner
from posearena.structures import Poses
from posearena.structures.boxes import extents

# Similarities: a joint from FOUND up is on its person, and from PRECISE up it has no jitter.
FOUND, PRECISE = 0.5, 0.85
LOOSE_MATCH = 0.2  # A pose that the protocol rejects is still an attempt at someone this similar.


@dataclass(frozen=True)
class Loss:
    """The points that one kind of error costs, and how many poses, joints or people have it."""

    cost: float
    count: int | None


@dataclass(frozen=True, eq=False)
class ErrorAttribution:
    """One model's errors.

    Attributes:
        losses: By kind, in the order of repair.
        joint_accuracy: For each labelled joint, the percentage found on the right person.
        similarity: (N,) of each labelled person to their pose; 0 for one who was missed.
    """

    losses: dict[str, Loss]
    joint_accuracy: dict[str, float]
    similarity: np.ndarray


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What is wrong with each of P `attempts`, and which poses are an attempt at nobody.

    Attributes:
        pose, person: (P,) rows of `Matches.found` and of `Matches.true`.
        similarity: (P, K) of each joint to its label.
        extra: (P, K) the joints that are predicted but not labelled, if the protocol charges so.
        misplaced: By kind, (P, K) masks that share out the labelled joints.
        false: Rows of `Matches.found`.
    """

    pose: np.ndarray
    person: np.ndarray
    similarity: np.ndarray
    extra: np.ndarray | None
    misplaced: dict[str, np.ndarray]
    false: np.ndarray

    @property
    def counted(self) -> dict[str, np.ndarray]:
        """By kind, (P, K) masks of the joints that count as having it."""
        extra = {} if self.extra is None else {"extra_joints": self.extra}
        imprecise = self.similarity < PRECISE
        return extra | {kind: wrong & imprecise for kind, wrong in self.misplaced.items()}


def diagnose(matches: Matches) -> Diagnosis:
    pose, person = attempts(matches)
    found, labelled = matches.found[pose], matches.true.present[person]
    similarity = matches.similarity(found.joints, person)
    extra = None if matches.whole_poses else found.present & ~labelled
    misplaced = _misplaced(matches, found.joints, person, similarity)
    false = np.setdiff1d(matches.counted, pose)
    return Diagnosis(pose, person, similarity, extra, misplaced, false)


def attribute_errors(protocol: Protocol, matches: Matches) -> ErrorAttribution:
    """Sort the errors in the protocol's matches into kinds."""
    truth = matches.truth
    true, found = matches.true, matches.found
    diagnosis = diagnose(matches)
    pose, person, similarity = diagnosis.pose, diagnosis.person, diagnosis.similarity
    joints, labelled = found.joints[pose], true.present[person]
    figures, counts = [protocol.headline(matches).item()], {}

    def repaired(kind: str, count: int | None, scores: np.ndarray, ranks: np.ndarray) -> None:
        poses = Poses(joints, scores, ranks).converted(matches.skeleton, truth.skeleton)
        again = protocol.match(truth, poses.split(true.image[person], len(truth)))
        figures.append(protocol.headline(again).item())
        counts[kind] = count

    def ranked_by_merit(kind: str, count: int | None) -> None:
        merit = matches.similarity(joints, person)
        repaired(kind, count, merit, merit.sum(axis=1) / labelled.sum(axis=1))

    # Where whole poses are ranked, they come in order. Elsewhere each joint has its own score.
    as_given = found.scores[pose], -pose.astype(float)
    repaired("false_people", len(diagnosis.false), *as_given)
    if (extra := diagnosis.extra) is not None:
        joints[extra] = np.nan
        repaired("extra_joints", int(extra.sum()), *as_given)
    ranked_by_merit("ranking", None)
    for kind, wrong in diagnosis.misplaced.items():
        joints[wrong] = true.joints[person][wrong]
        ranked_by_merit(kind, int(diagnosis.counted[kind].sum()))
    counts["missed_people"] = matches.num_sought - len(person)

    costs = np.diff([*figures, 100]).tolist()
    accuracy = percent((similarity >= FOUND).sum(axis=0), true.present.sum(axis=0)).tolist()
    by_joint = zip(matches.skeleton.joints, accuracy, strict=True)
    return ErrorAttribution(
        {kind: Loss(cost, counts[kind]) for kind, cost in zip(counts, costs, strict=True)},
        {joint: share for joint, share in by_joint if not np.isnan(share)},
        np.bincount(person, similarity.sum(axis=1) / labelled.sum(axis=1), len(true)),
    )


def _mirrored(matches: Matches, joints: np.ndarray) -> np.ndarray:
    """(P, K, 2) joints with left and right exchanged, where the skeleton has both."""
    return joints if matches.skeleton.unpaired else joints[:, matches.skeleton.mirror]


def attempts(matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """(P,) poses and the (P,) people that they are meant for, by person.

    These are the protocol's matches, and then the most similar of what it left over. Otherwise a
    pose with left and right exchanged would pass for a false person beside a missed one.
    """
    true, found, partner = matches.true, matches.found, matches.partner
    spare = np.flatnonzero(partner < 0)
    missed = np.setdiff1d(np.flatnonzero(true.present.any(axis=1)), partner)
    rows, others = same_owner(found.image[spare], true.image[missed])
    pose, person = spare[rows], missed[others]
    joints = found.joints[pose]
    either_way = [matches.similarity(j, person) for j in (joints, _mirrored(matches, joints))]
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
    matches: Matches, joints: np.ndarray, person: np.ndarray, similarity: np.ndarray
) -> dict[str, np.ndarray]:
    """(P, K) masks that share out the labelled joints of P attempts, by what each is nearest."""

    def to_other_side(points: np.ndarray, people: np.ndarray) -> np.ndarray:
        return _mirrored(matches, matches.similarity(_mirrored(matches, points), people))

    true = matches.true
    labelled = true.present[person]
    lost = labelled & (similarity < FOUND)
    rows, neighbour = same_owner(true.image[person], true.image)
    # For speed: a joint can be on a neighbour only within the widest reach of their box.
    assert true.sizes is not None
    zones = extents(true.joints) + np.outer(true.sizes * matches.reach.max() + 1, [-1, -1, 1, 1])
    own, zones = extents(np.where(lost[..., None], joints, np.nan))[rows], zones[neighbour]
    near = np.all((own[:, :2] <= zones[:, 2:]) & (zones[:, :2] <= own[:, 2:]), axis=1)
    near &= neighbour != person[rows]
    rows, neighbour = rows[near], neighbour[near]
    to_neighbours = np.zeros_like(similarity)
    for measure in matches.similarity, to_other_side:
        np.maximum.at(to_neighbours, rows, measure(joints[rows], neighbour))
    to_own = to_other_side(joints, person)
    on_a_joint = np.maximum(to_own, to_neighbours) >= FOUND
    return {
        "inversions": lost & on_a_joint & (to_own >= to_neighbours),
        "swaps": lost & on_a_joint & (to_own < to_neighbours),
        "missed_joints": lost & ~on_a_joint,
        "jitter": labelled & ~lost,
    }
