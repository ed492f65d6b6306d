"""Which categories of a COCO file hold the poses, and the skeleton that they declare."""

import re
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from msgspec.structs import replace as replace_fields

from posearena.errors import InputError
from posearena.formats.coco_fields import joints_in
from posearena.formats.coco_records import Category, Dataset
from posearena.formats.kinds import chosen_kinds, place_of
from posearena.formats.skeletons import BODY_LIMBS, PEOPLE, with_limbs
from posearena.structures import COCO, Skeleton
from posearena.structures.names import canonical_name

_CROWDPOSE_NAMES = {"head": "head_top", "top_head": "head_top", "neck": "head_bottom"}
_COCO_LIMBS = (COCO.limb_ends + 1).tolist()
CROWDPOSE = with_limbs(
    Skeleton.from_names([*COCO.joints[5:], "head_top", "head_bottom"]), BODY_LIMBS
)


def pose_categories(
    dataset: Dataset, wanted: str | None, notes: list[str]
) -> tuple[list[Category], list[Category]]:
    """Those to read, all with the same joints, and those that the `wanted` name leaves out.

    Exports list more, which have no poses, such as a parent.
    """
    named = [category for category in dataset.categories if category.keypoints]
    counts = joints_by_category(dataset)
    listed = {str(category.id): category for category in dataset.categories}
    # Annotations of a category that is not listed are no kind of their own, but a slip.
    posed = [listed[id] for id in counts if id in listed]
    if not (dataset.annotations or named) and (person := _person(dataset)):
        # COCO's test sets list the categories of detection, whose person names no joints.
        return [_named(person, len(COCO), notes)], []
    if not (posed or named):
        if not counts:
            raise InputError(
                "neither categories nor annotations have `keypoints`, so the file holds no poses. "
                "In a labelling tool, label skeletons rather than loose points, and export COCO "
                "Keypoints"
            )
        posed = [Category(1 if (id := next(iter(counts))) == "None" else id)]
        counts[str(posed[0].id)] = counts[id]
    if not posed:
        return [next((each for each in named if each.name == wanted), named[-1])], []
    posed.sort(key=lambda category: (not category.keypoints, category.name.lower() != "person"))
    # One that names no joints has those of the first that has as many.
    of_count = {counts[str(each.id)]: _joints(each) for each in reversed(posed)}
    skeletons = [_joints(each) or of_count[counts[str(each.id)]] for each in posed]
    skeletons = [
        (*joints, str(counts[str(each.id)])) for each, joints in zip(posed, skeletons, strict=True)
    ]
    names = [each.name or "person" for each in posed]
    first, *others = (posed[place] for place in chosen_kinds(names, skeletons, wanted))
    first = first if first.keypoints else _named(first, counts[str(first.id)], notes)
    used = {str(record.category_id) for record in dataset.annotations} if named[1:] else set()
    boxed = [c for c in named if str(c.id) in used - counts.keys() and _joints(c) == _joints(first)]
    if wanted is not None:
        own = posed.pop(place_of(names, wanted))
        return [own if own.keypoints else replace_fields(first, id=own.id, name=own.name)], posed
    if others := others + boxed:
        listing = ", ".join(repr(category.name) for category in (first, *others))
        notes.append(f"The categories {listing} share a skeleton, and are taken as one kind.")
    return [first, *others], []


def _person(dataset: Dataset) -> Category | None:
    return next((each for each in dataset.categories if each.name.lower() == "person"), None)


def _joints(category: Category) -> tuple[str, ...]:
    return tuple(map(canonical_name, category.keypoints or ()))


def joints_by_category(dataset: Dataset) -> dict[str, int]:
    """For each category in which a joint is labelled, how many its first such annotation has."""
    counts: dict[Any, int] = {}
    for record in dataset.annotations:
        # Any digit but 0 shows a labelled joint, and finding one is far quicker than parsing.
        if record.category_id not in counts and re.search(rb"[1-9]", bytes(record.keypoints)):
            counts[record.category_id] = joints_in(record.keypoints)
    return {str(id): count for id, count in counts.items()}


def _named(category: Category, count: int, notes: list[str]) -> Category:
    """A category that does not name its `count` joints, with names."""
    limbs = {frozenset(pair) for pair in category.skeleton or ()}
    has_cocos_limbs = limbs == set(map(frozenset, _COCO_LIMBS))
    is_human = PEOPLE.search(category.name) and (category.name or not limbs)
    if count == len(COCO) and (is_human or has_cocos_limbs):
        notes.append("No category names the joints; they are taken to be COCO's, in its order.")
        return replace_fields(category, keypoints=list(COCO.joints), skeleton=_COCO_LIMBS)
    if not count:
        raise InputError("no category names the joints: list them in its `keypoints`")
    notes.append(f"No category names the joints; they are numbered joint_1 to joint_{count}.")
    return replace_fields(category, keypoints=[f"joint_{n + 1}" for n in range(count)])


