"""Which pictures each split of a YOLO dataset has, and which label file each picture has."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PureWindowsPath

from posearena.errors import InputError
from posearena.formats.exports import Finder
from posearena.formats.holdout import split_called
from posearena.formats.records import read_lines
from posearena.formats.yolo.description import Description

# Paths are text here, since `pathlib` would take longer over them than reading the files does.
# ruff: noqa: PTH112, PTH208
CLASS_LISTS = ("classes", "labels")  # LabelImg and its kin keep these among the label files.


def declared_splits(description: Description) -> dict[str, list[str]]:
    """The folders and lists of `train`, `val` and `test`, as the YAML or the layout names them."""
    splits: dict[str, list[str]] = {}
    others = []
    for key, value in description.entries.items():
        entries = [str(each) for each in (value if isinstance(value, list) else [value]) if each]
        if split := split_called(key):
            splits.setdefault(split, []).extend(entries)
        elif entries == [f"{key}.txt"]:  # A CVAT subset, of any name.
            others += entries
    if others and not splits.get("train"):
        splits["train"] = others
    return {s: entries for s, entries in splits.items() if entries} or laid_out(description.folder)


def laid_out(folder: Path) -> dict[str, list[str]]:
    """The splits of a folder that has `images/SPLIT`, `SPLIT/images` or just `images`."""
    splits = {}
    for path in sorted([*folder.glob("images/*/"), *folder.glob("*/images/")]):
        parts = path.relative_to(folder).parts
        split = split_called(parts[parts[0] == "images"])
        if split and folder.joinpath(*("labels" if p == "images" else p for p in parts)).is_dir():
            splits[split] = ["/".join(parts)]
    unsplit = (folder / "images").is_dir() and (folder / "labels").is_dir()
    return splits or ({"train": ["images"]} if unsplit else {})


def pictures_of(description: Description, entries: list[str]) -> list[str]:
    """The absolute paths of the pictures in these folders and lists, sorted."""
    from posearena.formats.images import IMAGE_SUFFIXES  # Its module is slow to import.

    here, root = description.folder.absolute(), description.root.replace("\\", "/")
    # A relative `path` starts from Ultralytics' own `datasets` folder, or from where it is run.
    places = [here / root, here, here.parent / root, here / "datasets" / root]
    places.append(here / PureWindowsPath(root).name)
    from_roboflow, pictures = "roboflow" in description.entries, set[str]()
    places = places[:2] if from_roboflow else places
    for entry in entries:
        found = Finder(places).find(entry.removeprefix("../") if from_roboflow else entry)
        if found is None and from_roboflow:
            continue  # It lists all three splits, even those that are empty.
        if found is None:
            raise InputError(
                f"{description.source}: found no {entry}, beside this file or under its `path`"
            )
        if os.path.isdir(found):
            pictures.update(_walk(found, set()))
        elif found.lower().endswith(IMAGE_SUFFIXES):
            pictures.add(found)
        else:
            pictures.update(_listed(Path(found), places))
    return sorted(path for path in pictures if path.lower().endswith(IMAGE_SUFFIXES))


def _walk(folder: str, seen: set[str]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for entry in list(os.scandir(folder)):
        if not entry.name.startswith("."):
            yield from _walk(entry.path, seen) if entry.is_dir() else [entry.path]


def _listed(path: Path, places: list[Path]) -> Iterator[str]:
    finder = Finder([path.parent, *places])
    for number, line in read_lines(path):
        if (found := finder.find(line)) is None:
            raise InputError(
                f"{path}: line {number} lists {line}, which is not there. YOLO's labels are "
                "fractions of their picture, so they need it"
            )
        yield found


def identities(pictures: list[str]) -> list[tuple[str, str]]:
    """For each picture, what is the same through every link to its folder."""
    real = cache(os.path.realpath)
    return [(real(folder), name) for folder, _, name in (p.rpartition(os.sep) for p in pictures)]


class LabelFiles:
    """The label files of pictures, from one listing of each folder."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, str]] = {}

    def of(self, picture: str) -> str | None:
        folder, _, name = picture.rpartition(os.sep)
        if folder not in self._folders:
            self._folders[folder] = text_files(_label_folder(folder))
        return self._folders[folder].get(name.rpartition(".")[0])

    def without_pictures(self, used: list[str | None]) -> list[str]:
        """The label files beside those that are `used` that are of no other split either."""
        from posearena.formats.images import IMAGE_SUFFIXES  # Its module is slow to import.

        strays, known = [], set(used)
        for folder, files in self._folders.items():
            if others := {stem: path for stem, path in files.items() if path not in known}:
                names = (n for n in os.listdir(folder) if n.lower().endswith(IMAGE_SUFFIXES))
                stems = {*(name.rpartition(".")[0] for name in names), *CLASS_LISTS}
                strays += [path for stem, path in others.items() if stem not in stems]
        return sorted(strays)


def _label_folder(pictures: str) -> str:
    """The path with `labels` for its last `images`, or else the pictures' own folder."""
    for path in pictures, os.path.realpath(pictures):
        if found := re.fullmatch(r"(.*[/\\])images([/\\].*|)", path, re.IGNORECASE):
            for name in "labels", "Labels":
                if os.path.isdir(folder := found[1] + name + found[2]):
                    return folder
    return pictures


def text_files(folder: str) -> dict[str, str]:
    """The paths of a folder's label files, by their names without the ending."""
    return {
        name[:-4]: folder + os.sep + name
        for name in os.listdir(folder)
        if name[-4:].lower() == ".txt" and name[0] != "."
    }
