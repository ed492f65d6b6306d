"""Whether labels can be mirrored. A joint that keeps its name in a mirror must have no side."""

import numpy as np

from posearena.structures.annotations import Annotations

_HUMAN_MIDLINE = {"nose", "head_top", "head_bottom", "thorax", "pelvis"}
_MOST_BODIES = 2000
_ASIDE = 0.25  # Of a pair's width, from its middle. The pair's own joints are at 0.5.
# The lead of one side over the other that shows a joint to be on it: as a share of the bodies, and
# in standard errors of a fair coin.
_LEAST_LEAD, _LEAST_ERRORS = 0.6, 3.5


def mirror_obstacle(labels: Annotations) -> str | None:
    """Why mirrored pictures might get wrong labels, or None if they cannot."""
    skeleton = labels.skeleton
    if skeleton.mirror_obstacle or skeleton.flip_pairs is not None:
        return skeleton.mirror_obstacle
    if aside := _to_one_side(labels):
        return f"the labels put {aside} on one side of the body, but its partner is not known"
    return None


def mirror_notes(labels: Annotations) -> list[str]:
    """What to tell the user, if training will not mirror these labels."""
    obstacle = mirror_obstacle(labels)
    note = f"Pictures are not mirrored, since {obstacle}. `flip_pairs` declares the pairs."
    return [note] if obstacle else []


def _to_one_side(labels: Annotations) -> str | None:
    """Names may show only some of the pairs. Each of those gives an axis to test the rest on."""
    names, mirror = labels.skeleton.joints, labels.skeleton.mirror
    rest = [j for j, name in enumerate(names) if mirror[j] == j and name not in _HUMAN_MIDLINE]
    joints = labels.people[:: len(labels.people) // _MOST_BODIES + 1].as_poses().joints
    for one in np.flatnonzero(mirror > np.arange(len(names))) if rest else ():
        first, second = joints[:, one, None], joints[:, mirror[one], None]
        across = np.vecdot(joints[:, rest] - (first + second) / 2, first - second)
        beyond = abs(across) > _ASIDE * np.vecdot(first - second, first - second)
        lead, count = abs(np.sign(across).sum(axis=0, where=beyond)), np.isfinite(across).sum(0)
        if (sided := lead > np.maximum(_LEAST_LEAD * count, _LEAST_ERRORS * count**0.5)).any():
            return names[rest[sided.argmax()]]
    return None
