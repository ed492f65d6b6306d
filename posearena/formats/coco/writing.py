"""The annotation table as a COCO keypoint file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posearena.files import write_json
from posearena.formats.coco.records import flat_rows, origin_and_size
from posearena.structures import Annotations, Images, People, Skeleton


def write_annotations(path: Path, annotations: Annotations) -> None:
    """Write a COCO file, or a CrowdPose one if the images have a crowd index."""
    images, category = annotations.images, annotations.category_id
    dataset = {
        "info": {},
        "images": _image_records(images),
        "annotations": _person_records(annotations.people, images.ids, category),
        "categories": [_category_record(annotations.skeleton, category)],
    }
    write_json(path, dataset)


def _person_records(people: People, image_ids: np.ndarray, category: int | str) -> list[dict]:
    labelled = people.visibility > 0
    triples = np.dstack([np.where(labelled[..., None], people.joints, 0), people.visibility])
    counts = labelled.sum(axis=1)
    return _records(
        id=range(1, len(people) + 1),  # pycocotools takes id 0 for "unmatched".
        image_id=image_ids[people.image].tolist(),
        category_id=[category] * len(people),
        keypoints=flat_rows(triples),
        num_keypoints=(counts if people.unscored is None else counts * ~people.unscored).tolist(),
        bbox=origin_and_size(people.boxes).tolist(),
        area=people.areas.tolist(),
        iscrowd=people.crowd.astype(int).tolist(),
    )


def _records(**columns: Sequence[Any]) -> list[dict]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _image_records(images: Images) -> list[dict]:
    crowding = {} if images.crowd_index is None else {"crowdIndex": images.crowd_index.tolist()}
    width, height = images.sizes.T.tolist()
    ids, files = images.ids.tolist(), images.files.tolist()
    return _records(id=ids, file_name=files, width=width, height=height, **crowding)


def _category_record(skeleton: Skeleton, id: int | str) -> dict[str, Any]:
    record = {
        "id": id,
        "name": "person",
        "keypoints": skeleton.joints,
        "skeleton": (skeleton.limb_ends + 1).tolist(),
    }
    # Writing a guessed sigma down would hide that it is a guess.
    implied = skeleton.sigmas == Skeleton.from_names(skeleton.joints).sigmas
    return record if implied else record | {"sigmas": skeleton.sigmas}
