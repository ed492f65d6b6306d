"""Datasets that have labels of their own, and link to another's pictures."""

from pathlib import Path

from posearena.formats import write_annotations
from posearena.structures import Annotations


def write_linked(folder: Path, train: Annotations, val: Annotations) -> None:
    """In the COCO layout."""
    for split, labels in ("train", train), ("val", val):
        write_annotations(folder / f"annotations/person_keypoints_{split}.json", labels)
        link(folder / split, labels.root)


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.symlink_to(target.resolve())
