"""Where a COCO dataset keeps each split's annotation file, and where that file's pictures are."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from posearena.errors import InputError
from posearena.formats.coco.records import Dataset
from posearena.formats.coco.tables import tabulate
from posearena.formats.jsonfiles import read_json
from posearena.structures import Annotations

_SPLIT_WORDS = {"train": {"train", "training"}, "val": {"val", "valid", "validation"}}
# The first pattern that matches a file of the split wins.
_ANNOTATION_FILES = (
    "annotations/person_keypoints_*2017.json",
    "annotations/person_keypoints_*.json",  # Older COCO releases, and CVAT.
    "*/_annotations.coco.json",  # Roboflow.
    "*/result.json",  # Label Studio.
    "**/crowdpose_*.json",
    "**/ochuman_coco_format_*.json",
    "annotations/*.json",
    "*.json",
    "*/*.json",
)
_PICTURES_TRIED = 20


def read_annotations(path: Path) -> Annotations:
    """Read a COCO keypoint file. `root` is the nearby folder that holds its pictures, if any."""
    dataset = read_json(path, Dataset, strict=False)
    try:
        annotations = tabulate(dataset)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return _with_pictures(annotations, path)


def find_split(folder: Path, split: str) -> Annotations | None:
    """The `train` or `val` split of a dataset folder, or None if it has no such COCO file."""
    for pattern in _ANNOTATION_FILES:
        found = [
            path
            for path in sorted(folder.glob(pattern.replace("**/", "*/")))
            if _SPLIT_WORDS[split]
            & set(re.findall("[a-z]+", str(path.relative_to(folder)).lower()))
            and not path.name.startswith(".")
        ]
        if len(found) == 1:
            return read_annotations(found[0])
    return None


def _with_pictures(annotations: Annotations, path: Path) -> Annotations:
    """Find the folder, near the annotation file, in which the listed names are pictures."""
    here = path.absolute().parent
    subset = path.stem.removeprefix("person_keypoints_")
    folders = [
        folder
        for base in (here, here.parent)
        for folder in (base / subset, base / "images" / subset, base / "images", base)
    ]
    files = annotations.images.files
    tried = files[:: len(files) // _PICTURES_TRIED + 1].tolist()
    for folder in folders:
        if any((folder / name).is_file() for name in tried):
            return replace(annotations, root=folder)
    for folder in folders:  # Labelling tools write paths that hold only on their own server.
        if any((folder / PurePosixPath(name).name).is_file() for name in tried):
            names = np.array([PurePosixPath(name).name for name in files.tolist()])
            images = replace(annotations.images, files=names)
            return replace(annotations, images=images, root=folder)
    return replace(annotations, root=path.parent)
