"""The annotation table as a COCO keypoint file."""

from pathlib import Path
from typing import Any

import numpy as np

from posearena.files import write_json
from posearena.formats.coco.records import flat_rows, origin_and_size
from posearena.formats.records import as_dicts
from posearena.structures import Annotations, Images, People, Skeleton


def write_annotations(path: Path, annotations: Annotations, info: dict | None = None) -> None:
    """Write a COCO file, or a CrowdPose one if the images have a crowd index."""
    images, category = annotations.images, annotations.category_id
    dataset = {
        "info": info or {},
        "images": _image_records(images),
        "annotations": _person_records(annotations.people, images.ids, category),
        "categories": [_category_record(annotations.skeleton, category)],
    }
    write_json(path, dataset)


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


def _category_record(skeleton: Skeleton, id: int | str) -> dict[str, Any]:
    record: dict[str, Any] = {
        "id": id,
        "name": "person",
        "keypoints": skeleton.joints,
        "skeleton": (skeleton.limb_ends + 1).tolist(),
    }
    if skeleton.flip_pairs:
        record["flip_pairs"] = skeleton.flip_pairs
    # Writing a guessed sigma down would hide that it is a guess.
    implied = skeleton.sigmas == Skeleton.from_names(skeleton.joints).sigmas
    return record if implied else record | {"sigmas": skeleton.sigmas}
