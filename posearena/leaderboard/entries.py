"""An entry, as its file on a board holds it."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.jsonfiles import read_json
from posearena.leaderboard.facts import Facts
from posearena.metrics.bootstrap import RESAMPLES, Estimate

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Truth:
    """The labels that an entry was scored on.

    Attributes:
        hash: That of its folder, which an earlier release may have begun.
        own_joints: Their joints are not those that the protocol's published figures are for.
        labels: The hash that is the same in every format. Formats 1 and 2 have none.
    """

    hash: str
    name: str
    images: int
    generated: bool
    own_joints: bool = False
    labels: str | None = None

    @property
    def hashes(self) -> set[str]:
        return {self.hash, self.labels or self.hash}


@dataclass(frozen=True)
class Resamples:
    """An entry's matches, scored on each of the resamples that a report draws of that truth.

    That is all that paired intervals need, and its size does not grow with the pictures.

    Attributes:
        units: How many pictures or sequences were resampled.
        people: How many were scored.
        hundredths: By metric, how far each resample's figure is from the entry's own.
    """

    units: int
    people: int
    hundredths: dict[str, str]

    @classmethod
    def of(cls, units: int, people: int, samples: dict[str, np.ndarray]) -> Self:
        """From each metric's (1 + B,) samples."""
        steps = {key: np.rint(100 * (each[1:] - each[0])) for key, each in samples.items()}
        texts = {key: " ".join(f"{n:z.0f}" for n in own) for key, own in steps.items()}
        return cls(units, people, texts)

    def offsets(self, metric: str) -> np.ndarray:
        """(1 + B,) in points, of which the first is 0."""
        return np.array([0, *self.hundredths[metric].split()], float) / 100

    def __post_init__(self) -> None:
        if any(len(self.offsets(metric)) != 1 + RESAMPLES for metric in self.hundredths):
            raise ValueError(f"a metric has {RESAMPLES} resamples")


@dataclass(frozen=True)
class Lead:
    """How far an entry is above the `rival` that is ranked next, as in a report's `Gap`."""

    rival: str
    points: Estimate
    clear: bool


@dataclass(frozen=True)
class Entry:
    """One result's scores, as in `Scores`. A figure that is undefined is None.

    Attributes:
        results: A hash of the poses.
        added: The time, in UTC.
        uncapped: As in `Scores`. No entry of format 1 is, however crowded its truth.
        poses: A hash of the poses that does not depend on their order or their file's format.

    `standings` fills in the rest:
        rank: From 1, among the entries of its truth and protocol.
        interval: Of the figure that it is ranked by, if that has resamples.
        same_as: The name under which these poses were first filed, if this is not that entry.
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
    poses: str | None = None
    link: str | None = None
    note: str | None = None
    facts: Facts = field(default_factory=Facts)
    resamples: Resamples | None = None
    interval: Estimate | None = None
    lead: Lead | None = None
    same_as: str | None = None

    def is_same(self, other: Self) -> bool:
        """Whether the two are the same poses under the same name, and scored alike."""
        ours, theirs = (
            (e.name, e.protocol, e.uncapped, "mota" in e.metrics) for e in (self, other)
        )
        same_truth = not self.truth.hashes.isdisjoint(other.truth.hashes)
        return ours == theirs and same_truth and not self.hashes.isdisjoint(other.hashes)

    @property
    def hashes(self) -> set[str]:
        """Of its poses."""
        return {self.results, self.poses or self.results}

    def samples(self, metric: str) -> np.ndarray | None:
        """(1 + B,) as `Bootstrap` gives them, if they were kept."""
        kept, value = self.resamples, self.metrics.get(metric)
        if kept is None or value is None or metric not in kept.hundredths:
            return None
        return value + kept.offsets(metric)


def read_entries(board: Path, folders: str = "[!.]*") -> dict[Path, Entry]:
    """By file, the oldest first."""
    entries = {path: read_entry(path) for path in sorted(board.glob(f"{folders}/[!.]*.json"))}
    return dict(sorted(entries.items(), key=lambda each: (each[1].added.timestamp(), each[1].name)))


def read_entry(path: Path) -> Entry:
    entry = read_json(path, Entry)
    if entry.format_version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later posearena; upgrade to open it")
    return entry
