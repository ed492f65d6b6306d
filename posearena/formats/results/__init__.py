"""COCO results: a list of poses, boxes or tracks, each with its image's id and a score.

They serve for pictures and videos, and for every format of labels that has no results of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from posearena.errors import InputError, naming
from posearena.files import write_json
from posearena.formats.coco_fields import Selection, numbers_in, track_ids_in
from posearena.formats.coco_records import (
    NULL,
    Result,
    corners,
    flat_rows,
    origin_and_size,
    positions,
)
from posearena.formats.records import as_dicts
from posearena.formats.repairs import are_fractions
from posearena.formats.results.category_ids import are_wanted, result_category
from posearena.formats.results.image_ids import refuse_stems_as_ids, result_rows
from posearena.formats.results.listing import read_listed
from posearena.formats.wholebody import PARTS, WHOLEBODY
from posearena.outputs import JSON, Kind, opens_with
from posearena.structures import Annotations, Poses
from posearena.structures.boxes import extents
from posearena.structures.rows import Split

Record = dict[str, Any]


def _kind(name: str, key: bytes) -> Kind:
    """Files whose records begin as ours do, with no spaces and with this key."""
    value = rb'(?:[^",\s]+|"(?:[^"\\]|\\.)*")'
    where = rb'\{"image_id":%s,(?:"(?:file_name|page|seconds)":%s,)*' % (value, value)
    return Kind(
        name, JSON, opens_with(rb'\[(?:\]\s*$|%s"category_id":%s,"%s":)' % (where, value, key))
    )


POSES = _kind("COCO keypoint results", b"keypoints")
BOXES = _kind("COCO box results", b"bbox")
TRACKS = _kind("COCO results with tracks", b"track_id")


def read_poses(path: Path, truth: Annotations) -> Sequence[Poses]:
    """The poses of each of the truth's images, on its skeleton.

    A joint is absent only if it is NaN or null: `0, 0, 0` is one at the origin with score 0. As in
    pycocotools, boxes are read only if the first result has one.
    """
    listed = read_listed(path)
    with naming(path):
        return poses_of(listed, truth, len(truth.skeleton))


def poses_of(listed: Sequence[Result], truth: Annotations, num_joints: int) -> Split[Poses]:
    """`read_poses`, of records that have so many joints each."""
    if listed and numbers_in(listed[0].bbox) and all(r.keypoints == NULL for r in listed):
        raise InputError("holds boxes and no `keypoints`; `evaluate --protocol boxes` scores it")
    in_parts = truth.skeleton == WHOLEBODY and listed and listed[0].face_kpts != NULL
    records = _select(listed, truth)
    triples = records.triples(PARTS if in_parts else {"keypoints": num_joints})
    if (unknown := np.isnan(triples)).any():
        triples[..., 2][unknown[..., 2]] = 1
        triples[absent := unknown[..., :2].any(axis=2)] = np.nan, np.nan, 0
        # Scripts with a slot for each animal fill an empty one with NaN.
        records = records.only(someone := ~absent.all(axis=1))
        triples = triples[someone]
    boxed = listed and numbers_in(listed[0].bbox)
    boxes = corners(records.lists("bbox", 4)) if boxed else None
    ids = None if truth.images.sequences is None else track_ids_in(records.column("track_id"))
    poses = Poses(positions(triples), triples[..., 2].copy(), _scores(records), boxes, ids)
    refuse_stems_as_ids(listed, records.image, lambda rows: extents(poses.joints[rows]), truth)
    return poses.split(records.image, len(truth))


def read_boxes(path: Path, truth: Annotations) -> list[np.ndarray]:
    """A detector's (N, 5) x1, y1, x2, y2, score for each of the truth's images."""
    listed = read_listed(path)
    with naming(path):
        records = _select(listed, truth)
        boxes = np.column_stack([corners(records.lists("bbox", 4)), _scores(records)])
        refuse_stems_as_ids(listed, records.image, lambda rows: boxes[rows, :4], truth)
        if are_fractions(boxes[:, :4].reshape(-1, 2, 2), np.ones((len(boxes), 2), bool)):
            raise InputError("every box is a fraction of its picture; give pixels")
    return np.split(boxes, records.image.searchsorted(np.arange(len(truth))))[1:]


def write_poses(path: Path, truth: Annotations, poses: Sequence[Poses]) -> None:
    """Write each image's poses, which are on the truth's skeleton.

    Boxes are left out, because pycocotools would take a pose's size from them. But a
    detector's people, who have nothing else, are written as boxes.
    """
    if any(map(len, poses)) and all(p.boxes is not None and not p.present.any() for p in poses):
        return write_boxes(path, truth, [found.scored_boxes for found in poses])
    parts = PARTS if truth.skeleton == WHOLEBODY else None
    images = zip(poses, _identities(truth), strict=True)
    write_json(path, [record for image in images for record in pose_records(*image, parts)])


def write_boxes(path: Path, truth: Annotations, boxes: Sequence[np.ndarray]) -> None:
    """Write a detector's (N, 5) x1, y1, x2, y2, score for each of the truth's images."""
    images = zip(boxes, _identities(truth), strict=True)
    write_json(path, [record for image in images for record in box_records(*image)])


def _identities(truth: Annotations) -> list[Record]:
    """Made-up ids mean nothing to a reader, so such pictures are named as well."""
    names = {} if truth.own_ids else {"file_name": truth.images.names}
    category = {"category_id": result_category(truth)}
    return [each | category for each in as_dicts(image_id=truth.images.ids, **names)]


def pose_records(
    poses: Poses, identity: Record, parts: Mapping[str, int] | None = None
) -> list[Record]:
    """One picture's poses. `parts` names the lists that hold so many joints each, if several do."""
    triples = np.dstack([completed(poses).joints, poses.joint_scores * poses.present])
    parts = parts or {"keypoints": triples.shape[1]}
    lists = map(flat_rows, np.split(triples, np.cumsum([*parts.values()])[:-1], axis=1))
    ids = {} if poses.track_ids is None else {"track_id": poses.track_ids}
    return _records(identity, **ids, **dict(zip(parts, lists, strict=True)), score=poses.scores)


