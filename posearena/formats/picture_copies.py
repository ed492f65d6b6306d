"""A table's pictures as files of their own in a new folder, which labelling tools need."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath

import numpy as np

from posearena.formats.sleap_videos import holder
from posearena.progress import say, with_progress
from posearena.structures import Annotations
from posearena.wording import counted


def copy_pictures(labels: Annotations, folder: Path) -> Annotations:
    """The same labels on copies, with sizes. No two share a stem, and frames become PNG files."""
    from posearena.formats import images, listed  # They are slow to import.

    folder.mkdir(parents=True, exist_ok=True)
    are_files = have_own_files(labels)
    names, sizes = _own_names(labels, are_files), labels.images.sizes.copy()
    _report_renamed(labels, names, are_files)
    for row, name in enumerate(with_progress(names, "Copying the pictures", len(names))):
        if are_files[row]:
            sizes[row] = listed.listed_size(labels, row)
            shutil.copyfile(labels.path(row), folder / name)
        else:
            images.write_image(folder / name, pixels := listed.read_listed_image(labels, row))
            sizes[row] = pixels.shape[1::-1]
    copies = replace(labels.images, files=np.array(names, str), sizes=sizes, frames=None)
    return replace(labels, images=copies, root=folder)


def have_own_files(labels: Annotations) -> list[bool]:
    """For each picture, False if it is a frame of a video or lies in a package."""
    paths = enumerate(map(labels.path, range(len(labels))))
    return [labels.images.frame(row) is None and holder(path) == path for row, path in paths]


def _report_renamed(labels: Annotations, names: list[str], are_files: list[bool]) -> None:
    """Results that name the originals do not fit such copies."""
    pairs = compress(zip(labels.images.files.tolist(), names, strict=True), are_files)
    if renamed := [(old, new) for old, new in pairs if PurePosixPath(old).name != new]:
        count = counted(len(renamed), "picture", "is|are renamed")
        say(f"{count}, so that no two share a name: {renamed[0][0]} is now {renamed[0][1]}")


def _own_names(labels: Annotations, are_files: list[bool]) -> list[str]:
    paths = list(map(PurePosixPath, labels.images.files.tolist()))
    frames = [-1] * len(paths) if labels.images.frames is None else labels.images.frames.tolist()
    stems = [p.stem if n < 0 else f"{p.stem}-{n:06}" for p, n in zip(paths, frames, strict=True)]
    if len(set(map(str.lower, stems))) < len(stems):
        stems = [
            f"{p.parent.name}-{stem}".lstrip("-") for p, stem in zip(paths, stems, strict=True)
        ]
    counts = Counter(map(str.lower, stems))
    return [
        (stem if counts[stem.lower()] == 1 else f"{stem}-{row}")
        + (path.suffix if is_file else ".png")
        for row, (stem, path, is_file) in enumerate(zip(stems, paths, are_files, strict=True))
    ]
