"""OCHuman's native `ochuman.json`. Its `ochuman_coco_format_*.json` files are plain COCO."""

import msgspec
import numpy as np

from posearena.formats.coco.tables import image_table
from posearena.formats.coco_fields import Selection
from posearena.formats.coco_records import NULL, Image
from posearena.structures import COCO, Annotations, People, Skeleton
from posearena.structures.boxes import box_areas

_HIDDEN_BY_ANOTHER = 3  # As in the dataset's own conversion, self-occlusion counts as visible.


class Person(msgspec.Struct, gc=False):
    bbox: msgspec.Raw
    keypoints: msgspec.Raw = NULL


class Picture(Image, kw_only=True, rename={"id": "image_id"}):
    id: int | str
    annotations: list[Person]


class Dataset(msgspec.Struct):
    keypoint_names: list[str]
    images: list[Picture]


def tabulate(dataset: Dataset) -> Annotations:
    """Every picture and person, on COCO's joints. Boxes are corners, and a box's area is OKS's."""
    skeleton = Skeleton.from_names(dataset.keypoint_names)
    counts = [len(picture.annotations) for picture in dataset.images]
    everyone = [person for picture in dataset.images for person in picture.annotations]
    records = Selection(everyone, np.arange(len(counts)).repeat(counts), "$.images[*].annotations")
    triples = np.nan_to_num(records.triples({"keypoints": len(skeleton)}, optional=True))
    flags = triples[..., 2]
    visibility = np.select([flags == _HIDDEN_BY_ANOTHER, flags > 0], [1, 2]).astype(np.uint8)
    boxes = records.lists("bbox", 4)
    crowd = np.zeros(len(everyone), bool)
    people = People(records.image, triples[..., :2], visibility, boxes, box_areas(boxes), crowd)
    note = "This is all of OCHuman; published scores use its ochuman_coco_format_*.json files."
    return Annotations(skeleton, image_table(dataset.images), people, notes=(note,)).converted(COCO)
