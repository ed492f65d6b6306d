"""The annotation table as a COCO keypoint file, and as a dataset of such files."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posearena.files import write_json
from posearena.formats.base import Layout
from posearena.formats.coco.categories import CROWDPOSE
from posearena.formats.coco_records import category_record, flat_rows, origin_and_size
from posearena.formats.records import as_dicts
from posearena.outputs import Kind, opens_with
from posearena.structures import COCO, Annotations, Images, People, Skeleton
from posearena.structures.boxes import box_areas


def write_annotations(path: Path, annotations: Annotations, info: dict | None = None) -> None:
    """Write a COCO file, or a CrowdPose one if the images have a crowd index."""
    images, category = annotations.images, annotations.categories[0].id
    dataset = {
        "info": info or {},
        "images": _image_records(images),
        "annotations": _person_records(annotations.people, images.ids, category),
        "categories": [_declared(annotations.skeleton, category)],
    }
    write_json(path, dataset)


def annotations_kind(name: str, description: str) -> Kind:
    """Files that `write_annotations` wrote with an `info` whose `description` begins so."""
    opening = re.escape(f'{{"info":{{"description":"{description}'.encode())
    return Kind(name, (".json",), opens_with(opening))


def _person_records(people: People, image_ids: np.ndarray, category: int | str) -> list[dict]:
    labelled = people.visibility > 0
    triples = np.dstack([np.where(labelled[..., None], people.joints, 0), people.visibility])
    counts = labelled.sum(axis=1)
    return as_dicts(
        id=np.arange(len(people)) + 1,  # pycocotools takes id 0 for "unmatched".
        image_id=image_ids[people.image],
        category_id=np.full(len(people), category),
        keypoints=flat_rows(triples),
        num_keypoints=counts if people.unscored is None else counts * ~people.unscored,
        bbox=origin_and_size(people.boxes),
        area=people.areas,
        iscrowd=people.crowd.astype(int),
    )


def _image_records(images: Images) -> list[dict]:
    crowding = {} if images.crowd_index is None else {"crowdIndex": images.crowd_index}
    width, height = images.sizes.T
    return as_dicts(id=images.ids, file_name=images.files, width=width, height=height, **crowding)


def _declared(skeleton: Skeleton, id: int | str) -> dict[str, Any]:
    record = category_record(skeleton, id)
    if skeleton.flip_pairs:
        record["flip_pairs"] = skeleton.flip_pairs
    # Writing a guessed sigma down would hide that it is a guess.
    implied = skeleton.sigmas == Skeleton.from_names(skeleton.joints).sigmas
    return record if implied else record | {"sigmas": skeleton.sigmas}


def _write_dataset(
    file: str, change: Callable[[Annotations], Annotations], folder: Path, *splits: Annotations
) -> None:
    for split, truth in zip(("train", "val"), splits, strict=True):
        write_annotations(folder / file.format(split), change(truth))


def _with_crowd_index(truth: Annotations) -> Annotations:
    """CrowdPose's index: the mean over people of others' joints in their box per own joint."""
    index = np.zeros(len(truth))
    for row in np.unique(truth.people.image):
        people = truth.people_in(row)
        points, boxes = people.labelled_joints, people.boxes[:, None, None]
        inside = ((boxes[..., :2] <= points) & (points <= boxes[..., 2:])).all(axis=3).sum(axis=2)
        intruders = inside.sum(axis=1) - inside.diagonal()
        index[row] = np.mean(intruders / np.count_nonzero(people.visibility, axis=1))
    return replace(truth, images=replace(truth.images, crowd_index=index.round(2)))


def _with_box_areas(truth: Annotations) -> Annotations:
    """OCHuman's `area` is that of the box."""
    return replace(truth, people=replace(truth.people, areas=box_areas(truth.people.boxes)))


LAYOUTS = (
    Layout(
        "coco",
        COCO,
        partial(_write_dataset, "annotations/person_keypoints_{}.json", replace),
        "{split}",
    ),
    Layout(
        "crowdpose", CROWDPOSE, partial(_write_dataset, "json/crowdpose_{}.json", _with_crowd_index)
    ),
    Layout(
        "ochuman",
        COCO,
        partial(_write_dataset, "ochuman_coco_format_{}_range_0.00_1.00.json", _with_box_areas),
    ),
)
