"""COCO result files: a list of poses or boxes, each with its image's id and a score."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.coco.records import Result, as_array, corners
from posearena.formats.jsonfiles import read_json
from posearena.progress import say
from posearena.structures import Annotations, Poses


def read_results(path: Path, truth: Annotations) -> list[Poses]:
    """The poses of each of the truth's images, on its skeleton.

    The format has no absent joints: `0, 0, 0` is a joint at the origin with score 0. As in
    pycocotools, boxes are read only if the first result has one.
    """
    records, spans = _read(path, truth)
    width = 3 * len(truth.skeleton)
    keypoints = ((number, record.keypoints) for number, record in records.items())
    triples = as_array(keypoints, width, f"{path}: `$[{{}}].keypoints`")
    triples = triples.reshape(-1, len(truth.skeleton), 3)
    boxes = _boxes(path, records) if records and records[min(records)].bbox else None
    poses = Poses(triples[..., :2], triples[..., 2], _scores(path, records), boxes)
    return [poses[span] for span in spans]


def read_boxes(path: Path, truth: Annotations) -> list[np.ndarray]:
    """A detector's (N, 5) x1, y1, x2, y2, score for each of the truth's images."""
    records, spans = _read(path, truth)
    boxes = np.column_stack([_boxes(path, records), _scores(path, records)])
    return [boxes[span] for span in spans]


def write_results(path: Path, truth: Annotations, poses: list[Poses]) -> None:
    """Write each image's poses, which are on the truth's skeleton.

    Boxes are left out, because pycocotools would take a pose's size from them.
    """
    write_json(
        path,
        [
            {"image_id": id, "category_id": truth.category_id, "keypoints": row, "score": score}
            for id, found in zip(truth.images.ids.tolist(), poses, strict=True)
            for row, score in zip(keypoint_rows(found).tolist(), found.scores.tolist(), strict=True)
        ],
    )


def keypoint_rows(poses: Poses) -> np.ndarray:
    """(N, 3K) x, y, score. An absent joint goes amid the others, so the pose keeps its extent."""
    count, num_joints = poses.joint_scores.shape
    triples = np.dstack([poses.joints, poses.joint_scores]).astype(float, copy=False)
    if not (present := poses.present).all():
        centres = np.nansum(poses.joints, axis=1) / present.sum(axis=1, keepdims=True).clip(1)
        people, joints = np.nonzero(~present)
        triples[people, joints] = np.pad(centres, [(0, 0), (0, 1)])[people]
    return triples.reshape(count, 3 * num_joints)


def _read(path: Path, truth: Annotations) -> tuple[dict[int, Result], list[slice]]:
    """The results in image order, by position in the file, and each image's span of them."""
    records: list[Result] = read_json(path, list[Result], strict=False)
    rows = {str(id): row for row, id in enumerate(truth.images.ids.tolist())}
    owners = np.array([rows.get(str(record.image_id), -1) for record in records], np.int64)
    if len(strays := np.flatnonzero(owners < 0)):
        raise InputError(
            f"{path}: `$[{strays[0]}]` is for image {records[strays[0]].image_id!r}, which the "
            f"annotations do not list ({len(strays):,} of {len(records):,} results are like that)"
        )
    kept = np.flatnonzero(_in_category(path, records, str(truth.category_id)))
    kept = kept[owners[kept].argsort(kind="stable")]
    starts = owners[kept].searchsorted(np.arange(len(truth) + 1)).tolist()
    spans = [slice(start, stop) for start, stop in pairwise(starts)]
    return {number: records[number] for number in kept.tolist()}, spans


def _in_category(path: Path, records: list[Result], category: str) -> np.ndarray:
    """(N,) which results are people. A file of one category is, whatever id it gives them."""
    found = {str(id) for id in {record.category_id for record in records} if id is not None}
    if len(found) <= 1:
        if found - {category}:
            say(f"{path}: reading category {min(found)} as the annotations' category {category}")
        return np.ones(len(records), bool)
    if category not in found:
        raise InputError(f"{path}: none of its {len(found)} categories is {category}, the truth's")
    return np.array([str(record.category_id) == category for record in records])


def _scores(path: Path, records: dict[int, Result]) -> np.ndarray:
    scores = ((number, (record.score,)) for number, record in records.items())
    return as_array(scores, 1, f"{path}: `$[{{}}].score`")[:, 0]


def _boxes(path: Path, records: dict[int, Result]) -> np.ndarray:
    boxes = ((number, record.bbox or ()) for number, record in records.items())
    return corners(as_array(boxes, 4, f"{path}: `$[{{}}].bbox`"))
