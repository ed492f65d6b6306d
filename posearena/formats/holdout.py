"""The validation share of labels that come with no splits."""

import re
import zlib
from dataclasses import replace
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np

from posearena.structures import Annotations, People
from posearena.structures.rows import ranges

HELD_OUT_SHARE = 0.1
SPLIT_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
_ANY_SPLIT = "|".join(word for words in SPLIT_WORDS.values() for word in words)
_NEAR = 0.15  # Of a body's size: how far its joints move, on average, between two near copies.
_MOST_COMPARED = 16  # Bodies of a picture.
_MOST_COPIES = 50  # Of a picture, by augmentation.
_MOST_PAIRS = 20_000  # Of bodies, in memory at once.


def splits_in(name: str) -> set[str]:
    """The splits that the words of a name or path call it."""
    words = set(re.findall("[a-z]+", name.lower()))
    return {split for split, own in SPLIT_WORDS.items() if words.intersection(own)}


def split_called(name: str) -> str | None:
    """`train`, `val` or `test`, for a name such as `Validation`."""
    return next((split for split, words in SPLIT_WORDS.items() if name.lower() in words), None)


def sibling_splits(path: Path) -> dict[str, Path]:
    """The file of each split, if this one is named as one: by a word, or by a folder just above.

    A lone `open_field_test.json` is an experiment's name, and no split.
    """
    *above, name = parts = path.absolute().parts
    named = [n for n in range(len(above))[-2:] if re.fullmatch(_ANY_SPLIT, above[n], re.IGNORECASE)]
    if not (places := [len(above)] if splits_in(name) else named[-1:]):
        return {}
    part, folder, rest = parts[places[0]], Path(*parts[: places[0]]), parts[places[0] + 1 :]
    found = {
        split: file
        for other in sorted(folder.iterdir(), key=lambda each: each.name == part)
        if _blanked(other.name) == _blanked(part) and (file := Path(other, *rest)).is_file()
        if (split := _only_split(other.name))
    }
    return found if _only_split(part) and found.keys() != {"test"} else {}


def _blanked(name: str) -> str:
    return re.sub(f"(?<![a-z])({_ANY_SPLIT})(?![a-z])", "*", name.lower())


def _only_split(name: str) -> str | None:
    splits = (named := splits_in(name)) - {"test"} or named
    return splits.pop() if len(splits) == 1 else None


def as_validation(test: Annotations) -> Annotations:
    note = "The dataset has no validation split, so its `test` split serves as `val`."
    return replace(test, notes=(*test.notes, note))


def share_of(whole: Annotations, split: str) -> Annotations:
    """Split by a hash of the file name, so that adding pictures moves hardly any of the others.

    Neighbouring frames of a video are near copies, and on both sides they would inflate the score.
    So a run of them is taken in order, under its first one's hash, and at most one run is cut.
    A picture's augmented copies stay together.
    """
    wanted, names = int(np.ceil(HELD_OUT_SHARE * len(whole))), whole.images.names.tolist()
    runs = sorted(_runs(whole), key=lambda run: zlib.crc32(names[run[0]].encode()))
    order = [row for run in runs for row in run]
    held_out = order[: _after_copies([names[row] for row in order], wanted)]
    chosen = np.isin(np.arange(len(whole)), held_out) == (split == "val")
    verb = "is" if len(held_out) == 1 else "are"
    note = (
        f"The labels have no splits; {len(held_out):,} of their pictures {verb} held out as `val`."
    )
    share = whole.subset(np.flatnonzero(chosen))
    return replace(
        share, notes=(*whole.notes, note), set_aside=whole.images[~chosen], unsplit=whole
    )


def _share_original(one: str, other: str) -> bool:
    """Roboflow calls each augmented copy of `a.jpg` `a_jpg.rf.HASH.jpg`."""
    original, mark, _ = one.partition(".rf.")
    return bool(mark) and other.startswith(original + mark)


def _after_copies(names: list[str], cut: int) -> int:
    """The next place that parts no copies, unless so many share a name that they are not copies."""
    places = range(max(cut, 1), min(cut + _MOST_COPIES, len(names)))
    return next((n for n in places if not _share_original(names[n - 1], names[n])), cut)


def _runs(whole: Annotations) -> list[list[int]]:
    """All rows in the order of their names, cut wherever the next is no near copy."""
    from posearena.formats.images import natural_order  # Its module is slow to import.

    names, posed = whole.images.names.tolist(), whole.people[whole.people.posed]
    order = np.array(sorted(range(len(names)), key=lambda row: natural_order(names[row])), np.int64)
    rows = order.tolist()
    augmented = np.fromiter(starmap(_share_original, pairwise(names[row] for row in rows)), bool)
    cuts = np.flatnonzero(~(_are_near_copies(posed, order) | augmented)) + 1
    return [rows[start:stop] for start, stop in pairwise([0, *cuts, len(rows)]) if start < stop]


def _are_near_copies(people: People, order: np.ndarray) -> np.ndarray:
    """(I - 1,) whether most bodies of each picture stand in the next where they were."""
    firsts, counts = people.image.searchsorted(order), np.bincount(people.image, None, len(order))
    compared = counts[order[:-1]].clip(max=_MOST_COMPARED)
    steps, bodies = ranges(firsts[:-1], compared)
    joints, spans, reach = people.labelled_joints, people.spans, _NEAR * np.sqrt(people.areas)
    stayed = np.zeros(len(bodies), bool)
    at_once = 1 + _MOST_PAIRS // counts.max(initial=1)
    for start in range(0, len(bodies), at_once):
        nexts = steps[start : start + at_once] + 1
        place, other = ranges(firsts[nexts], counts[order[nexts]])
        one = bodies[start + place]
        # No joint has moved less than the gap between the two bodies' extents.
        gaps = np.maximum(spans[one, :2] - spans[other, 2:], spans[other, :2] - spans[one, 2:])
        close = gaps.max(axis=1) < reach[one]
        place, one, other = place[close], one[close], other[close]
        shifts = joints[one] - joints[other]
        moves = np.sqrt(np.einsum("pkd,pkd->pk", shifts, shifts))
        shared = np.isfinite(moves).sum(axis=1)
        stayed[start + place[np.nansum(moves, axis=1) < reach[one] * shared]] = True
    return np.bincount(steps, stayed, len(compared)) > compared / 2
