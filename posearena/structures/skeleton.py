"""Joints, limbs, left/right pairs and OKS sigmas, all addressed by name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from posearena.errors import InputError
from posearena.structures.names import HUMAN_SIGMAS, canonical_name, other_side, without_marks

GUESSED_SIGMA = 0.07


@dataclass(frozen=True)
class Skeleton:
    """What a pose is made of. Build one with `Skeleton.from_names`.

    Attributes:
        joints: K canonical names, in the order of every joint axis.
        limbs: Pairs of joint names.
        sigmas: K OKS sigmas, as fractions of a person's size.
        guessed_sigmas: The joints whose sigma is `GUESSED_SIGMA` for want of a known one.
        flip_pairs: The joints that change places in a mirror, besides those whose names show it.
            None if they are not declared; empty if no other joint has a side.
        spellings: The labeller's own names for joints, where those are not canonical. They are
            only for writing, so skeletons that differ in nothing else are equal.
    """

    joints: tuple[str, ...]
    limbs: tuple[tuple[str, str], ...]
    sigmas: tuple[float, ...]
    guessed_sigmas: tuple[str, ...] = ()
    flip_pairs: tuple[tuple[str, str], ...] | None = None
    spellings: tuple[str, ...] = field(default=(), compare=False)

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
        paired = [joint for pair in self.flip_pairs or () for joint in pair]
        if odd := [
            joint for joint in paired if paired.count(joint) > 1 or joint not in self.joints
        ]:
            raise InputError(f"{odd[0]!r} must be a joint, and in just one of the flip pairs")

    @classmethod
    def from_names(
        cls,
        joints: Iterable[str],
        limbs: Iterable[Sequence[str]] = (),
        sigmas: Iterable[float] | None = None,
    ) -> Self:
        """Accept any spelling of the names. Without `sigmas`, look each joint's up by name."""
        given = list(joints)
        names = tuple(map(canonical_name, given))
        own = tuple(str(name) for name in given if name != canonical_name(name))
        pairs = tuple((canonical_name(start), canonical_name(end)) for start, end in limbs)
        if sigmas is not None:
            return cls(names, pairs, tuple(float(sigma) for sigma in sigmas), spellings=own)
        known = [HUMAN_SIGMAS.get(re.sub("^(left|right)_", "", name)) for name in names]
        guessed = tuple(name for name, sigma in zip(names, known, strict=True) if sigma is None)
        return cls(
            names, pairs, tuple(sigma or GUESSED_SIGMA for sigma in known), guessed, None, own
        )

    @classmethod
    def union(cls, skeletons: Sequence["Skeleton"]) -> Self:
        """All joints and limbs, in the order of their first mention, with that one's sigma."""
        owners = {joint: each for each in reversed(skeletons) for joint in each.joints}
        joints = tuple(dict.fromkeys(joint for each in skeletons for joint in each.joints))
        declared = [each.flip_pairs for each in skeletons if each.flip_pairs is not None]
        pairs = {frozenset(pair): pair for each in declared for pair in each}
        return cls(
            joints,
            tuple(dict.fromkeys(limb for each in skeletons for limb in each.limbs)),
            tuple(owners[joint].sigmas[owners[joint].joints.index(joint)] for joint in joints),
            tuple(joint for joint in joints if joint in owners[joint].guessed_sigmas),
            tuple(pairs.values()) if declared else None,
            tuple(dict.fromkeys(name for each in skeletons for name in each.spellings)),
        )

    def only(self, joints: Sequence[str]) -> Self:
        """These joints, and the limbs between them."""
        return type(self)(
            tuple(joints),
            tuple(limb for limb in self.limbs if set(limb) <= set(joints)),
            tuple(self.sigmas[self.joints.index(joint)] for joint in joints),
            tuple(joint for joint in joints if joint in self.guessed_sigmas),
            self.flip_pairs and tuple(pair for pair in self.flip_pairs if set(pair) <= set(joints)),
            self.spellings,
        )

    def __len__(self) -> int:
        return len(self.joints)

    @cached_property
    def spelled(self) -> tuple[str, ...]:
        """The K names as the labeller's tool and scripts know them, if they are plain text."""
        plain = (name for name in self.spellings[::-1] if name[:1].isalnum() and name.isprintable())
        own = {canonical_name(name): name for name in plain}
        return tuple(own.get(joint, joint) for joint in self.joints)

    @cached_property
    def limb_ends(self) -> np.ndarray:
        """(L, 2) joint indices."""
        ends = [[self.joints.index(end) for end in limb] for limb in self.limbs]
        return np.array(ends, np.int64).reshape(-1, 2)

    @cached_property
    def _partners(self) -> dict[str, str]:
        named = {joint: other_side(joint, self.joints) for joint in self.joints}
        pairs = self.flip_pairs or ()
        return named | dict(pairs) | {second: first for first, second in pairs}

    @property
    def unpaired(self) -> tuple[str, ...]:
        """Left or right joints that have no partner on the other side."""
        partners = self._partners
        return tuple(joint for joint, other in partners.items() if partners.get(other) != joint)

    @property
    def has_pairs(self) -> bool:
        return any(joint != other for joint, other in self._partners.items())

    @property
    def mirror_obstacle(self) -> str | None:
        """Why poses cannot be mirrored, or None if they can."""
        if self.unpaired:
            joint = self.unpaired[0]
            return f"{joint} has no {self._partners[joint]} to change places with"
        if not self.has_pairs and self.flip_pairs is None and len(self) > 1:
            return "no joints are known as left and right"
        return None

    def mirrored_anyway(self) -> Self:
        """This skeleton, with no sides but those that are known."""
        return self if self.has_pairs else replace(self, flip_pairs=())

    @cached_property
    def mirror(self) -> np.ndarray:
        """(K,) the joint that each one becomes in a mirrored picture."""
        if self.unpaired:
            raise InputError(f"poses cannot be mirrored, since {self.mirror_obstacle}")
        return np.array([self.joints.index(self._partners[joint]) for joint in self.joints])

    @cached_property
    def _stored_names(self) -> dict[str, int]:
        """Each joint's index, under the names that older checkpoints may have for it."""
        return {
            without_marks(unicodedata.normalize(form, joint)): index
            for form in ("NFD", "NFC")
            for index, joint in enumerate(self.joints)
        }

    def positions_in(self, other: "Skeleton") -> np.ndarray:
        """(K,) each of these joints' index in `other`, or -1 where it has no such joint."""
        ours, theirs = ({joint: n for n, joint in enumerate(s.joints)} for s in (self, other))
        positions = np.array([theirs.get(j, other._stored_names.get(j, -1)) for j in self.joints])
        for name in (self._stored_names.keys() & theirs.keys()) - ours.keys():
            if positions[joint := self._stored_names[name]] < 0:
                positions[joint] = theirs[name]
        return positions

    def require_shared(self, labels: "Skeleton") -> None:
        """Refuse labels that a model on this skeleton can say nothing about."""
        if (labels.positions_in(self) < 0).all():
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
