"""A split of a YOLO dataset as the annotation table."""

from dataclasses import replace

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.exports import PIXEL_DECIMALS, picture_table
from posearena.formats.holdout import as_validation, share_of
from posearena.formats.records import Records
from posearena.formats.yolo import splits
from posearena.formats.yolo.description import Description
from posearena.formats.yolo.lines import BOX_COLUMNS, Lines, batches, read_files
from posearena.formats.yolo.skeletons import chosen_skeleton, shape_of
from posearena.gaps import attempt
from posearena.structures import Annotations, Category


def read_split(description: Description, split: str, category: str | None) -> Annotations:
    """No picture is in both splits, whatever the description says."""
    declared = splits.declared_splits(description)

    def pictures(name: str, needed: bool = False) -> list[str]:
        found = attempt(splits.pictures_of, description, declared.get(name, []))
        if isinstance(found, InputError) and needed:
            raise found
        return [] if isinstance(found, InputError) else found

    train, val = pictures("train", needed=split == "train"), pictures("val", needed=True)
    held_out = val or pictures("test")
    keys, held_keys = splits.identities(train), set(splits.identities(held_out))
    rest = [path for path, key in zip(train, keys, strict=True) if key not in held_keys]
    if train and not (held_out and rest):
        same = ["The pictures for validation are those for training."] if held_out else []
        return share_of(_table(description, held_out or train, category, same), split)
    if not (held_out if split == "val" else rest):
        pictures("train", needed=True)
        raise InputError(f"{description.source}: found no pictures of a {split} split")
    if split == "val":
        table = _table(description, held_out, category, [])
        return table if val else as_validation(table)
    shared = len(train) - len(rest)
    note = f"{shared:,} pictures are in both splits, and are left out of `train`."
    return _table(description, rest, category, [note] if shared else [])


def _table(
    description: Description, pictures: list[str], category: str | None, notes: list[str]
) -> Annotations:
    from posearena.formats.images.header import upright_size  # Its package is slow to import.

    notes += description.notes
    paths = _label_files(description, pictures, notes)
    count, each = shape_of(description, paths)
    width = BOX_COLUMNS + count * each
    expected = f"{count} joints of {each} values make {width}, with the class and the box"
    parts, listed_sizes = [], list[tuple[int, int]]()
    for rows in batches(len(paths), "Reading the labels"):
        parts.append(read_files(paths, rows, (BOX_COLUMNS, width, width + 1), expected))
        listed_sizes += map(upright_size, pictures[rows.start : rows.stop])
    lines, sizes = Lines.concatenate(parts), np.array(listed_sizes, np.int64)
    parts.clear()
    if (longer := lines.width > width).any():
        if (lines.width == width).any():
            lines.refuse(longer, paths, f"has {width + 1} numbers, but {expected}")
        notes.append("Each line ends in one more number, a track or a score, which is unused.")

    classes = lines.values[:, 0].astype(np.int64)
    if not description.classes:
        unnamed = {n: f"class_{n}" for n in np.union1d(classes, [0]).tolist()}
        description = replace(description, classes=unnamed)
    lines.refuse(~np.isin(classes, list(description.classes)), paths, "has a class with no name")
    skeleton, chosen = chosen_skeleton(description, count, category, notes)
    records = _records(lines, lines.joint_values(count, each)[:, : len(skeleton)], paths, notes)
    scale = sizes[records.image]
    records = replace(
        records,
        joints=(records.joints * scale[:, None]).round(PIXEL_DECIMALS),
        boxes=(records.boxes * np.tile(scale, 2)).round(PIXEL_DECIMALS),
        category=np.searchsorted(chosen, classes),
    )
    kept = np.isin(classes, chosen)
    if len(posed := np.unique(classes[kept & records.present.any(axis=1)])):
        if boxes := np.count_nonzero(kept & ~np.isin(classes, posed)):
            notes.append(f"{boxes:,} boxes are of classes that have no poses, and are left out.")
        kept = np.isin(classes, posed)

    # Ultralytics' results count classes from 1.
    kinds = {number: Category(number + 1, name) for number, name in description.classes.items()}
    categories = [kinds.pop(number) for number in chosen]
    images, root = picture_table(pictures, description.folder, sizes=sizes)
    supplement = description.supplement
    with naming(description.source):
        table = records[kept].as_labels(
            skeleton, images, root, categories, notes, supplement.known_area
        )
    others = tuple(kinds.values())
    return supplement.marked(replace(table, other_categories=others, inputs=(description.source,)))


def _label_files(
    description: Description, pictures: list[str], notes: list[str]
) -> list[str | None]:
    files = splits.LabelFiles()
    paths = list(map(files.of, pictures))
    if not any(paths):
        raise InputError(
            f"{description.source}: none of {len(pictures):,} pictures has a label file. That of "
            f"{pictures[0]} would have its path, with `labels` for `images` and the ending .txt"
        )
    if bare := paths.count(None):
        notes.append(f"{bare:,} pictures have no label file, and are taken to be background.")
    if strays := files.without_pictures(paths):
        notes.append(f"{len(strays):,} label files have no picture, such as {strays[0]}.")
    return paths


def _records(
    lines: Lines, values: np.ndarray, paths: list[str | None], notes: list[str]
) -> Records:
    """In fractions of the picture, from (N, K, 2 or 3) `values`."""
    x, y, boxes = values[..., 0], values[..., 1], lines.boxes
    if values.shape[2] == 3:
        flags = values[..., 2]
        labelled, visible = (flags > 0) & ((x != -1) | (y != -1)), flags >= 2
    else:
        labelled, visible = (x >= 0) & (y >= 0) & (x + y > 0), np.ones(x.shape, bool)
    lines.refuse(
        (labelled & ((abs(x - 0.5) >= 1.5) | (abs(y - 0.5) >= 1.5))).any(axis=1)
        | (abs(lines.values[:, 1:BOX_COLUMNS]) > 3).any(axis=1),
        paths,
        "has a point far outside its picture. YOLO's coordinates are fractions, from 0 to 1; if "
        "these are, check `kpt_shape`",
    )
    if values.shape[2] == 3 and (odd := (labelled & (flags != 1) & (flags != 2)).any(axis=1)).any():
        notes.append(f"{odd.sum():,} lines have flags besides 0, 1 and 2; above 0 means labelled.")
    joints = np.where(labelled[..., None], values[..., :2], np.nan)
    return Records.of(lines.file, joints, visible=visible, boxes=boxes)
