"""The folder of text files that Ultralytics' `save_txt` leaves."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.records import Records, listed_images
from posearena.formats.results.category_ids import are_wanted
from posearena.formats.results.pairing import paired
from posearena.formats.yolo.lines import BOX_COLUMNS, Lines, batches, first_lines, read_files
from posearena.formats.yolo.splits import CLASS_LISTS, text_files
from posearena.structures import COCO, Annotations, Images, Poses, Skeleton
from posearena.structures.rows import Split

_MOST_EXTRAS = 2  # A confidence and a track id.
_LINES_JUDGED = 200


def result_files(folder: Path) -> dict[str, str]:
    """Of a run's folder, or of its `labels`, by the names of their pictures without the endings."""
    inner = folder / "labels"
    files = text_files(str(inner if inner.is_dir() else folder))
    for stem in files.keys() & CLASS_LISTS:  # Unless a picture has that name.
        if not all(words[0].isdecimal() for _, words in first_lines([files[stem]])):
            del files[stem]
    return dict(sorted(files.items()))


def are_results(folder: Path) -> bool:
    """Where nothing was found, its files are empty or missing."""
    files, inner = result_files(folder), folder / "labels"
    if lines := [words for _, words in islice(first_lines(files.values()), _LINES_JUDGED)]:
        return any(len(words) >= BOX_COLUMNS and words[0].isdecimal() for words in lines)
    if inner.is_dir():
        return not any(inner.glob("*/"))
    return 0 < len(files) == sum(1 for _ in folder.glob("[!.]*"))


def read_results(folder: Path, truth: Annotations) -> Sequence[Poses]:
    from posearena.formats.listed import listed_size  # Its module is slow to import.

    files = result_files(folder)
    paths = list(files.values())
    skeleton, each = _layout(paths, truth)
    width = BOX_COLUMNS + len(skeleton) * each
    widths, expected = range(width, width + _MOST_EXTRAS + 1), f"the first lines have {width} or so"
    parts = batches(len(paths), "Reading the results")
    lines = Lines.concatenate([read_files(paths, rows, widths, expected) for rows in parts])
    lines = lines[are_wanted((lines.values[:, 0].astype(int) + 1).tolist(), truth)]

    values = lines.joint_values(len(skeleton), each)
    # Older versions move the joints that they doubt to the corner.
    joints = np.where(values[..., :2].any(axis=2, keepdims=True), values[..., :2], np.nan)
    lines.refuse((lines.values[:, 1:5] > 3).any(axis=1), paths, "is in pixels, and not fractions")
    scores, ids = _extras(lines.values[:, width:])
    records = Records.of(lines.file, joints, boxes=lines.boxes, scores=scores, track_ids=ids)
    if each == 3:
        records = replace(records, joint_scores=values[..., 2])
    with naming(folder):
        fractions = paired(records, _pictures(list(files), truth), skeleton, truth)
    found = Split.of(fractions, Poses.empty(len(truth.skeleton)))
    sizes = truth.images.sizes.copy()
    for row in np.intersect1d(found.owners, np.flatnonzero(~sizes.all(axis=1))).tolist():
        sizes[row] = listed_size(truth, row)
    poses, scale = found.rows, sizes[found.owners]
    boxes = None if poses.boxes is None else poses.boxes * np.tile(scale, 2)
    poses = replace(poses, joints=poses.joints * scale[:, None], boxes=boxes)
    return poses.split(found.owners, len(truth))


def _layout(paths: list[str], truth: Annotations) -> tuple[Skeleton, int]:
    """The joints, and the values for each: the truth's, or those of Ultralytics' own models."""
    lines = list(islice(first_lines(paths), _LINES_JUDGED))
    if not lines:
        return truth.skeleton, 3
    path, words = min(lines, key=lambda line: len(line[1]))
    human = [(COCO, 3)] if (truth.skeleton.positions_in(COCO) >= 0).any() else []
    for skeleton, each in (truth.skeleton, 3), *human, (truth.skeleton, 2):
        if 0 <= len(words) - BOX_COLUMNS - len(skeleton) * each <= _MOST_EXTRAS:
            return skeleton, each
    count = len(truth.skeleton)
    raise InputError(
        f"{path}: a line has {len(words)} numbers, but the labels' {count} joints make "
        f"{BOX_COLUMNS + 3 * count} or {BOX_COLUMNS + 2 * count}, with the class and the box. Is "
        "it from a model of another skeleton, or a detector?"
    )


def _pictures(stems: list[str], truth: Annotations) -> Images:
    """What each file is for: a picture of its name, or `VIDEO_FRAME` with frames from 1."""
    names, frames = [f"{stem}.txt" for stem in stems], np.full(len(stems), -1)
    if truth.images.frames is not None:
        files = np.unique(truth.images.files[truth.images.frames >= 0]).tolist()
        videos = {PurePosixPath(file).stem: PurePosixPath(file).name for file in files}
        for row, stem in enumerate(stems):
            if (found := re.fullmatch("(.+)_([0-9]{1,9})", stem)) and found[1] in videos:
                names[row], frames[row] = videos[found[1]], int(found[2]) - 1
    return listed_images(names, frames=frames)


def _extras(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) confidences and track ids, from the (N, 2) values that may follow the joints."""
    scores, ids = columns.T.copy()
    given = scores[np.isfinite(scores)]
    if np.isnan(ids).all() and (given > 1).any() and (given == given.round()).all():
        scores, ids = ids, scores
    return scores, ids
