"""Which of the labels' files a tool means, when it saw them from another folder or computer."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from posearena.errors import InputError
from posearena.progress import say

UNLISTED = -1
_ENDING = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,4}$")
_Folders = tuple[str, ...]  # From the file's own outwards.


def stem_of(name: str) -> str:
    """A name less its ending. Roboflow's `a_jpg.rf.3edfacb2` has none."""
    return _ENDING.sub("", name)


def split_path(path: str) -> tuple[str, _Folders]:
    """The name and the folders. macOS spells accents its own way, and Windows its slashes."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return parts[-1], tuple(part for part in parts[-2::-1] if part not in ("", "."))


def match_paths(
    given: Sequence[str], listed: Sequence[str], hints: Sequence[int] | None = None
) -> list[int]:
    """For each given path, its place in `listed`, or `UNLISTED`.

    Two paths match if their names or stems do, and their folders as far as both name them. Where
    that matches nothing, the files are taken to have moved, and names that are unique will do.

    Args:
        hints: For each given path, the place to prefer among several that fit.
    """
    exact = {path: place for place, path in enumerate(listed)}
    if len(exact) == len(listed) and hints is None and exact.keys() >= set(given):
        return list(map(exact.__getitem__, given))
    index, places, moved = _Index(listed), [], []
    for path, hint in zip(given, hints or [UNLISTED] * len(given), strict=True):
        fitting, nearest = index.find(path)
        if hint != UNLISTED and hint in (fitting or nearest[: len(nearest) == 1]):
            fitting = [hint]
        if fitting[1:]:
            raise InputError(
                f"{len(fitting)} of the annotations' pictures could be its {path!r}. Give its "
                "folder too, or predict on the annotation file"
            )
        places.append(fitting[0] if fitting else UNLISTED)
        moved.append(nearest[0] if len(nearest) == 1 else UNLISTED)
    found = len(set(moved) - {UNLISTED})
    if set(places) == {UNLISTED} and 2 * found > min(len(given), len(listed)):
        path, place = next(pair for pair in zip(given, moved, strict=True) if pair[1] != UNLISTED)
        say(f"The folders differ, so files are paired by name: {path} with {listed[place]}")
        places = moved
    return _one_each(given, listed, places)


def _one_each(given: Sequence[str], listed: Sequence[str], places: list[int]) -> list[int]:
    """Of two files that fit one listed path, only one that is spelled just so is meant."""
    claims = {(place, split_path(path)) for place, path in zip(places, given, strict=True)}
    counts = Counter(place for place, _ in claims if place != UNLISTED)
    for n, place in enumerate(places):
        if counts[place] > 1 and split_path(given[n]) != (own := split_path(listed[place])):
            if (place, own) not in claims:
                raise InputError(
                    f"{counts[place]} of its pictures, such as {given[n]!r}, could be the "
                    f"annotations' {listed[place]!r}. Keep the results of that one alone"
                )
            places[n] = UNLISTED
    return places


class _Index:
    """Paths by name and by stem. A thousand folders may each hold a `000001.jpg`."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._named: dict[str, list[tuple[int, _Folders]]] = defaultdict(list)
        for place, (name, folders) in enumerate(map(split_path, paths)):
            for head in {name, stem_of(name)}:
                self._named[head].append((place, folders))
        self._trees: dict[str, tuple[dict[_Folders, list[int]], ...]] = {}

    def find(self, path: str) -> tuple[list[int], list[int]]:
        """The places whose folders agree with these, and those that share the most of them."""
        name, folders = split_path(path)
        if name not in self._named and (name := stem_of(name)) not in self._named:
            return [], []
        if len(named := self._named[name]) == 1:
            [(place, own)] = named
            return [place] * (own[: len(folders)] == folders[: len(own)]), [place]
        whole, partly = self._trees.get(name) or self._tree(name)
        starts = [folders[:depth] for depth in range(len(folders), -1, -1)]
        shorter = next(filter(None, map(whole.get, starts)), [])
        fitting = whole.get(folders) or partly.get(folders) or shorter
        return fitting, next(filter(None, map(partly.get, starts)))

    def _tree(self, name: str) -> tuple[dict[_Folders, list[int]], ...]:
        """The places of a name by all their folders, and by the innermost few."""
        whole, partly = self._trees[name] = defaultdict(list), defaultdict(list)
        for place, folders in self._named[name]:
            whole[folders].append(place)
            for depth in range(len(folders) + 1):
                partly[folders[:depth]].append(place)
        return whole, partly
