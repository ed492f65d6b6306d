"""COCO records as the annotation table, with the fields that a file leaves out derived.

Functions here append to `notes` whatever they derive or leave out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats import repairs
from posearena.formats.coco import categories, videos
from posearena.formats.coco_fields import Selection, track_ids_in
from posearena.formats.coco_records import (
    NULL,
    Dataset,
    Image,
    category_ids,
    corners,
    image_rows,
    positions,
)
from posearena.formats.repairs.sizes import AREA_PER_BOX
from posearena.formats.supplement import KEY, Supplement
from posearena.formats.wholebody import PARTS, WHOLEBODY
from posearena.structures import COCO, Annotations, Category, Images, People
from posearena.structures.annotations import noun_of
from posearena.structures.boxes import box_areas, box_iou
from posearena.wording import counted


def tabulate(dataset: Dataset, chosen: str | None = None) -> Annotations:
    """The table of every category that has poses, or of the `chosen` one."""
    notes: list[str] = []
    images, tracks = image_table(dataset.images), videos.track_texts(dataset.annotations)
    if tracks is not None:
        images, assumed = videos.as_sequences(images, dataset.images)
    crowdpose = images.crowd_index is not None
    (category, *others), unchosen = categories.pose_categories(dataset, chosen, notes)
    if crowdpose:
        skeleton = categories.crowdpose_skeleton(category)
    else:
        skeleton = categories.declared_skeleton(category, notes)
    parts = {"keypoints": len(skeleton)}
    if skeleton.joints == COCO.joints and any(r.face_kpts != NULL for r in dataset.annotations):
        skeleton, parts = WHOLEBODY, PARTS
    wanted = [str(each.id) for each in (category, *others)]
    records = _select(dataset, images.ids, wanted, notes)
    named = tuple(Category(c.id, c.name or "person") for c in (category, *others, *unchosen))
    scored, left_out = named[: len(wanted)], named[len(wanted) :]
    people = _people(records, parts, crowdpose, notes, noun_of(scored))
    if tracks is not None:
        people = replace(people, track_ids=track_ids_in(records.of(tracks)))
    if others:
        places = {id: place for place, id in enumerate(wanted)}
        kinds = [places.get(str(id), 0) for id in records.values("category_id", object)]
        people = replace(people, category=np.array(kinds, np.int64))
    table = repairs.with_usable_joints(
        Annotations(
            skeleton,
            images,
            people,
            protocol="crowdpose" if crowdpose else "coco",
            categories=scored,
            other_categories=left_out,
            notes=tuple(notes),
            frame_rates={} if tracks is None else videos.frame_rates(dataset.videos),
        )
    )
    if crowdpose:  # Its kit has no areas but these.
        boxes = corners(table.people.boxes)
        areas = np.maximum(AREA_PER_BOX * box_areas(boxes), 1)
        table = replace(table, people=replace(table.people, boxes=boxes, areas=areas))
    else:
        table = repairs.with_usable_sizes(table)
    if b'"Label Studio"' in bytes(dataset.info):
        _refuse_lost_poses(dataset, table, [str(each.id) for each in named])
    table = table if tracks is None else videos.with_usable_tracks(table, assumed)
    return _supplement(dataset.info).marked(table)


def _supplement(info: msgspec.Raw) -> Supplement:
    """COCO has fields for all of it but the mark of a model's labels."""
    fields = msgspec.json.decode(info) if KEY.encode() in bytes(info) else None
    return Supplement.parse(fields.get(KEY) if isinstance(fields, dict) else None)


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


def _select(dataset: Dataset, ids: np.ndarray, kinds: list[str], notes: list[str]) -> Selection:
    """These categories' annotations of the listed images."""
    records, category = dataset.annotations, " or ".join(kinds)
    image = image_rows(records, ids)
    wanted = np.ones(len(records), bool)
    if category_ids(records).difference(kinds):
        wanted[:] = [r.category_id is None or str(r.category_id) in kinds for r in records]
    if others := np.count_nonzero(~wanted):
        if others == len(records):
            raise InputError(
                f"no annotation is of category {category}, the one that lists `keypoints`: "
                f"`$.annotations[0].category_id` is {records[0].category_id!r}"
            )
        notes.append(
            counted(others, "annotation", f"is|are not of category {category} and is|are left out.")
        )
    if len(strays := np.flatnonzero(wanted & (image < 0))):
        first = f"`$.annotations[{strays[0]}]` is for image {records[strays[0]].image_id!r}"
        if len(strays) == wanted.sum():
            raise InputError(f"no annotation belongs to a listed image: {first}")
        notes.append(
            counted(len(strays), "annotation", "of unlisted images is|are left out") + f": {first}."
        )
    return Selection(records, np.where(wanted, image, -1), "$.annotations")


def _people(
    records: Selection, parts: dict[str, int], crowdpose: bool, notes: list[str], noun: str
) -> People:
    """As the file has them: `boxes` holds its four numbers, and `areas` NaN where it has none."""
    triples = records.triples(parts, optional=True)
    if (unknown := np.isnan(triples)).any():
        triples[..., 2][unknown[..., 2]] = 2
        triples[unknown[..., :2].any(axis=2)] = 0
    flags = triples[..., 2].copy()
    visibility = (flags > 0).astype(np.uint8) + (flags >= 2)
    # COCO-WholeBody's own flags are confidences.
    if parts != PARTS and (odd := np.count_nonzero((flags != visibility).any(axis=1))):
        notes.append(
            counted(odd, noun, "has|have flags other than 0, 1 and 2; above 0 means labelled.")
        )
    people = People(
        records.image,
        positions(triples),
        visibility,
        records.lists("bbox", 4, optional=True),
        records.values("area", float),
        records.values("iscrowd", bool),
    )
    counted_zero = records.values("num_keypoints", float) == 0
    if crowdpose:  # Its kit believes `num_keypoints`, which leaves out hidden joints.
        return replace(people, unscored=counted_zero)
    if stale := np.count_nonzero(counted_zero & people.posed):
        notes.append(
            counted(stale, noun, "has|have labelled joints but `num_keypoints` 0.")
            + " Such bodies are scored, where pycocotools would ignore them."
        )
    return people


def _refuse_lost_poses(dataset: Dataset, table: Annotations, posed: list[str]) -> None:
    """Label Studio's COCO export keeps each body's box, but only one pose in each picture."""
    records, rows = dataset.annotations, image_rows(dataset.annotations, table.images.ids)
    for category in sorted(category_ids(records).difference(posed)):
        own = [str(record.category_id) == category for record in records]
        drawn = Selection(records, np.where(own, rows, -1), "$.annotations")
        boxes = corners(drawn.lists("bbox", 4, optional=True))
        spans = (table.people_in(row).spans for row in drawn.image)
        if not any((box_iou(*pair) > 0.3).any() for pair in zip(boxes, spans, strict=True)):
            continue  # These boxes are of other things.
        bodies, poses = (
            np.bincount(of.image, minlength=len(table)) for of in (drawn, table.people)
        )
        if len(short := np.flatnonzero((poses == 1) & (bodies > 1))):
            raise InputError(
                f"{table.images.files[short[0]]} has {bodies[short[0]]} bodies' boxes but one "
                "pose, since Label Studio's COCO export keeps only one for each picture. The other "
                f"poses of {counted(len(short), 'such picture')} are lost; write an annotation for "
                "each body"
            )
