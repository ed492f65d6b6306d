"""Joints, limbs, left/right pairs and OKS sigmas, all addressed by name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posearena.errors import InputError

_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE_SPELLINGS = {"l": "left", "r": "right", "left": "left", "right": "right"}
# COCO's annotator spread, and CrowdPose's for the head and neck.
_KNOWN_SIGMAS = {
    "nose": 0.026, "eye": 0.025, "ear": 0.035, "shoulder": 0.079, "elbow": 0.072, "wrist": 0.062,
    "hip": 0.107, "knee": 0.087, "ankle": 0.089, "head_top": 0.079, "head_bottom": 0.079,
}  # fmt: skip
GUESSED_SIGMA = 0.07


def canonical_name(name: str) -> str:
    """One spelling per joint: `Left Shoulder`, `LShoulder` and `shoulder-l` are `left_shoulder`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = re.findall(r"[^\W_]+", spaced.lower())
    for position, word in enumerate(words):
        if word in _SIDE_SPELLINGS:
            return "_".join([_SIDE_SPELLINGS[word], *words[:position], *words[position + 1 :]])
    if len(words) == 1 and (glued := re.fullmatch("(left|right|l|r)(.+)", words[0])):
        side, part = glued.groups()
        if (part in _KNOWN_SIGMAS or len(side) > 1) and words[0] != "rear":
            return f"{_SIDE_SPELLINGS[side]}_{part}"
    return "_".join(words)


def _partner(joint: str, joints: Sequence[str]) -> str:
    """The other side's name. Names such as `lf_paw` and `rf_paw` show their side only as a pair."""
    side, separator, part = joint.partition("_")
    if side in ("left", "right"):
        return _OTHER_SIDE[side] + separator + part
    swapped = (
        joint[: found.start()] + _OTHER_SIDE[found[0]] + joint[found.end() :]
        for found in re.finditer("left|right|l|r", joint)
    )
    return next((name for name in swapped if name in joints), joint)


@dataclass(frozen=True)
class Skeleton:
    """What a pose is made of. Build one with `Skeleton.from_names`.

    Attributes:
        joints: K canonical names, in the order of every joint axis.
        limbs: Pairs of joint names.
        sigmas: K OKS sigmas, as fractions of a person's size.
        guessed_sigmas: The joints whose sigma is `GUESSED_SIGMA` for want of a known one.
    """

    joints: tuple[str, ...]
    limbs: tuple[tuple[str, str], ...]
    sigmas: tuple[float, ...]
    guessed_sigmas: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.joints:
            raise InputError("a skeleton needs at least one joint")
        if len(set(self.joints)) < len(self.joints):
            twice = next(joint for joint in self.joints if self.joints.count(joint) > 1)
            raise InputError(f"the skeleton names the joint {twice!r} twice")
        if unknown := {end for limb in self.limbs for end in limb} - set(self.joints):
            raise InputError(f"a limb ends at {min(unknown)!r}, which is not one of the joints")
        if len(self.sigmas) != len(self.joints) or not all(sigma > 0 for sigma in self.sigmas):
            raise InputError(f"the skeleton needs {len(self)} positive sigmas, one for each joint")

    @classmethod
    def from_names(
        cls,
        joints: Iterable[str],
        limbs: Iterable[Sequence[str]] = (),
        sigmas: Iterable[float] | None = None,
    ) -> Self:
        """Accept any spelling of the names. Without `sigmas`, look each joint's up by name."""
        names = tuple(canonical_name(joint) for joint in joints)
        pairs = tuple((canonical_name(start), canonical_name(end)) for start, end in limbs)
        if sigmas is not None:
            return cls(names, pairs, tuple(float(sigma) for sigma in sigmas))
        known = [_KNOWN_SIGMAS.get(re.sub("^(left|right)_", "", name)) for name in names]
        guessed = tuple(name for name, sigma in zip(names, known, strict=True) if sigma is None)
        return cls(names, pairs, tuple(sigma or GUESSED_SIGMA for sigma in known), guessed)

    @classmethod
    def union(cls, skeletons: Sequence["Skeleton"]) -> Self:
        """All joints and limbs, in the order of their first mention, with that one's sigma."""
        owners = {joint: each for each in reversed(skeletons) for joint in each.joints}
        joints = tuple(dict.fromkeys(joint for each in skeletons for joint in each.joints))
        return cls(
            joints,
            tuple(dict.fromkeys(limb for each in skeletons for limb in each.limbs)),
            tuple(owners[joint].sigmas[owners[joint].joints.index(joint)] for joint in joints),
            tuple(joint for joint in joints if joint in owners[joint].guessed_sigmas),
        )

    def only(self, joints: Sequence[str]) -> Self:
        """These joints, and the limbs between them."""
        return type(self)(
            tuple(joints),
            tuple(limb for limb in self.limbs if set(limb) <= set(joints)),
            tuple(self.sigmas[self.joints.index(joint)] for joint in joints),
            tuple(joint for joint in joints if joint in self.guessed_sigmas),
        )

    def __len__(self) -> int:
        return len(self.joints)

    @cached_property
    def limb_ends(self) -> np.ndarray:
        """(L, 2) joint indices."""
        ends = [[self.joints.index(end) for end in limb] for limb in self.limbs]
        return np.array(ends, np.int64).reshape(-1, 2)

    @property
    def unpaired(self) -> tuple[str, ...]:
        """Left or right joints that have no partner on the other side."""
        return tuple(
            joint for joint in self.joints if _partner(joint, self.joints) not in self.joints
        )

    @cached_property
    def mirror(self) -> np.ndarray:
        """(K,) the joint that each one becomes in a mirrored picture."""
        if self.unpaired:
            joint = self.unpaired[0]
            raise InputError(
                f"there is a joint {joint} but no {_partner(joint, self.joints)}, so poses cannot "
                "be mirrored: rename it, or pass --data.augmentation.mirror false"
            )
        return np.array([self.joints.index(_partner(joint, self.joints)) for joint in self.joints])

    def positions_in(self, other: "Skeleton") -> np.ndarray:
        """(K,) each of these joints' index in `other`, or -1 where it has no such joint."""
        return np.array([other.joints.index(j) if j in other.joints else -1 for j in self.joints])

    def require_shared(self, labels: "Skeleton") -> None:
        """Refuse labels that a model on this skeleton can say nothing about."""
        if not set(self.joints) & set(labels.joints):
            raise InputError(
                f"the model's joints ({', '.join(self.joints[:3])}, ...) include none of the "
                f"labels' ({', '.join(labels.joints[:3])}, ...); joints are matched by name"
            )

    def take(self, values: np.ndarray, source: "Skeleton", missing: float) -> np.ndarray:
        """Reorder (N, len(source), ...) values to (N, K, ...), by joint name."""
        if source.joints == self.joints:
            return values
        positions = self.positions_in(source)
        taken = values[:, positions]
        taken[:, positions < 0] = missing
        return taken


def _both_sides(*parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts for side in ("left", "right")]


COCO = Skeleton.from_names(
    ["nose", *_both_sides("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")],
    [
        *(_both_sides(part) for part in ("hip", "shoulder", "eye")),
        *(("nose", eye) for eye in _both_sides("eye")),
        *zip(
            _both_sides("eye", "ear", "shoulder", "elbow", "shoulder", "hip", "knee"),
            _both_sides("ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"),
            strict=True,
        ),
    ],
)
