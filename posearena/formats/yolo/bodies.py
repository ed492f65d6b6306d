"""The bodies in YOLO's label files, scaled by the sizes of their pictures."""

from collections.abc import Collection

import numpy as np

from posearena.errors import InputError
from posearena.formats.exports import PIXEL_DECIMALS
from posearena.formats.records import Records
from posearena.formats.yolo.lines import BOX_COLUMNS, Lines, batches, read_files
from posearena.wording import counted


def read_bodies(
    paths: list[str | None],
    pictures: list[str],
    shape: tuple[int, int],
    classes: Collection[int],
    notes: list[str],
) -> tuple[Records, np.ndarray]:
    """In pixels, with the class as `category`; and the (I, 2) upright sizes of the pictures.

    Args:
        paths: Each picture's label file, if it has one.
        shape: The number of joints, and of values for each.
        classes: Those that a line may have. With none, it may have any.
    """
    from posearena.formats.images.header import upright_size  # Its package is slow to import.

    width = BOX_COLUMNS + shape[0] * shape[1]
    expected = f"{shape[0]} joints of {shape[1]} values make {width}, with the class and the box"
    sizes, parts, odd = np.zeros((len(pictures), 2), np.int64), [], 0
    firsts: dict[int, str] = {}  # Where a line of each width is.
    for rows in batches(len(paths), "Reading the labels"):
        lines = read_files(paths, rows, (BOX_COLUMNS, width, width + 1), expected)
        sizes[rows] = [upright_size(pictures[row]) for row in rows]
        if classes:
            unknown = ~np.isin(lines.values[:, 0], list(classes))
            lines.refuse(unknown, paths, "has a class with no name")
        for own, row in zip(*np.unique(lines.width, return_index=True), strict=True):
            firsts.setdefault(int(own), f"{paths[lines.file[row]]}: line {lines.number[row]}")
        values = lines.joint_values(*shape)
        parts.append(_records(lines, values, sizes[lines.file], paths))
        flags = values[..., 2:]
        odd += int(((flags > 0) & (flags != 1) & (flags != 2)).any(axis=(1, 2)).sum())
    if width + 1 in firsts:
        if width in firsts:
            raise InputError(f"{firsts[width + 1]} has {width + 1} numbers, but {expected}")
        notes.append("Each line ends in one more number, a track or a score, which is unused.")
    if odd:
        notes.append(
            counted(odd, "line", "has|have flags besides 0, 1 and 2; above 0 means labelled.")
        )
    return Records.concatenate(parts), sizes


def _records(
    lines: Lines, values: np.ndarray, sizes: np.ndarray, paths: list[str | None]
) -> Records:
    """From (N, K, 2 or 3) `values`, and the (N, 2) sizes of the lines' pictures."""
    x, y, *flags = np.ascontiguousarray(values.transpose(2, 0, 1))
    if flags:
        labelled, visible = (flags[0] > 0) & ((x != -1) | (y != -1)), flags[0] >= 2
    else:
        labelled, visible = (x >= 0) & (y >= 0) & (x + y > 0), np.ones(x.shape, bool)
    far = labelled & ((abs(x - 0.5) >= 1.5) | (abs(y - 0.5) >= 1.5))
    lines.refuse(
        far.any(axis=1) | (abs(lines.values[:, 1:BOX_COLUMNS]) > 3).any(axis=1),
        paths,
        "has a point far outside its picture. YOLO's coordinates are fractions, from 0 to 1; if "
        "these are, check `kpt_shape`",
    )
    x, y = (np.where(labelled, axis * sizes[:, [n]], np.nan) for n, axis in enumerate((x, y)))
    return Records.of(
        lines.file,
        np.dstack([x, y]).round(PIXEL_DECIMALS),
        visible=visible,
        boxes=(lines.boxes * np.tile(sizes, 2)).round(PIXEL_DECIMALS),
        category=lines.values[:, 0].astype(np.int64),
    )
