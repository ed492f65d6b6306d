"""COCO records as the annotation table, with the fields that a file leaves out derived."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats.coco import categories
from posearena.formats.coco.records import Annotation, Dataset, Image, as_array, corners
from posearena.structures import Annotations, Images, People

AREA_PER_BOX = 0.53  # The share of its box that a person's mask covers on average in COCO.

Numbered = dict[int, Annotation]  # By position in the file, for messages.

_NUMBERS = msgspec.json.Decoder(tuple[float, ...] | None, strict=False)


def tabulate(dataset: Dataset) -> Annotations:
    notes: list[str] = []
    category = categories.pose_category(dataset)
    images = _images(dataset.images)
    crowdpose = images.crowd_index is not None
    if crowdpose:
        skeleton = categories.crowdpose_skeleton(category)
    else:
        skeleton = categories.declared_skeleton(category, notes)
    owners, records = _select(dataset, str(category.id), notes)
    people = _people(owners, records, len(skeleton), notes)

    counted_zero = np.array([record.num_keypoints == 0 for record in records.values()], bool)
    if crowdpose:  # Its kit believes `num_keypoints`, which often leaves out hidden joints.
        people = replace(people, unscored=counted_zero)
    elif stale := np.count_nonzero(counted_zero & people.posed):
        notes.append(
            f"{stale:,} people have labelled joints but `num_keypoints` 0; they are scored, "
            "where pycocotools would ignore them"
        )
    protocol = "crowdpose" if crowdpose else "coco"
    return Annotations(
        skeleton, images, people, protocol=protocol, category_id=category.id, notes=tuple(notes)
    )


def _images(records: list[Image]) -> Images:
    ids = np.array([record.id for record in records] or np.zeros(0, np.int64))
    if ids.dtype != np.int64:
        ids = np.array([str(record.id) for record in records])
    if len(set(ids.tolist())) < len(ids):
        [(twice, _)] = Counter(ids.tolist()).most_common(1)
        raise InputError(f"`images` lists the id {twice!r} more than once")
    files = np.array([record.file_name.replace("\\", "/") for record in records], str)
    sizes = [(record.width or 0, record.height or 0) for record in records]
    crowd_index = np.array([record.crowd_index for record in records], float)
    return Images(
        ids,
        files,
        np.array(sizes, np.int64).reshape(-1, 2),
        crowd_index=crowd_index if records and np.isfinite(crowd_index).all() else None,
    )


def _select(dataset: Dataset, category: str, notes: list[str]) -> tuple[np.ndarray, Numbered]:
    """The category's records in image order, and (N,) the row of each one's image."""
    rows = {str(image.id): row for row, image in enumerate(dataset.images)}
    records = dataset.annotations
    owners = np.array([rows.get(str(record.image_id), -1) for record in records], np.int64)
    wanted = np.array([str(r.category_id) in (category, "None") for r in records], bool)
    if others := np.count_nonzero(~wanted):
        notes.append(f"{others:,} annotations are not of category {category} and are left out")
    if len(strays := np.flatnonzero(wanted & (owners < 0))):
        first = f"`$.annotations[{strays[0]}]` is for image {records[strays[0]].image_id!r}"
        if len(strays) == wanted.sum():
            raise InputError(f"no annotation belongs to a listed image: {first}")
        notes.append(f"{len(strays):,} annotations of unlisted images are left out: {first}")
    kept = np.flatnonzero(wanted & (owners >= 0))
    kept = kept[owners[kept].argsort(kind="stable")]
    return owners[kept], {number: records[number] for number in kept.tolist()}


def _people(owners: np.ndarray, records: Numbered, num_joints: int, notes: list[str]) -> People:
    width = 3 * num_joints
    triples = as_array(_keypoints(records, width), width, "`$.annotations[{}].keypoints`")
    triples = triples.reshape(-1, num_joints, 3)
    joints, flags = triples[..., :2], triples[..., 2]
    visibility = (flags > 0).astype(np.uint8) + (flags >= 2)
    if odd := np.count_nonzero((flags != visibility).any(axis=1)):
        notes.append(f"{odd:,} people have flags other than 0, 1 and 2; above 0 means labelled")

    boxes = _boxes(records, joints, visibility > 0, notes)
    areas = np.array([record.area for record in records.values()], float)
    unusable = ~np.isfinite(areas) | ((areas <= 0) & visibility.any(axis=1))
    if unusable.any():
        sides = boxes[unusable, 2:] - boxes[unusable, :2]
        areas[unusable] = np.maximum(AREA_PER_BOX * sides.prod(axis=1), 1)
        notes.append(f"{unusable.sum():,} people have no `area`; it is {AREA_PER_BOX} of the box")
    crowd = np.array([bool(record.iscrowd) for record in records.values()], bool)
    return People(owners, joints, visibility, boxes, areas, crowd)


def _keypoints(records: Numbered, width: int) -> Iterator[tuple[int, tuple[float, ...]]]:
    unlabelled = (0.0,) * width
    for number, record in records.items():
        try:
            yield number, _NUMBERS.decode(record.keypoints) or unlabelled
        except msgspec.DecodeError as error:
            raise InputError(f"`$.annotations[{number}].keypoints`: {error}") from None


def _boxes(
    records: Numbered, joints: np.ndarray, labelled: np.ndarray, notes: list[str]
) -> np.ndarray:
    """(N, 4) the file's boxes, or the extent of the labelled joints where it has none."""
    listed = ((number, record.bbox or (0, 0, 0, 0)) for number, record in records.items())
    sized = as_array(listed, 4, "`$.annotations[{}].bbox`")
    boxes = corners(sized)
    absent = (sized[:, 2:] <= 0).any(axis=1) & labelled.any(axis=1)
    if absent.any():
        points = np.where(labelled[absent, :, None], joints[absent], np.nan)
        boxes[absent] = np.hstack([np.nanmin(points, axis=1), np.nanmax(points, axis=1)])
        notes.append(f"{absent.sum():,} people have no `bbox`; it is the extent of their joints")
    return boxes
