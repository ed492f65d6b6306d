"""True and predicted people side by side, and which of their joints are near each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from posearena.formats.clips import have_ids
from posearena.structures import Annotations, People, Poses
from posearena.structures.rows import JointRows, Rows


@dataclass(frozen=True, eq=False)
class Side(JointRows):
    """N people of the truth or of the results, as matching sees them.

    Attributes:
        image: (N,) the picture, frame or group: a row in `Images`.
        joints: (N, K, 2) pixels, NaN where absent.
        scores: (N, K). In the truth, 1 for a visible joint and 0 for a hidden one.
        tracks: (N,) identities from 0, distinct between sequences.
        sizes: (N,) the truth's unit of distance, in pixels.
        pose_scores: (N,) the results' scores of whole poses.
    """

    image: np.ndarray
    joints: np.ndarray
    scores: np.ndarray
    tracks: np.ndarray
    sizes: np.ndarray | None = None
    pose_scores: np.ndarray | None = None

    @classmethod
    def of_people(cls, people: People, tracks: np.ndarray, sizes: np.ndarray) -> Self:
        visible = (people.visibility == 2) * 1.0
        return cls(people.image, people.labelled_joints, visible, tracks, sizes)

    @classmethod
    def of_poses(cls, poses: Poses, image: np.ndarray, tracks: np.ndarray) -> Self:
        joints = poses.joints.astype(float, copy=False)
        return cls(image, joints, poses.joint_scores, tracks, None, poses.scores)

    def within(self, images: np.ndarray) -> Self:
        """The people of these rows of `Images` alone."""
        return self[np.isin(self.image, images)]

    def without(self, joints: np.ndarray) -> Self:
        """The same people, less the joints of an (N, K) mask."""
        return replace(self, joints=np.where(joints[..., None], np.nan, self.joints))


@dataclass(frozen=True, eq=False)
class Hits(Rows):
    """H pairs of a true and a predicted joint within reach, ordered by the true person.

    Attributes:
        true: (H,) row in the true side.
        found: (H,) row in the predicted side.
        joint: (H,) joint index.
        distance: (H,) in the true person's `sizes`.
    """

    true: np.ndarray
    found: np.ndarray
    joint: np.ndarray
    distance: np.ndarray


@dataclass(frozen=True, eq=False)
class Sides:
    """Both sides, each ordered by image. `reach` is the largest distance that hits, in `sizes`."""

    true: Side
    found: Side
    reach: float

    @property
    def num_joints(self) -> int:
        return self.true.joints.shape[1]

    def within(self, images: np.ndarray) -> Self:
        return replace(self, true=self.true.within(images), found=self.found.within(images))

    @cached_property
    def hits(self) -> Hits:
        assert self.true.sizes is not None
        true, found = same_owner(self.true.image, self.found.image)
        sizes, parts = self.true.sizes[true], []
        for joint in range(self.num_joints):  # One at a time, to bound the memory.
            dx, dy = (
                self.true.joints[:, joint, axis][true] - self.found.joints[:, joint, axis][found]
                for axis in (0, 1)
            )
            with np.errstate(all="ignore"):  # A head of no size gives no hits.
                distance = np.sqrt(dx * dx + dy * dy) / sizes
            near = np.flatnonzero(distance <= self.reach)
            parts.append(Hits(true[near], found[near], np.full(len(near), joint), distance[near]))
        hits = Hits.concatenate(parts)
        return hits[np.argsort(hits.true, kind="stable")]

    def count(self, hits: Hits, weights: np.ndarray | None = None) -> np.ndarray:
        """(K,) the number of these hits at each joint, or the sum of their weights."""
        return np.bincount(hits.joint, weights, self.num_joints)


def same_owner(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All index pairs `(i, j)` with `first[i] == second[j]`, of image rows. `second` ascends."""
    bounds = second.searchsorted(np.arange(first.max(initial=0) + 2))
    starts, counts = bounds[first], np.diff(bounds)[first]
    offsets = (starts - counts.cumsum() + counts).repeat(counts)
    return np.arange(len(first)).repeat(counts), np.arange(counts.sum()) + offsets


def sequence_numbers(truth: Annotations) -> np.ndarray:
    """(I,) each image's sequence, counted from 0 in order."""
    names = truth.images.sequences
    if names is None:
        return np.zeros(len(truth), np.int64)
    return np.cumsum(names != np.append(names[:1], names[:-1]))


def track_numbers(truth: Annotations, image: np.ndarray, ids: np.ndarray | None) -> np.ndarray:
    """(N,) `Side.tracks`, from each person's image and id. Without ids, everyone differs."""
    if ids is None:
        return np.arange(len(image))
    ranks = np.unique(ids, return_inverse=True)[1]
    return np.unique(sequence_numbers(truth)[image] * len(image) + ranks, return_inverse=True)[1]


def have_identities(
    truth: Annotations, poses: Sequence[Poses], found: Side
) -> tuple[bool, list[str]]:
    """Whether both sides have usable identities, and a note if those of the results are flawed."""
    if truth.people.track_ids is None or all(each.track_ids is None for each in poses):
        return False, []
    if not have_ids(poses):
        return False, ["Some poses have no track id, so tracking is not scored."]
    order = np.lexsort([found.tracks, found.image])
    repeated = (np.diff(found.image[order]) == 0) & (np.diff(found.tracks[order]) == 0)
    if repeated.any():
        frame = truth.images.names[found.image[order[repeated.argmax()]]]
        return False, [f"Two poses in {frame} share a track id, so tracking is not scored."]
    return True, []


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is 0."""
    return 100 * part / np.where(whole > 0, whole, np.nan)
