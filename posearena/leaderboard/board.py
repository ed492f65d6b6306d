"""The board's folder. Each entry is one file, named after its content and written once.

So two adds at once, an add that is killed, or a merge in git can lose nothing, with no lock.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.files import write_json
from posearena.formats import GENERATED_MARK, read_results
from posearena.formats.jsonfiles import read_json
from posearena.formats.validation import had_true_boxes, results_in
from posearena.metrics import PROTOCOLS, read_truth, score
from posearena.metrics.summary import COUNTS
from posearena.structures import Annotations, Poses
from posearena.structures.names import without_marks

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Truth:
    """The labels that an entry was scored on. Only `hash` tells two apart.

    Attributes:
        own_joints: Their joints are not those that the protocol's published figures are for.
    """

    hash: str
    name: str
    images: int
    generated: bool
    own_joints: bool = False


@dataclass(frozen=True)
class Entry:
    """One result's scores, as in `Scores`. A figure that is undefined is None.

    Attributes:
        results: A hash of the poses.
        added: The time, in UTC.
        rank: From 1, among the entries of its truth and protocol. `standings` fills it in.
        uncapped: As in `Scores`. No entry of format 1 is, however crowded its truth.
    """

    name: str
    protocol: str
    truth: Truth
    results: str
    added: datetime
    metrics: dict[str, int | float | None]
    official: dict[str, int | float | None]
    table: dict[str, float | None]
    notes: tuple[str, ...]
    rank: int | None = None
    format_version: int = FORMAT_VERSION
    uncapped: bool = False

    @property
    def contest(self) -> tuple[str, str, bool]:
        """What entries must share to be ranked together."""
        return self.protocol, self.truth.hash, not self.uncapped


@dataclass(frozen=True)
class Standing:
    """Entries with the same truth and protocol, best first by the metric `by`."""

    by: str
    entries: list[Entry]


def add(
    board: Path | str,
    truth: Path | str,
    results: Path | str,
    name: str,
    protocol: str | None = None,
    category: str | None = None,
) -> Entry:
    """Score any tool's `results`, or those in a folder from `fit` or `compare`, and file them."""
    check_name(name)
    labels = read_truth(Path(truth), category, [results := Path(results)])
    poses = read_results(results_in(results, labels), labels)
    name = entry_name(name, had_true_boxes(results))
    return post(Path(board), labels, Path(truth).resolve().name, poses, name, protocol)


def entry_name(name: str, true_boxes: bool) -> str:
    return name + " (true boxes)" * true_boxes


def post(
    board: Path,
    truth: Annotations,
    truth_name: str,
    poses: Sequence[Poses],
    name: str,
    protocol: str | None = None,
) -> Entry:
    """Score poses and file them. The same poses under the same name are filed only once."""
    check_name(name)
    with naming(Path(truth_name)):
        scores = score(truth, poses, protocol)
    usual = PROTOCOLS[scores.protocol].published_on or truth.skeleton
    own_joints = set(truth.skeleton.joints) != set(usual.joints)
    about = len(truth.labelled_images), is_generated(truth), own_joints
    hashes = _truth_hashes(truth)
    used = (each for each in hashes if any(board.glob(f"{scores.protocol}-{each}*")))
    labels = Truth(next(used, hashes[0]), truth_name, *about)
    results = _hash([vars(found) for found in poses])
    folder = f"{scores.protocol}-{labels.hash}{'-uncapped' * scores.uncapped}"
    path = board / folder / f"{_hash([name, results])}.json"
    if not path.exists():
        now = datetime.now(UTC).replace(microsecond=0)
        figures: Any = scores.metrics, scores.official, scores.table, scores.notes
        entry = Entry(name, scores.protocol, labels, results, now, *figures)
        write_json(path, replace(entry, uncapped=scores.uncapped), indent=1)
    return _read(path)


def check_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise InputError(f"a name is 1 to 200 printable characters, not {name!r}")


def is_generated(truth: Annotations) -> bool:
    """Whether the labels lie in a folder of generated scenes."""
    root = truth.root.absolute()
    return any((folder / GENERATED_MARK).exists() for folder in (root, *root.parents[:2]))


def standings(board: Path | str, by: str | None = None) -> list[Standing]:
    """One ranking for each truth and protocol: by MOTA where it is known, else its headline."""
    if not Path(board).is_dir():
        raise InputError(f"{board}: there is no such board; `leaderboard add` starts one")
    contest = attrgetter("contest")
    entries = sorted(map(_read, sorted(Path(board).glob("[!.]*/[!.]*.json"))), key=contest)
    known = {key: None for entry in entries for key in entry.metrics}
    if entries and by is not None and by not in known:
        raise InputError(f"{board}: no entry has {by!r}; rank by one of {', '.join(known)}")
    return [_ranked(list(rivals), by) for _, rivals in groupby(entries, contest)]


def _ranked(entries: list[Entry], wanted: str | None) -> Standing:
    known = [key for entry in entries for key in entry.metrics]
    # A board may hold entries of a protocol that this installation lacks.
    headline = (protocol := PROTOCOLS.get(entries[0].protocol)) and protocol.metric
    by = next((key for key in (wanted, "mota", headline, *known) if key and key in known), "ap")

    def badness(entry: Entry) -> float:
        value = entry.metrics.get(by)
        return math.inf if value is None else value if by in COUNTS else -value

    entries.sort(key=lambda entry: (badness(entry), entry.name))
    order = [badness(entry) for entry in entries]
    ranks = [None if value == math.inf else order.index(value) + 1 for value in order]
    return Standing(by, [replace(e, rank=rank) for e, rank in zip(entries, ranks, strict=True)])


def _read(path: Path) -> Entry:
    entry = read_json(path, Entry)
    if entry.format_version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later posearena; upgrade to open it")
    return entry


def _truth_hashes(truth: Annotations) -> list[str]:
    """The truth's hash, and the one that 0.1.0 gave it, whose people had no `proposals`.

    They change with anything that scoring reads, but not with the file's name, place or spacing.
    """
    images, skeleton = truth.images, truth.skeleton
    rows = [images.ids, images.sequences, truth.labelled_images, images.crowd_index]
    names = list(map(without_marks, skeleton.joints))  # So that format 1's entries keep theirs.
    people = {each.name: getattr(truth.people, each.name) for each in fields(truth.people)}
    del people["category"]  # Categories are scored as one.
    both = people, {key: value for key, value in people.items() if key != "proposals"}
    return [_hash([names, skeleton.sigmas, rows, each, truth.ignore_regions]) for each in both]


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, enc_hook=np.ndarray.tolist)).hexdigest()[:16]
