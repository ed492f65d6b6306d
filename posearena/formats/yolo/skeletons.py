"""A YOLO dataset's joints and classes, from what its description states and its lines show."""

import re
from dataclasses import replace
from itertools import islice

from posearena.errors import InputError, naming
from posearena.formats.exports import completed, numbered_joints
from posearena.formats.kinds import chosen_kinds
from posearena.formats.skeletons import PEOPLE
from posearena.formats.supplement import KEY
from posearena.formats.yolo.description import Description
from posearena.formats.yolo.lines import BOX_COLUMNS, first_lines
from posearena.structures import COCO, Skeleton
from posearena.wording import counted

_LINES_JUDGED = 200
_FLAG = re.compile(r"[012](\.0*)?")


def shape_of(description: Description, paths: list[str | None]) -> tuple[int, int]:
    """The number of joints, and of values for each. Unstated, it shows only in flags."""
    if description.shape:
        return description.shape
    lines = [words for _, words in islice(first_lines(paths), _LINES_JUDGED)]
    longer = [words[BOX_COLUMNS:] for words in lines if len(words) > BOX_COLUMNS]
    counts = set(map(len, longer))
    flagged = all(_FLAG.fullmatch(flag) for values in longer for flag in values[2::3])
    if len(counts) == 1 and min(counts) % 3 == 0 and flagged:
        return min(counts) // 3, 3
    if not lines:
        seems = "its label files are empty"
    elif counts <= {1}:
        seems = "its lines are boxes, so it is a YOLO detection dataset, with no poses"
    elif len(counts) > 1:
        seems = "its lines are polygons, so it is a YOLO segmentation dataset, with no poses"
    else:
        seems = (
            "its lines could be those of a segmentation or oriented-box (OBB) dataset. If they "
            "are poses, give a data.yaml `kpt_shape: [JOINTS, 2 or 3]`"
        )
    raise InputError(f"{description.source}: it has no `kpt_shape`, and {seems}")


def chosen_skeleton(
    description: Description, count: int, wanted: str | None, notes: list[str]
) -> tuple[Skeleton, list[int]]:
    """The skeleton of the wanted class, and all the classes that share it.

    It has fewer than `count` joints where that class's lines are padded to another's length.
    """
    classes, listed = description.classes, description.joints
    usual = next(iter(listed.values()), [])
    joints = [tuple(listed.get(number, usual)) for number in classes]
    with naming(description.source):
        if listed and (longest := max(map(len, listed.values()))) != count:
            raise InputError(f"it names {counted(longest, 'joint')}, and its lines hold {count}")
        places = chosen_kinds(list(classes.values()), joints, wanted)
        numbers = [list(classes)[place] for place in places]
        category = classes[numbers[0]]
        names = list(joints[places[0]]) or _unnamed(description, count, category, notes)
        sigmas = description.sigmas
        if sigmas and len(sigmas) != count:
            raise InputError(f"`kpt_oks_sigmas` has {len(sigmas)} entries, for {count} joints")
        skeleton = Skeleton.from_names(names, sigmas=sigmas and sigmas[: len(names)])
        skeleton = completed(skeleton, description.supplement, category, notes)
    return _with_sides(skeleton, description, notes), numbers


def _unnamed(description: Description, count: int, category: str, notes: list[str]) -> list[str]:
    as_coco = description.mirror == COCO.mirror.tolist()
    unsided = description.mirror in (None, list(range(count)))
    if count == len(COCO) and (as_coco or (unsided and PEOPLE.search(category))):
        notes.append("The joints have no names; they are taken to be COCO's, in its order.")
        return list(COCO.joints)
    return numbered_joints(count, notes)


def _with_sides(skeleton: Skeleton, description: Description, notes: list[str]) -> Skeleton:
    """With the pairs of `flip_idx`. Roboflow fills it with none where nobody has set it."""
    order, joints = description.mirror, skeleton.joints
    if order is None:
        return skeleton
    rows = range(len(joints))
    if sorted(order) != list(rows) or any(order[order[n]] != n for n in rows):
        notes.append(
            f"`flip_idx` does not swap the {len(joints)} joints in pairs, so it is unused."
        )
        return skeleton
    if KEY in description.entries and not skeleton.unpaired and skeleton.mirror.tolist() == order:
        return skeleton  # It was written from this very skeleton.
    pairs = tuple((joints[n], joints[other]) for n, other in enumerate(order) if n < other)
    return replace(skeleton, flip_pairs=pairs) if pairs else skeleton