def box_records(boxes: np.ndarray, identity: Record) -> list[Record]:
    """One picture's (N, 5) x1, y1, x2, y2, score."""
    return _records(identity, bbox=origin_and_size(boxes[:, :4]), score=boxes[:, 4])


def track_records(poses: Poses, identity: Record) -> list[Record]:
    """One frame's tracked poses. An absent joint is 0, 0, 0, and a filled one has the score 0."""
    assert poses.track_ids is not None
    triples = np.dstack([np.nan_to_num(poses.joints), poses.joint_scores]).round(3)
    filled = poses.present & (poses.joint_scores == 0)
    return _records(
        identity,
        track_id=poses.track_ids,
        keypoints=flat_rows(triples),
        filled=np.fromiter((np.flatnonzero(row).tolist() for row in filled), object, len(poses)),
        score=poses.scores,
    )


def _records(identity: Record, **columns: np.ndarray) -> list[Record]:
    """A record for each row. The order of the keys is what `_kind` knows our files by."""
    opening = identity | {"category_id": identity.get("category_id", 1)}
    return [opening | row for row in as_dicts(**columns)]


def completed(poses: Poses) -> Poses:
    """Float64 poses with each absent joint amid the others, where it leaves their extent alone."""
    joints, present = poses.joints.astype(float, copy=False), poses.present[..., None]
    if not present.all():
        centres = np.nansum(joints, axis=1) / present.sum(axis=1).clip(1)
        joints = np.where(present, joints, centres[:, None])
    return replace(poses, joints=joints)


def _select(records: Sequence[Result], truth: Annotations) -> Selection:
    rows = result_rows(records, truth)
    wanted = are_wanted(list(map(attrgetter("category_id"), records)), truth)
    return Selection(records, np.where(wanted, rows, -1), "$")


def _scores(records: Selection) -> np.ndarray:
    return records.finite("score", records.values("score", float))
