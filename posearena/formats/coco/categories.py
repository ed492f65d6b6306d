"""Which category of a COCO file holds the poses, and the skeleton that it declares."""

from dataclasses import replace

from posearena.errors import InputError
from posearena.formats.coco.records import Category, Dataset, numbers_in
from posearena.structures import COCO, Skeleton

_BODY_LIMBS = (
    *COCO.limbs,
    ("head_top", "head_bottom"),
    ("head_bottom", "left_shoulder"),
    ("head_bottom", "right_shoulder"),
)
_CROWDPOSE_NAMES = {"head": "head_top", "top_head": "head_top", "neck": "head_bottom"}


def _with_body_limbs(skeleton: Skeleton) -> Skeleton:
    joints = set(skeleton.joints)
    return replace(skeleton, limbs=tuple(limb for limb in _BODY_LIMBS if joints >= set(limb)))


CROWDPOSE = _with_body_limbs(Skeleton.from_names([*COCO.joints[5:], "head_top", "head_bottom"]))


def pose_category(dataset: Dataset, notes: list[str]) -> Category:
    """The category that has keypoints. Exports add others, such as an empty parent."""
    candidates = [category for category in dataset.categories if category.keypoints]
    if not candidates:
        return _unnamed_coco_category(dataset, notes)
    if len(candidates) > 1:
        used = {str(record.category_id) for record in dataset.annotations}
        candidates = [c for c in candidates if str(c.id) in used] or candidates[-1:]
    candidates = [c for c in candidates if c.name.lower() == "person"] or candidates
    if len(candidates) > 1:
        names = ", ".join(repr(category.name) for category in candidates)
        raise InputError(
            f"the categories {names} all have poses, and a model learns one kind. "
            "Merge them, or name the one to use 'person'"
        )
    return candidates[0]


def _unnamed_coco_category(dataset: Dataset, notes: list[str]) -> Category:
    posed = next((record for record in dataset.annotations if numbers_in(record.keypoints)), None)
    if posed is None:
        raise InputError(
            "neither categories nor annotations have `keypoints`, so the file holds no poses. In a "
            "labelling tool, label skeletons rather than loose points, and export COCO Keypoints"
        )
    if numbers_in(posed.keypoints) != 3 * len(COCO):
        raise InputError("no category names the joints: list them in its `keypoints`")
    notes.append("No category names the joints; they are taken to be COCO's, in its order.")
    id = 1 if posed.category_id is None else posed.category_id
    return Category(id, keypoints=list(COCO.joints), skeleton=(COCO.limb_ends + 1).tolist())


def crowdpose_skeleton(category: Category) -> Skeleton:
    """CrowdPose's files carry COCO's limbs, which do not fit their joints."""
    names = [_CROWDPOSE_NAMES.get(name, name) for name in category.keypoints or ()]
    return _with_body_limbs(Skeleton.from_names(names, sigmas=category.sigmas))


def declared_skeleton(category: Category, notes: list[str]) -> Skeleton:
    """The category's joints, limbs and sigmas. What has to be assumed is added to `notes`."""
    skeleton = Skeleton.from_names(category.keypoints or (), sigmas=category.sigmas)
    pairs = category.skeleton or []
    ends = {end for pair in pairs for end in pair}
    first = 0 if 0 in ends else 1  # COCO counts joints from 1, and some tools from 0.
    names = dict(enumerate(skeleton.joints, first))
    if ends and ends <= names.keys():
        if first == 0:
            notes.append("`skeleton` counts joints from 0, where COCO counts from 1.")
        return replace(skeleton, limbs=tuple((names[a], names[b]) for a, b in pairs if a != b))
    skeleton = _with_body_limbs(skeleton)
    fault = "refers to joints that do not exist" if ends else "is missing or empty"
    notes.append(f"`skeleton` {fault}; {len(skeleton.limbs)} limbs follow from the joints' names.")
    return skeleton
