"""A split of a YOLO dataset as the annotation table."""

from dataclasses import replace

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.exports import picture_table
from posearena.formats.holdout import as_validation, share_of
from posearena.formats.yolo import splits
from posearena.formats.yolo.bodies import read_bodies
from posearena.formats.yolo.description import Description
from posearena.formats.yolo.skeletons import chosen_skeleton, shape_of
from posearena.gaps import attempt
from posearena.structures import Annotations, Category
from posearena.wording import counted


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
        same = ["Its `val` lists the training pictures, so it is passed over."] if held_out else []
        return share_of(_table(description, held_out or train, category, same), split)
    if not (held_out if split == "val" else rest):
        pictures("train", needed=True)
        raise InputError(f"{description.source}: found no pictures of a {split} split")
    if split == "val":
        table = _table(description, held_out, category, [])
        return table if val else as_validation(table)
    shared = len(train) - len(rest)
    note = counted(shared, "picture", "is|are in both splits, and is|are left out of `train`.")
    return _table(description, rest, category, [note] if shared else [])


def _table(
    description: Description, pictures: list[str], category: str | None, notes: list[str]
) -> Annotations:
    notes += description.notes
    paths = _label_files(description, pictures, notes)
    shape = shape_of(description, paths)
    records, sizes = read_bodies(paths, pictures, shape, description.classes, notes)
    classes = records.category
    if not description.classes:
        unnamed = {n: f"class_{n}" for n in np.union1d(classes, [0]).tolist()}
        description = replace(description, classes=unnamed)
    skeleton, chosen = chosen_skeleton(description, shape[0], category, notes)
    own = np.s_[:, : len(skeleton)]
    records = replace(
        records,
        joints=records.joints[own],
        visible=records.visible[own],
        joint_scores=records.joint_scores[own],
        category=np.searchsorted(chosen, classes),
    )
    kept = np.isin(classes, chosen)
    if len(posed := np.unique(classes[kept & records.present.any(axis=1)])):
        if boxes := np.count_nonzero(kept & ~np.isin(classes, posed)):
            notes.append(
                counted(boxes, "box", "is|are of a class with no poses, and is|are left out.")
            )
        kept = np.isin(classes, posed)
    records = records if kept.all() else records[kept]

    # Ultralytics' results count classes from 1.
    kinds = {number: Category(number + 1, name) for number, name in description.classes.items()}
    categories = [kinds.pop(number) for number in chosen]
    images, root = picture_table(pictures, description.folder, sizes=sizes)
    supplement = description.supplement
    with naming(description.source):
        table = records.as_labels(skeleton, images, root, categories, notes, supplement.known_area)
    others = tuple(kinds.values())
    return supplement.marked(replace(table, other_categories=others, inputs=(description.source,)))


def _label_files(
    description: Description, pictures: list[str], notes: list[str]
) -> list[str | None]:
    files = splits.LabelFiles()
    paths = list(map(files.of, pictures))
    if not any(paths):
        raise InputError(
            f"{description.source}: no picture has a label file. That of "
            f"{pictures[0]} would have its path, with `labels` for `images` and the ending .txt"
        )
    if bare := paths.count(None):
        notes.append(
            counted(bare, "picture", "has|have no label file, and is|are taken to be background.")
        )
    if strays := files.without_pictures(paths):
        notes.append(
            counted(len(strays), "label file", "has|have no picture") + f", such as {strays[0]}."
        )
    return paths
