"""COCO records as the annotation table, with the fields that a file leaves out derived.

Functions here append to `notes` whatever they derive or leave out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco import categories
from posearena.formats.coco.records import (
    Dataset,
    Image,
    Selection,
    box_areas,
    category_ids,
    corners,
    image_rows,
    positions,
)
from posearena.structures import Annotations, Images, People

AREA_PER_BOX = 0.53  # The share of a person's box that CrowdPose takes for the body.


def tabulate(dataset: Dataset) -> Annotations:
    notes: list[str] = []
    images = image_table(dataset.images)
    crowdpose = images.crowd_index is not None
    category = categories.pose_category(dataset, notes)
    if crowdpose:
        skeleton = categories.crowdpose_skeleton(category)
    else:
        skeleton = categories.declared_skeleton(category, notes)

    records = _select(dataset, images.ids, str(category.id), notes)
    joints, visibility = _joints(records, len(skeleton), notes)
    boxes = _boxes(records, joints, visibility > 0, notes)
    areas = np.maximum(AREA_PER_BOX * box_areas(boxes), 1)
    people = People(
        records.image, joints, visibility, boxes, areas, records.values("iscrowd", bool)
    )
    counted_zero = records.values("num_keypoints", float) == 0
    if crowdpose:  # Its kit believes `num_keypoints`, which leaves out hidden joints.
        people = replace(people, unscored=counted_zero)
    else:
        people = _with_listed_areas(people, records.values("area", float), notes)
        if stale := np.count_nonzero(counted_zero & people.posed):
            notes.append(
                f"{stale:,} people have labelled joints but `num_keypoints` 0; they are scored, "
                "where pycocotools would ignore them."
            )
    protocol = "crowdpose" if crowdpose else "coco"
    return Annotations(
        skeleton, images, people, protocol=protocol, category_id=category.id, notes=tuple(notes)
    )


def image_table(records: Sequence[Image]) -> Images:
    listed: list[Any] = [record.id for record in records]
    numbered = str not in map(type, listed) and max(map(abs, listed), default=0) < 2**63
    ids = np.array(listed, np.int64 if numbered else str)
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


def _select(dataset: Dataset, ids: np.ndarray, category: str, notes: list[str]) -> Selection:
    """The category's annotations of the listed images."""
    records = dataset.annotations
    image = image_rows(records, ids)
    wanted = np.ones(len(records), bool)
    if category_ids(records) - {category}:
        wanted[:] = [r.category_id is None or str(r.category_id) == category for r in records]
    if others := np.count_nonzero(~wanted):
        if others == len(records):
            raise InputError(
                f"no annotation is of category {category}, the one that lists `keypoints`: "
                f"`$.annotations[0].category_id` is {records[0].category_id!r}"
            )
        notes.append(f"{others:,} annotations are not of category {category} and are left out.")
    if len(strays := np.flatnonzero(wanted & (image < 0))):
        first = f"`$.annotations[{strays[0]}]` is for image {records[strays[0]].image_id!r}"
        if len(strays) == wanted.sum():
            raise InputError(f"no annotation belongs to a listed image: {first}")
        notes.append(f"{len(strays):,} annotations of unlisted images are left out: {first}.")
    return Selection(records, np.where(wanted, image, -1), "$.annotations")


def _joints(records: Selection, count: int, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """(N, K, 2) positions and (N, K) visibility."""
    triples = records.lists("keypoints", 3 * count, optional=True).reshape(-1, count, 3)
    flags = triples[..., 2].copy()
    visibility = (flags > 0).astype(np.uint8) + (flags >= 2)
    if odd := np.count_nonzero((flags != visibility).any(axis=1)):
        notes.append(f"{odd:,} people have flags other than 0, 1 and 2; above 0 means labelled.")
    return positions(triples), visibility


def _boxes(
    records: Selection, joints: np.ndarray, labelled: np.ndarray, notes: list[str]
) -> np.ndarray:
    """(N, 4) the file's boxes, or the extent of the labelled joints where it has none."""
    sized = records.lists("bbox", 4, optional=True)
    boxes = corners(sized)
    absent = (sized[:, 2:] <= 0).any(axis=1) & labelled.any(axis=1)
    if absent.any():
        points = np.where(labelled[absent, :, None], joints[absent], np.nan)
        boxes[absent] = np.hstack([np.nanmin(points, axis=1), np.nanmax(points, axis=1)])
        notes.append(f"{absent.sum():,} people have no `bbox`; it is the extent of their joints.")
    return boxes


def _with_listed_areas(people: People, listed: np.ndarray, notes: list[str]) -> People:
    """Prefer the file's areas to the estimated ones, except a zero: OKS divides by it."""
    usable = np.isfinite(listed) & ((listed > 0) | ~people.posed)
    if estimated := np.count_nonzero(~usable):
        notes.append(f"{estimated:,} people have no `area`; it is {AREA_PER_BOX} of their box.")
    return replace(people, areas=np.where(usable, listed, people.areas))
