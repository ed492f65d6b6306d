"""Several label sets of one skeleton as one dataset, so that corrected frames join the old ones.

One set leads: the first that no model labelled. It alone gives the validation split, so that scores
from before and after a set was added compare.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.details import common_area
from posearena.formats.label_sets.duplicates import repeated_later
from posearena.formats.label_sets.joining import joined
from posearena.formats.supplement import is_model_labelled
from posearena.structures import Annotations, Skeleton
from posearena.wording import counted

LabelSets = Path | str | Sequence[Path | str]
"""Each is a dataset's folder, or a file of labels."""

_UNNAMED = "animal"  # The category of a format that has none.


def set_paths(sets: LabelSets) -> tuple[Path, ...]:
    return (Path(sets),) if isinstance(sets, Path | str) else tuple(map(Path, sets))


def read_sets(sets: LabelSets, split: str, category: str | None = None) -> Annotations:
    """`read_split`, for one set or several. Of a picture that is in two, the later labels count."""
    if not (paths := set_paths(sets)):
        raise InputError("give at least one label set")
    if len(paths) == 1:
        return read_split(paths[0], split, category)
    lead, val = _leader(paths, category)
    if split == "val":
        return val
    tables = [
        _read(path, split, category) if n == lead else _fitted(path, category, val, paths[lead])
        for n, path in enumerate(paths)
    ]
    own = tables[lead]
    *repeats, _ = repeated_later([*tables, val])
    notes = [f"The validation split is that of {paths[lead]}."]
    for n, (path, table, later) in enumerate(zip(paths, tables, repeats, strict=True)):
        tables[n] = table.subset(np.flatnonzero(later < 0))
        notes += [f"{path}: {note}" for note in table.notes]
        notes.append(_summary(path, tables[n], later, len(paths), val.nouns))
    return replace(joined(tables, own), notes=tuple(notes))


def _leader(paths: Sequence[Path], category: str | None) -> tuple[int, Annotations]:
    """The leading set's place, and its validation split."""
    for place, path in enumerate(paths):
        if not is_model_labelled(val := _read(path, "val", category)):
            return place, val
    return 0, _read(paths[0], "val", category)


def _read(path: Path, split: str, category: str | None) -> Annotations:
    """A set whose format names no category is taken to be of the one that is asked for."""
    try:
        return read_split(path, split, category)
    except InputError:
        with suppress(InputError):
            if category and (labels := read_split(path, split)).noun == _UNNAMED:
                return labels
        raise


def _fitted(path: Path, category: str | None, val: Annotations, leader: Path) -> Annotations:
    """What an added set gives to train on, as the leading set would have it."""
    labels = _read(path, "train", category)
    if labels.unsplit:  # It has no splits of its own, so none is held out.
        labels = replace(labels.unsplit, inputs=labels.inputs)
    _require_same_joints(labels.skeleton, path, val.skeleton, leader)
    labels = labels.converted(val.skeleton)
    # An area that all bodies share is the dataset's own scale, which labelling tools do not keep.
    if val.people.posed.sum() > 1 and (area := common_area(val)):
        people = replace(labels.people, areas=np.full(len(labels.people), area))
        return replace(labels, people=people)
    return labels


def _require_same_joints(added: Skeleton, path: Path, own: Skeleton, leader: Path) -> None:
    faults = [
        f"only {where} has {', '.join(names[:6])}{', ...' * (len(names) > 6)}"
        for where, one, other in ((leader, own, added), (path, added, own))
        if (names := [joint for joint in one.joints if joint not in other.joints])
    ]
    if faults:
        raise InputError(
            f"label sets must have the same joints, by name, but {', and '.join(faults)}. Rename "
            "them, or mix the skeletons as the datasets of a curriculum (docs/curriculum.md)"
        )


def _summary(path: Path, kept: Annotations, later: np.ndarray, sets: int, nouns: str) -> str:
    """`later` is as from `repeated_later`, with the validation split after the `sets`."""
    pictures, bodies = len(kept.labelled_images), kept.people.posed.sum()
    total = pictures + np.count_nonzero(later >= 0)
    parts = [
        f"{path}: training on {pictures:,} of {counted(total, 'picture')} ({nouns}: {bodies:,})"
    ]
    if relabelled := np.count_nonzero((later >= 0) & (later < sets)):
        parts.append(f"a later set labels {relabelled:,} again")
    if validated := np.count_nonzero(later == sets):
        parts.append(f"the validation split has {validated:,}, left out here")
    return f"{'; '.join(parts)}."
