"""Where a COCO dataset keeps each split's annotation file, and where that file's pictures are."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from posearena.errors import InputError
from posearena.files import first_holding
from posearena.formats.holdout import SPLIT_WORDS, splits_in
from posearena.formats.probe import Probe
from posearena.structures import Annotations

# The first pattern that matches a path with one of the split's words wins.
_SPLIT_FILES = (
    "annotations/person_keypoints_*2017.json",
    "annotations/person_keypoints_*.json",  # Older COCO releases, and CVAT.
    "*/annotations/person_keypoints_default.json",  # A CVAT export for each split.
    "*/_annotations.coco.json",  # Roboflow.
    "*/result.json",  # A Label Studio export for each split.
    "*/annotations.json",
    "*/labels.json",  # FiftyOne.
    "*/crowdpose_*.json",
    "*/ochuman_coco_format_*_0.00_1.00.json",
    "ochuman_coco_format_*_0.00_1.00.json",
    "annotations/*.json",
    "*.json",
)
_UNSPLIT_FILES = (
    "annotations/person_keypoints_default.json",
    "_annotations.coco.json",
    "result.json",
    "annotations.json",
    "labels.json",
)
_PICTURES_TRIED = 20


def unsplit_file(folder: Path) -> str | None:
    """The name of the labels of an export that has no splits."""
    if split_files(folder, "train") or split_files(folder, "val"):
        return None
    return next((name for name in _UNSPLIT_FILES if _may_be_labels(folder / name)), None)


def is_held_out(folder: Path, name: str) -> bool:
    """Whether it is the `valid` or `test` of an export whose `train` has such a file too."""
    beside = (each for each in folder.parent.glob("*") if each.name.lower() in SPLIT_WORDS["train"])
    held_out = folder.name.lower() in {"test", *SPLIT_WORDS["val"]}
    return held_out and any((each / name).is_file() for each in beside)


def _may_be_labels(path: Path) -> bool:
    """Results are a list. macOS leaves a hidden `._` twin beside each file that it copies."""
    return path.is_file() and not path.name.startswith(".") and Probe(path).opening != "["


def split_files(folder: Path, split: str) -> list[Path]:
    """The files that may be a split. `forced_swim_test_train.json` is no `test` split."""
    for pattern in _SPLIT_FILES:
        named = ((splits_in(str(p.relative_to(folder))), p) for p in sorted(folder.glob(pattern)))
        found = [
            path
            for splits, path in named
            if split in splits and (split != "test" or len(splits) == 1) and _may_be_labels(path)
        ]
        if found:
            return found
    return []


def split_file(folder: Path, split: str) -> Path | None:
    if len(found := split_files(folder, split)) > 1:
        one, other = (path.relative_to(folder) for path in found[:2])
        raise InputError(
            f"{folder}: {one} and {other} could both be the {split} split. "
            f"Name the one to use annotations/person_keypoints_{split}.json"
        )
    return found[0] if found else None


def with_pictures(annotations: Annotations, path: Path) -> Annotations:
    """Find the folder, near the annotation file, in which the listed names are pictures."""
    here = path.absolute().parent
    subset = path.stem.removeprefix("person_keypoints_")
    subset = re.sub("^image_info_|(?<=test)-dev", "", subset)  # test-dev2017 is part of test2017.
    places = (subset, f"images/{subset}", "images", "data", "")
    nearby = dict.fromkeys(base / place for base in (here, here.parent) for place in places)
    folders = [folder for folder in nearby if folder.is_dir()]
    files = annotations.images.files
    tried = files[:: len(files) // _PICTURES_TRIED + 1].tolist()
    if root := first_holding(folders, tried):
        return replace(annotations, root=root)
    # Labelling tools write paths that hold only on their own server.
    if root := first_holding(folders, [PurePosixPath(name).name for name in tried if "/" in name]):
        return _by_bare_names(replace(annotations, root=root))
    return replace(annotations, root=here)


def _by_bare_names(annotations: Annotations) -> Annotations:
    files = annotations.images.files.tolist()
    names = [PurePosixPath(name).name for name in files]
    if len(set(names)) < len(set(files)):
        return annotations  # The folders tell pictures apart, so leave them reported as missing.
    note = f"Paths such as {files[0]} lead nowhere, so pictures are found by their names alone."
    images = replace(annotations.images, files=np.array(names))
    return replace(annotations, images=images, notes=(*annotations.notes, note))
