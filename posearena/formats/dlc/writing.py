"""Tables as CSV or H5, and labels as a project that DeepLabCut opens."""

import csv
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError
from posearena.formats.dlc import stores
from posearena.formats.dlc.projects import COLLECTED, CONFIG, LABELLED, SUPPLEMENT
from posearena.formats.dlc.tables import COORDS, LEVELS, Column
from posearena.formats.picture_copies import copy_pictures
from posearena.formats.supplement import Supplement
from posearena.importing import extra
from posearena.structures import Annotations
from posearena.structures.names import canonical_name

SCORER = "posearena"
UNSPLIT = "pictures"  # The folder of labels that have no splits.

Block = tuple[Sequence[Any], np.ndarray]
"""R rows' names, each a number, a path or a path's three parts, and their (R, C) cells."""


def columns_of(
    scorer: str, individuals: Sequence[str], parts: Sequence[str], coords: Sequence[str]
) -> list[Column]:
    """Without `individuals`, those of a single animal."""
    return list(product([scorer], *filter(None, [individuals]), parts, coords))


def _levels(columns: list[Column]) -> Sequence[str]:
    return LEVELS if len(columns[0]) == len(LEVELS) else (LEVELS[0], *LEVELS[2:])


def write_csv(path: Path, columns: list[Column], blocks: Iterable[Block], labels: int = 1) -> None:
    """`labels` is the number of parts in a row's name."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer, starts = csv.writer(file, lineterminator="\n"), csv.writer(file, lineterminator="")
        for level, names in zip(_levels(columns), zip(*columns, strict=True), strict=True):
            writer.writerow([level, *[""] * (labels - 1), *names])
        for rows, cells in blocks:
            # A JSON encoder spells numbers several times as fast as the csv module.
            lines = msgspec.json.encode(cells.tolist()).decode().replace("null", "")[2:-2]
            for row, line in zip(rows, lines.split("],["), strict=False):
                starts.writerow(row if labels > 1 else [row])
                file.write(f",{line}\n")


def require_h5() -> None:
    extra("tables", "dlc", "writing DeepLabCut's H5")


def write_h5(path: Path, columns: list[Column], blocks: Iterable[Block], count: int) -> None:
    """`count` is the number of rows in all."""
    import pandas as pd

    require_h5()
    rows, cells = list[Any](), np.empty((count, len(columns)))
    for names, block in blocks:
        cells[len(rows) : len(rows) + len(block)] = block
        rows += names
    header = pd.MultiIndex.from_tuples(columns, names=_levels(columns))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*pickle")  # pandas so stores that an index has no name.
        pd.DataFrame(cells, pd.Index(rows), header, copy=False).to_hdf(path, key=stores.KEY)


def write_project(folder: Path, splits: Mapping[str, Annotations]) -> None:
    """Each split is a folder of `labeled-data`, as if it had been cut from a video of its name."""
    import yaml

    require_h5()
    first = next(iter(splits.values()))
    posed = [each.people.image[each.people.posed] for each in splits.values()]
    most = max(int(np.bincount(images).max(initial=1)) for images in posed)
    individuals = [f"individual{n + 1}" for n in range(most)] if most > 1 else []
    columns = columns_of(SCORER, individuals, first.skeleton.spelled, COORDS[:2])
    videos = {}
    for split, labels in splits.items():
        own = folder / LABELLED / (split if len(splits) > 1 else UNSPLIT)
        if set(labels.skeleton.joints) - set(first.skeleton.joints):
            raise InputError(
                "the splits differ in their joints, and a project has one list of them"
            )
        labels = labels.converted(first.skeleton)
        copied = copy_pictures(labels.subset(labels.labelled_images), own)
        rows = [(LABELLED, own.name, file) for file in copied.images.files.tolist()]
        blocks = [(rows, _cells(copied, most))]
        write_csv(own / f"{COLLECTED}_{SCORER}.csv", columns, blocks, labels=3)
        write_h5(own / f"{COLLECTED}_{SCORER}.h5", columns, blocks, len(rows))
        width, height = copied.images.sizes.max(axis=0, initial=0).tolist()
        videos[f"videos/{own.name}.mp4"] = {"crop": f"0, {width}, 0, {height}"}
    for name in "videos", "training-datasets", "dlc-models":
        (folder / name).mkdir()
    settings = {
        CONFIG: _config(first, individuals, videos),
        SUPPLEMENT: Supplement.of(first).plain(),
    }
    for name, plain in settings.items():
        text = yaml.safe_dump(plain, allow_unicode=True, sort_keys=False)
        (folder / name).write_text(text, "utf-8")


def _cells(labels: Annotations, individuals: int) -> np.ndarray:
    """(I, individuals K 2) pixels, or NaN."""
    people = labels.people[labels.people.posed]
    cells = np.full((len(labels), individuals, len(labels.skeleton), 2), np.nan)
    places = np.arange(len(people)) - people.image.searchsorted(people.image)
    cells[people.image, places] = people.labelled_joints
    return cells.reshape(len(labels), individuals * len(labels.skeleton) * 2)


def _config(labels: Annotations, individuals: list[str], videos: dict[str, Any]) -> dict[str, Any]:
    """With DeepLabCut's usual settings. It sets `project_path` itself, on opening the file."""
    parts = list(labels.skeleton.spelled)
    several = {"individuals": individuals, "uniquebodyparts": [], "multianimalbodyparts": parts}
    return {
        "Task": canonical_name(labels.noun) or "animal",
        "scorer": SCORER,
        "date": date.today().strftime("%b%d"),
        "multianimalproject": bool(individuals),
        "identity": False,
        "project_path": ".",
        "video_sets": videos,
        **(several | {"bodyparts": "MULTI!"} if individuals else {"bodyparts": parts}),
        "skeleton": [[parts[a], parts[b]] for a, b in labels.skeleton.limb_ends.tolist()],
        "default_augmenter": "multi-animal-imgaug" if individuals else "default",
        "default_track_method": "ellipse",
        **_USUAL_SETTINGS,
    }


_USUAL_SETTINGS = {
    "start": 0, "stop": 1, "numframes2pick": 20, "skeleton_color": "black", "pcutoff": 0.6,
    "dotsize": 12, "alphavalue": 0.7, "colormap": "rainbow", "TrainingFraction": [0.95],
    "iteration": 0, "default_net_type": "resnet_50", "snapshotindex": -1, "batch_size": 8,
    "cropping": False, "x1": 0, "x2": 640, "y1": 0, "y2": 480, "corner2move2": [50, 50],
    "move2corner": True,
}  # fmt: skip
