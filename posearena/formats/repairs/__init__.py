"""Slips that scripts and labelling tools leave in labels. Each repair adds a line to `notes`."""

from dataclasses import replace

import numpy as np

from posearena.errors import InputError
from posearena.formats.repairs.sizes import with_sizes
from posearena.structures import Annotations, People, Poses
from posearena.wording import counted

_MANY = 10  # Poses.
_PERCENT = 125  # A joint may be placed a little outside its picture.
_RARE = 0.001  # Of the labelled joints. A real one can lie in the picture's very corner.


def with_usable_joints(table: Annotations) -> Annotations:
    """Without placeholders and copies, and in pixels. `people.boxes` begin with x and y."""
    notes = list(table.notes)
    people = without_copies(without_placeholders(table.people, notes), notes)
    people = in_pixels(people, table.images.sizes[people.image], notes)
    return replace(table, people=people, notes=tuple(notes))


def with_usable_sizes(table: Annotations) -> Annotations:
    """With boxes as corners, and areas. `people` has them as `sizes.with_sizes` takes them."""
    notes = list(table.notes)
    people = with_sizes(table.people, table.images.sizes[table.people.image], notes, table.noun)
    return replace(table, people=people, notes=tuple(notes))


def in_pixels(people: People, pictures: np.ndarray, notes: list[str]) -> People:
    """Scale joints that are all fractions by the (N, 2) sizes of the people's pictures."""
    if not are_fractions(people.joints, people.visibility > 0):
        return people
    if not pictures[people.posed].all():
        raise InputError(
            "every joint is a fraction of its picture, whose `width` and `height` are not listed; "
            "list them, or give pixels"
        )
    notes.append("The joints are in fractions of the picture, and are scaled to pixels.")
    return replace(people, joints=people.joints * pictures[:, None])


def are_fractions(points: np.ndarray, used: np.ndarray) -> bool:
    """Whether the `used` (N, K) of (N, K, 2) points all lie within about a pixel of the corner."""
    for rows in slice(100), slice(None):  # The first few nearly always settle it.
        if (sizes := abs(points[rows][used[rows]])).max(initial=0) > 2:
            return False
    return bool((sizes % 1).any())


def are_percentages(found: Poses, people: People) -> bool:
    """Whether many poses spread up to about 100 and no further, where few labelled bodies lie."""
    if len(found) < _MANY or any(
        (found.joints[rows] > _PERCENT).any() for rows in (slice(100), ...)
    ):
        return False
    beyond = np.ravel((people[people.posed].labelled_joints > _PERCENT).any(axis=(1, 2)))
    return bool((found.joints > 50).any() and len(beyond) and beyond.mean() > 0.8)


def without_placeholders(people: People, notes: list[str]) -> People:
    """Unlabel the joints that stand at (0, 0) or (-1, -1) for want of a place.

    `people.boxes` begin with the file's own x and y. One that was stretched to such a joint goes.
    """
    x, y, labelled = people.joints[..., 0], people.joints[..., 1], people.visibility > 0
    cornered = labelled & (x <= 0)
    if not cornered.any():
        return people
    cornered[cornered] = (x[cornered] == y[cornered]) & np.isin(x[cornered], (0, -1))
    reaching = (people.boxes[:, 0] <= 0) & (people.boxes[:, 1] <= 0)
    if np.count_nonzero(cornered) <= _RARE * np.count_nonzero(labelled):
        cornered[reaching] = False
    if not cornered.any():
        return people
    notes.append(
        counted(cornered.sum(), "joint", "at 0, 0 or -1, -1 is|are taken to be unlabelled.")
    )
    stretched = cornered.any(axis=1) & reaching
    return replace(
        people,
        visibility=people.visibility * ~cornered,
        boxes=np.where(stretched[:, None], 0, people.boxes),
        areas=np.where(stretched, np.nan, people.areas),
    )


def without_copies(people: People, notes: list[str]) -> People:
    """Keep the first of a picture's people who have the same joints, and boxes a pixel apart."""
    # Comparing whole rows is slow, so a sum of each picks the suspects first.
    sums = np.pi * people.image + np.einsum("nkd->n", people.joints)
    _, groups, counts = np.unique(sums, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero((counts[groups] > 1) & people.posed)
    if not len(suspects):
        return people
    some = people[suspects]
    rows = np.column_stack([some.image, np.nan_to_num(some.labelled_joints).reshape(len(some), -1)])
    _, firsts, groups = np.unique(rows, return_index=True, return_inverse=True, axis=0)
    originals = firsts[groups.ravel()]
    alike = (abs(some.boxes - some.boxes[originals]) <= 1).all(axis=1)
    if not len(copies := suspects[alike & (originals != np.arange(len(some)))]):
        return people
    notes.append(counted(len(copies), "annotation", "repeats|repeat another, and is|are left out."))
    return people[np.delete(np.arange(len(people)), copies)]
