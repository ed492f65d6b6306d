"""COCO result files: a list of poses or boxes, each with its image's id and a score."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.coco.records import (
    NULL,
    Result,
    Selection,
    category_ids,
    corners,
    flat_rows,
    image_rows,
    numbers_in,
    origin_and_size,
    positions,
)
from posearena.formats.jsonfiles import naming, read_json
from posearena.formats.records import as_dicts
from posearena.progress import say
from posearena.structures import Annotations, Poses


def read_results(path: Path, truth: Annotations) -> Sequence[Poses]:
    """The poses of each of the truth's images, on its skeleton.

    The format has no absent joints: `0, 0, 0` is a joint at the origin with score 0. As in
    pycocotools, boxes are read only if the first result has one.
    """
    listed = read_json(path, list[Result], strict=False)
    count = len(truth.skeleton)
    with naming(path):
        if listed and numbers_in(listed[0].bbox) and all(r.keypoints == NULL for r in listed):
            raise InputError(
                "holds boxes and no `keypoints`; `evaluate --protocol boxes` scores it"
            )
        records = _select(listed, truth)
        triples = records.lists("keypoints", 3 * count).reshape(-1, count, 3)
        boxed = listed and numbers_in(listed[0].bbox)
        boxes = corners(records.lists("bbox", 4)) if boxed else None
        poses = Poses(positions(triples), triples[..., 2].copy(), _scores(records), boxes)
    return poses.split(records.image, len(truth))


def read_boxes(path: Path, truth: Annotations) -> list[np.ndarray]:
    """A detector's (N, 5) x1, y1, x2, y2, score for each of the truth's images."""
    listed = read_json(path, list[Result], strict=False)
    with naming(path):
        records = _select(listed, truth)
        boxes = np.column_stack([corners(records.lists("bbox", 4)), _scores(records)])
    return np.split(boxes, records.image.searchsorted(np.arange(len(truth))))[1:]


def write_results(path: Path, truth: Annotations, poses: list[Poses]) -> None:
    """Write each image's poses, which are on the truth's skeleton.

    Boxes are left out, because pycocotools would take a pose's size from them. But a
    detector's people, who have nothing else, are written as boxes.
    """
    if all(found.boxes is not None and not found.present.any() for found in poses):
        return write_boxes(path, truth, [found.scored_boxes for found in poses])
    results = []
    for id, found in zip(truth.images.ids.tolist(), poses, strict=True):
        triples = np.dstack([completed(found).joints, found.joint_scores * found.present])
        results += as_dicts(
            image_id=np.full(len(found), id),
            category_id=np.full(len(found), truth.category_id),
            keypoints=flat_rows(triples),
            score=found.scores,
        )
    write_json(path, results)


def write_boxes(path: Path, truth: Annotations, boxes: list[np.ndarray]) -> None:
    """Write a detector's (N, 5) x1, y1, x2, y2, score for each of the truth's images."""
    results = []
    for id, found in zip(truth.images.ids.tolist(), boxes, strict=True):
        results += as_dicts(
            image_id=np.full(len(found), id),
            category_id=np.full(len(found), truth.category_id),
            bbox=origin_and_size(found[:, :4]),
            score=found[:, 4],
        )
    write_json(path, results)


def completed(poses: Poses) -> Poses:
    """Float64 poses with each absent joint amid the others, where it leaves their extent alone."""
    joints, present = poses.joints.astype(float, copy=False), poses.present[..., None]
    if not present.all():
        centres = np.nansum(joints, axis=1) / present.sum(axis=1).clip(1)
        joints = np.where(present, joints, centres[:, None])
    return replace(poses, joints=joints)


def _select(records: list[Result], truth: Annotations) -> Selection:
    image = image_rows(records, truth.images.ids)
    if len(strays := np.flatnonzero(image < 0)):
        raise InputError(
            f"`$[{strays[0]}]` is for image {records[strays[0]].image_id!r}, which the annotations "
            f"do not list ({len(strays):,} of {len(records):,} results are for such images)"
        )
    return Selection(
        records, np.where(_are_people(records, str(truth.category_id)), image, -1), "$"
    )


def _are_people(records: list[Result], category: str) -> np.ndarray:
    """(N,) which results are of the category. In a file of just one, all are, whatever its id."""
    found = category_ids(records)
    if len(found) <= 1:
        if found - {category}:
            say(f"Reading the results' category {min(found)} as the annotations' {category}")
        return np.ones(len(records), bool)
    if category not in found:
        raise InputError(f"none of its {len(found)} categories is the annotations' {category}")
    return np.array([str(record.category_id) == category for record in records])


def _scores(records: Selection) -> np.ndarray:
    return records.finite("score", records.values("score", float))
