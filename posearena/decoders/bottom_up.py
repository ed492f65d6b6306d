"""What decoders that find joints first, and people second, have in common."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import numpy as np

from posearena.compiling import compiled, small_if
from posearena.decoders.peaks import Peaks
from posearena.errors import require_positive
from posearena.structures import Candidates, Poses, Skeleton


# Abstract, but no ABC: LightningCLI would save an ABC as a `class_path`, not as plain settings.
@dataclass(frozen=True)
class BottomUpDecoder:
    """Peaks become candidates, and candidates are grouped into people.

    Args:
        threshold: The lowest peak that is a candidate.
        max_people: The most candidates of each joint, and the most poses, in one image. By default
            there is no limit.
    """

    field_kind: ClassVar[Literal["offsets", "directions"] | None] = None
    """Offsets are in input pixels, and trained only near their joints. Directions have no scale.

    Without a kind, the maps of several views cannot be averaged, and their poses are merged.
    """

    threshold: float = 0.15
    max_people: int | None = None

    def __post_init__(self) -> None:
        require_positive(threshold=self.threshold)
        if self.max_people is not None:
            require_positive(max_people=self.max_people)

    def candidates(
        self, peaks: Peaks, fields: np.ndarray, stride: int, skeleton: Skeleton
    ) -> Candidates:
        """Locate the peaks, and attach what the (C, H, W) grouping `fields` say about them."""
        raise NotImplementedError

    def members(self, candidates: Candidates, skeleton: Skeleton) -> np.ndarray:
        """(N, K) the candidate that is each joint of each person, or -1."""
        raise NotImplementedError

    def mirrored_fields(self, skeleton: Skeleton) -> list[tuple[int, int]]:
        """For each x and y pair of fields: the pair that holds it in a mirror image, and a sign.

        That is -1 if it points the other way there, and 0 if there is none.
        """
        raise NotImplementedError

    def group(self, candidates: Candidates, skeleton: Skeleton) -> Poses:
        """The best poses first. Those with few joints are kept, and ranked low."""
        members = self.members(candidates, skeleton)
        return poses_of(members, candidates, skeleton, self.max_people)


def pose_scores(joint_scores: np.ndarray) -> np.ndarray:
    """(N,) the root mean square of (N, K) scores, which is lenient to a partly hidden person."""
    return np.sqrt(np.vecdot(joint_scores, joint_scores) / joint_scores.shape[1])


def poses_of(
    members: np.ndarray, candidates: Candidates, skeleton: Skeleton, limit: int | None
) -> Poses:
    """The `limit` best people of (N, K) `members`, or all.

    A joint that was not found is guessed, with score 0, at the nearest one on the skeleton.
    """
    joint_scores = candidates.scores[members] * (members >= 0)
    scores = pose_scores(joint_scores)
    best = (-scores).argsort(kind="stable")[:limit]
    joints = candidates.points.take(_fill(members[best], _stand_ins(skeleton)), axis=0)
    return Poses(joints, joint_scores[best], scores[best])


@cache
def hops(skeleton: Skeleton) -> np.ndarray:
    """(K, K) the number of limbs between two joints, or K where no path joins them."""
    count = len(skeleton)
    distances = count * (1 - np.eye(count, dtype=np.int64))
    starts, ends = skeleton.limb_ends[skeleton.limb_ends[:, 0] != skeleton.limb_ends[:, 1]].T
    distances[starts, ends] = distances[ends, starts] = 1
    for via in range(count):
        distances = np.minimum(distances, distances[:, via, None] + distances[via])
    return distances


@cache
def _stand_ins(skeleton: Skeleton) -> np.ndarray:
    """(K, K) for each joint, all joints from the nearest on. Its twin is as near as a neighbour."""
    distances = hops(skeleton).astype(float)
    if not skeleton.unpaired:
        distances[np.arange(len(skeleton)), skeleton.mirror] = 0.5
    np.fill_diagonal(distances, 0)
    return np.argsort(distances, axis=1, kind="stable")


@small_if(lambda members, stand_ins: len(members) * stand_ins.size < 2**18)
@compiled
def _fill(members: np.ndarray, stand_ins: np.ndarray) -> np.ndarray:
    filled = members.copy()
    for person in range(len(members)):
        for joint in range(len(stand_ins)):
            for rank in range(len(stand_ins)):
                other = stand_ins[joint, rank]
                if members[person, other] >= 0:
                    filled[person, joint] = members[person, other]
                    break
    return filled