def crowdpose_skeleton(category: Category) -> Skeleton:
    """CrowdPose's files carry COCO's limbs, which do not fit their joints."""
    names = [_CROWDPOSE_NAMES.get(name, name) for name in category.keypoints or ()]
    return with_limbs(Skeleton.from_names(names, sigmas=category.sigmas), BODY_LIMBS)


def declared_skeleton(category: Category, notes: list[str]) -> Skeleton:
    """The category's joints, limbs, sigmas and sides. What has to be assumed goes to `notes`."""
    skeleton = Skeleton.from_names(category.keypoints or (), sigmas=category.sigmas)
    measured = category.sigmas is None and len(skeleton.guessed_sigmas) < len(skeleton)
    if measured and not PEOPLE.search(category.name):
        notes.append(
            f"Joints with human names have the OKS sigmas that were measured on people. If "
            f"{category.name!r} is no person, they are a guess; give the category `sigmas`."
        )
    skeleton = replace(skeleton, flip_pairs=_flip_pairs(category, skeleton))
    pairs = category.skeleton or []
    ends = {end for pair in pairs for end in pair}
    first = 0 if 0 in ends else 1  # COCO counts joints from 1, and some tools from 0.
    names = dict(enumerate(skeleton.joints, first))
    if ends and ends <= names.keys():
        if first == 0:
            notes.append("`skeleton` counts joints from 0, where COCO counts from 1.")
        return replace(skeleton, limbs=tuple((names[a], names[b]) for a, b in pairs if a != b))
    if len(skeleton) == 1:
        return skeleton
    skeleton = with_limbs(skeleton, BODY_LIMBS)
    fault = "refers to joints that do not exist" if ends else "is missing or empty"
    notes.append(f"`skeleton` {fault}; {len(skeleton.limbs)} limbs follow from the joints' names.")
    return skeleton


def _flip_pairs(category: Category, skeleton: Skeleton) -> tuple[tuple[str, str], ...] | None:
    """The declared pairs, by name. Tools fill these fields with none where nobody has set them."""
    count, order = len(skeleton), category.flip_idx or []
    if order and len(order) != count:
        raise InputError(f"`flip_idx` has {len(order)} entries, for {count} joints")
    first = int(sorted(order) == list(range(1, count + 1)))
    pairs: list[tuple[Any, Any]] = [(n, other - first) for n, other in enumerate(order)]
    names: dict[Any, str] = dict(enumerate(skeleton.joints))

    def meant(end: int | str) -> int | str:
        """A joint's name, or else an index, which some files hold as text."""
        if isinstance(end, str) and canonical_name(end) in skeleton.joints:
            return canonical_name(end)
        return int(end) if re.fullmatch(r"[0-9]{1,9}", str(end)) else end

    declared = [(meant(a), meant(b)) for a, b in category.flip_pairs or ()]
    shift = _first_index(
        [(a, b) for a, b in declared if isinstance(a, int) and isinstance(b, int)], skeleton.joints
    )
    for pair in declared:
        one, other = (end - shift if isinstance(end, int) else end for end in pair)
        pairs.append((one, other))
    names |= {joint: joint for joint in skeleton.joints}
    if unknown := [end for pair in pairs for end in pair if end not in names]:
        raise InputError(f"`flip_pairs` or `flip_idx` has {unknown[0]!r}, which is not a joint")
    ordered = (sorted([names[a], names[b]], key=skeleton.joints.index) for a, b in pairs)
    return tuple(dict.fromkeys((a, b) for a, b in ordered if a != b)) or None


def _first_index(pairs: list[tuple[int, int]], joints: tuple[str, ...]) -> int:
    """0, as is usual; or 1 if only that fits, or if it pairs names that are far more alike."""
    ends = {end for pair in pairs for end in pair}
    if not ends or not ends <= set(range(1, len(joints) + 1)):
        return 0
    if len(joints) in ends:
        return 1
    from_0, from_1 = (
        sum(SequenceMatcher(a=joints[a - first], b=joints[b - first]).ratio() for a, b in pairs)
        for first in (0, 1)
    )
    return int(from_1 - from_0 > 0.15 * len(pairs))
