"""One PoseTrack 2018 or PoseTrack21 sequence: COCO's three lists, with heads and track ids."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.clips import Clip, track_ids
from posearena.formats.coco_records import category_record, corners, origin_and_size
from posearena.formats.records import NO_BOX, Records, as_dicts, listed_images
from posearena.formats.skeletons import POSETRACK17, POSETRACK18, human_skeleton
from posearena.structures import Annotations, People, Poses

Numbers = tuple[float, ...]


class Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0
    is_labeled: bool | int = False
    has_labeled_person: bool | int | None = None
    ignore_regions_x: tuple[Numbers, ...] = ()
    ignore_regions_y: tuple[Numbers, ...] = ()


class Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    keypoints: Numbers = ()
    scores: Numbers | None = None
    score: float | None = None
    track_id: float | None = None
    bbox: Numbers | None = None
    bbox_head: Numbers | None = None


class Category(msgspec.Struct, gc=False):
    keypoints: tuple[str, ...] = ()


def parse(
    images: Sequence[Image],
    people: Sequence[Annotation],
    categories: Sequence[Category],
    path: Path,
) -> Clip:
    names = next((kind.keypoints for kind in categories if kind.keypoints), POSETRACK18.joints)
    with naming(path):
        skeleton = _skeleton(names)
    rows = {str(image.id): row for row, image in enumerate(images)}
    if len(rows) < len(images):
        twice = next(image for row, image in enumerate(images) if rows[str(image.id)] != row)
        raise InputError(f"{path}: two images have the id {twice.id}")
    for position, person in enumerate(people):
        if fault := _fault(person, len(skeleton), rows):
            raise InputError(f"{path}: annotations[{position}] {fault}")
    frames = listed_images(
        [image.file_name.replace("\\", "/") for image in images],
        ids=np.array([image.id for image in images]),
        sizes=np.array([(image.width, image.height) for image in images], np.int64).reshape(-1, 2),
        labelled=np.array([image.is_labeled for image in images], bool),
    )
    is_2021 = any(image.has_labeled_person is not None for image in images)
    records = _records(people, [rows[str(person.image_id)] for person in people], len(skeleton))
    if is_2021:  # It marks an absent joint by any position that is not positive.
        records.joints[(records.joints <= 0).any(axis=2)] = np.nan
    format = "posetrack21" if is_2021 else "posetrack18"
    return Clip(format, skeleton, frames, records, _polygons(images, path))


_skeleton = cache(human_skeleton)


def _fault(person: Annotation, num_joints: int, rows: dict[str, int]) -> str:
    if str(person.image_id) not in rows:
        return f"is for image {person.image_id}, which the file does not list"
    for name, values, length in (
        ("keypoints", person.keypoints, 3 * num_joints),
        ("scores", person.scores, num_joints),
        ("bbox", person.bbox, 4),
        ("bbox_head", person.bbox_head, 4),
    ):
        if values and len(values) != length:
            return f"has {len(values)} numbers in {name!r} instead of {length}"
    return ""


def _matrix(rows: list[Numbers | None], missing: Numbers) -> np.ndarray:
    values = chain.from_iterable([row or missing for row in rows])
    return np.fromiter(values, np.float64, len(rows) * len(missing)).reshape(-1, len(missing))


def _records(people: Sequence[Annotation], rows: list[int], num_joints: int) -> Records:
    slots = _matrix([person.keypoints for person in people], (0,) * 3 * num_joints)
    slots = slots.reshape(-1, num_joints, 3)
    return Records.of(
        rows,
        # Only three zeros mean absent: a flag of 0 alone is a hidden joint.
        np.where(slots.any(axis=2, keepdims=True), slots[..., :2], np.nan),
        visible=slots[..., 2] > 0,
        joint_scores=_matrix([person.scores for person in people], (np.nan,) * num_joints),
        scores=np.array([person.score for person in people], np.float64),
        boxes=corners(_matrix([person.bbox for person in people], NO_BOX)),
        head_boxes=corners(_matrix([person.bbox_head for person in people], NO_BOX)),
        track_ids=np.array([person.track_id for person in people], np.float64),
    )


def _polygons(images: Sequence[Image], path: Path) -> list[tuple[int, np.ndarray]]:
    polygons = []
    for row, image in enumerate(images):
        xs, ys = image.ignore_regions_x, image.ignore_regions_y
        if list(map(len, xs)) != list(map(len, ys)):
            raise InputError(f"{path}: images[{row}] has unequal 'ignore_regions_x' and '_y'")
        polygons += [(row, np.array(vertices).T) for vertices in zip(xs, ys, strict=True)]
    return polygons


def document(truth: Annotations, rows: range, poses: Sequence[Poses] | None) -> dict[str, Any]:
    """These frames as JSON values: with `poses` as results, and without as labels."""
    # PoseTrack21's kit reads slots by position, so its joints always get their usual places.
    skeleton = POSETRACK18 if truth.skeleton.joints == POSETRACK17.joints else truth.skeleton
    images = []
    annotations: list[dict[str, Any]] = []
    for row in rows:
        image = _image(truth, row, len(rows))
        if poses is None:
            people = _true_people(truth.people_in(row), truth.format)
        else:
            people = _found_people(poses[row].converted(truth.skeleton, skeleton))
        for person in people:
            link = {"id": len(annotations) + 1, "image_id": image["id"], "category_id": 1}
            annotations.append(link | person)
        images.append(image)
    return {"images": images, "annotations": annotations, "categories": [category_record(skeleton)]}


def _image(truth: Annotations, row: int, num_frames: int) -> dict[str, Any]:
    images = truth.images
    assert images.sequences is not None
    polygons = truth.ignore_regions_in(row)
    image = {
        "id": images.ids[row].item(),
        "frame_id": images.ids[row].item(),
        "file_name": str(images.files[row]),
        "vid_id": str(images.sequences[row]).partition("_")[0],
        "nframes": num_frames,
        "is_labeled": images.labelled is None or bool(images.labelled[row]),
        "ignore_regions_x": [polygon[:, 0].tolist() for polygon in polygons],
        "ignore_regions_y": [polygon[:, 1].tolist() for polygon in polygons],
    }
    if images.sizes[row].all():
        image["width"], image["height"] = images.sizes[row].tolist()
    if truth.format == "posetrack21":
        image |= {"image_id": image["id"], "has_labeled_person": len(truth.people_in(row)) > 0}
    return image


def _found_people(poses: Poses) -> list[dict[str, Any]]:
    slots = np.dstack([np.nan_to_num(poses.joints), poses.present])
    return as_dicts(
        track_id=track_ids(poses.track_ids, len(poses)),
        keypoints=slots.reshape(len(poses), 3 * slots.shape[1]),
        scores=poses.joint_scores,
        score=poses.scores,
        **{} if poses.boxes is None else {"bbox": origin_and_size(poses.boxes)},
    )


def _true_people(people: People, format: str) -> list[dict[str, Any]]:
    assert people.head_boxes is not None
    records = _found_people(people.as_poses())
    heads = origin_and_size(people.head_boxes[people.posed]).tolist()
    for record, head in zip(records, heads, strict=True):
        del record["score"]
        record |= {"scores": [], "bbox_head": head}
        if format == "posetrack21":
            record["person_id"] = record["track_id"]
    return records
