"""The annotation table as a COCO keypoint file, and as a dataset of such files."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.base import Layout
from posearena.formats.coco.categories import CROWDPOSE
from posearena.formats.coco_records import category_record, flat_rows, origin_and_size
from posearena.formats.details import Detail
from posearena.formats.picture_copies import copy_pictures, have_own_files
from posearena.formats.records import as_dicts
from posearena.formats.supplement import KEY, Supplement
from posearena.outputs import Kind, opens_with
from posearena.structures import COCO, Annotations, Category, Images, Skeleton
from posearena.structures.boxes import box_areas

HELD = ~(Detail.HEAD_BOXES | Detail.IGNORE_REGIONS)


def write_annotations(path: Path, annotations: Annotations, info: dict | None = None) -> None:
    """Write a COCO file, or a CrowdPose one if the images have a crowd index."""
    images, skeleton = annotations.images, annotations.skeleton
    dataset = {
        "info": info or {},
        "images": _image_records(images),
        "annotations": _person_records(annotations),
        "categories": [_declared(skeleton, category) for category in annotations.categories],
    }
    write_json(path, dataset)


def write_labels(path: Path, labels: Annotations) -> None:
    """`write_annotations`, with the pictures' paths from the file's own folder."""
    if not all(have_own_files(labels)):
        raise InputError(
            "a COCO file cannot name the frames of a video or a package. Give a folder, and they "
            "are saved in it"
        )
    start = os.path.relpath(labels.root.resolve(), path.resolve().parent)
    files = [
        Path(os.path.normpath(Path(start, n))).as_posix() for n in labels.images.files.tolist()
    ]
    _write_listed(path, replace(labels, images=replace(labels.images, files=np.array(files, str))))


def write_dataset(folder: Path, splits: Mapping[str, Annotations]) -> None:
    """In COCO's own layout, which CVAT imports as *COCO Keypoints*."""
    for split, labels in splits.items():
        copied = copy_pictures(labels, folder / "images" / split)
        _write_listed(folder / "annotations" / f"person_keypoints_{split}.json", copied)


def _write_listed(path: Path, labels: Annotations) -> None:
    """Frames that were never labelled are left out, or they would be taken for background."""
    info = {}
    if joints := Supplement.of(labels).model_labelled:
        marked = Supplement(model_labelled=joints)
        info = {"description": "Model-labelled by posearena.", KEY: marked.plain()}
    write_annotations(path, labels.subset(labels.labelled_images), info)


def annotations_kind(name: str, description: str) -> Kind:
    """Files that `write_annotations` wrote with an `info` whose `description` begins so."""
    opening = re.escape(f'{{"info":{{"description":"{description}'.encode())
    return Kind(name, (".json",), opens_with(opening))


def _person_records(annotations: Annotations) -> list[dict]:
    people, categories = (
        annotations.people,
        np.array([c.id for c in annotations.categories], object),
    )
    kinds = np.zeros(len(people), int) if people.category is None else people.category
    tracks = {} if people.track_ids is None else {"track_id": people.track_ids}
    labelled = people.visibility > 0
    triples = np.dstack([np.where(labelled[..., None], people.joints, 0), people.visibility])
    counts = labelled.sum(axis=1)
    return as_dicts(
        id=np.arange(len(people)) + 1,  # pycocotools takes id 0 for "unmatched".
        image_id=annotations.images.ids[people.image],
        category_id=categories[kinds],
        keypoints=flat_rows(triples),
        num_keypoints=counts if people.unscored is None else counts * ~people.unscored,
        bbox=origin_and_size(people.boxes),
        area=people.areas,
        iscrowd=people.crowd.astype(int),
        **tracks,
    )


def _image_records(images: Images) -> list[dict]:
    more = {} if images.crowd_index is None else {"crowdIndex": images.crowd_index}
    if images.sequences is not None:
        _, firsts, videos = np.unique(images.sequences, return_index=True, return_inverse=True)
        more |= {"video_id": videos + 1, "frame_id": np.arange(len(images)) - firsts[videos]}
    width, height = images.sizes.T
    return as_dicts(id=images.ids, file_name=images.files, width=width, height=height, **more)


def _declared(skeleton: Skeleton, category: Category) -> dict[str, Any]:
    record = category_record(skeleton, category.id) | {
        "name": category.name,
        "keypoints": skeleton.spelled,
    }
    if skeleton.flip_pairs:
        record["flip_pairs"] = skeleton.flip_pairs
    # Writing a guessed sigma down would hide that it is a guess.
    implied = skeleton.sigmas == Skeleton.from_names(skeleton.joints).sigmas
    return record if implied else record | {"sigmas": skeleton.sigmas}


def _write_dataset(
    file: str, change: Callable[[Annotations], Annotations], folder: Path, *splits: Annotations
) -> None:
    for split, truth in zip(("train", "val"), splits, strict=True):
        # Generated scenes number their people, which makes no video of them.
        images, people = replace(truth.images, sequences=None), truth.people
        stills = replace(truth, images=images, people=replace(people, track_ids=None))
        write_annotations(folder / file.format(split), change(stills))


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
