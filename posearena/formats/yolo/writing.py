"""A folder that Ultralytics trains on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from posearena.formats.picture_copies import copy_pictures
from posearena.formats.supplement import KEY, Supplement
from posearena.progress import say
from posearena.structures import Annotations
from posearena.structures.sides import mirror_obstacle
from posearena.wording import counted

_DECIMALS = 10  # They keep a ten-thousandth of a pixel, in a picture of any size.
_SLACK = 0.01  # Ultralytics skips a whole picture if any point is further outside it than this.
_ONE_SPLIT = (
    "# These labels have no splits. Give `val` its own pictures before Ultralytics scores.\n"
)


def write_dataset(folder: Path, splits: Mapping[str, Annotations]) -> None:
    import yaml  # Slow to import.

    first = next(iter(splits.values()))
    names = list(dict.fromkeys(kind.name for each in splits.values() for kind in each.categories))
    for split, labels in splits.items():
        labels = labels.subset(labels.labelled_images).converted(first.skeleton)
        copied = copy_pictures(labels, folder / "images" / split)
        (texts := folder / "labels" / split).mkdir(parents=True)
        people = copied.people[~copied.people.crowd]
        rows = _rows(replace(copied, people=people), names)
        starts = people.image.searchsorted(np.arange(1, len(copied)))
        for file, own in zip(copied.images.files.tolist(), np.split(rows, starts), strict=False):
            lines = (" ".join(map(_number, row)) + "\n" for row in own.tolist())
            (texts / f"{PurePosixPath(file).stem}.txt").write_text("".join(lines))

    # With no `path`, Ultralytics looks beside the file, wherever that is moved.
    content: dict[str, Any] = {
        split: f"images/{split if split in splits else next(iter(splits))}"
        for split in ("train", "val")
    }
    content |= _skeleton_keys(first, names)
    supplement = Supplement.of(first)
    if len({Supplement.of(each).area for each in splits.values() if each.people.posed.any()}) > 1:
        supplement.area = None
    content[KEY] = supplement.plain()
    for stated in "category", *(["sigmas"] if "kpt_oks_sigmas" in content else []):
        content[KEY].pop(stated, None)
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)
    (folder / "data.yaml").write_text(_ONE_SPLIT * (len(splits) == 1) + text, "utf-8")


def _skeleton_keys(labels: Annotations, names: list[str]) -> dict[str, Any]:
    skeleton = labels.skeleton
    keys: dict[str, Any] = {
        "names": dict(enumerate(names)),
        "kpt_shape": [len(skeleton), 3],
        "kpt_names": {number: list(skeleton.spelled) for number in range(len(names))},
    }
    if not mirror_obstacle(labels):  # Without it, Ultralytics mirrors nothing.
        keys["flip_idx"] = skeleton.mirror.tolist()
    if not skeleton.guessed_sigmas:
        keys["kpt_oks_sigmas"] = list(skeleton.sigmas)
    return keys


def _rows(labels: Annotations, names: list[str]) -> np.ndarray:
    """(N, 5 + 3K) the numbers of each body's line."""
    people, sizes = labels.people, labels.images.sizes[labels.people.image]
    joints = people.joints / sizes[:, None]
    outside = (people.visibility > 0) & ~(abs(joints - 0.5) < 0.5 + _SLACK).all(axis=2)
    if outside.any():
        rest = "outside its|their picture; it|they is|are unlabelled"
        say(f"YOLO cannot hold {counted(outside.sum(), 'joint', rest)}")
    flags = np.where(outside, 0, people.visibility)[..., None]
    triples = np.where(flags > 0, np.concatenate([joints, flags], axis=2), 0)

    corners = people.boxes / np.tile(sizes, 2)
    # A box may overhang, so long as its own four numbers are fractions.
    boxes, clipped = _centred(corners), _centred(corners.clip(0, 1))
    boxes = np.where(((boxes < 0) | (boxes > 1)).any(axis=1, keepdims=True), clipped, boxes)
    numbers = np.array([names.index(kind.name) for kind in labels.categories])
    classes = numbers[np.zeros(len(people), int) if people.category is None else people.category]
    return np.column_stack([classes, boxes, triples.reshape(len(people), 3 * len(labels.skeleton))])


def _centred(corners: np.ndarray) -> np.ndarray:
    low, high = corners[:, :2], corners[:, 2:]
    return np.hstack([(low + high) / 2, (high - low).clip(0)])


def _number(value: float) -> str:
    return f"{value:z.{_DECIMALS}f}".rstrip("0").rstrip(".")
