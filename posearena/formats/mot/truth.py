"""MOTChallenge's truth, and the tracks that go with each of its sequences."""

from pathlib import Path
from typing import NamedTuple

from posearena.errors import InputError, naming
from posearena.formats.mot.folders import TRUTH, SequenceFolder, sequences_in
from posearena.formats.mot.rows import Boxes, opens_as_boxes, read_rows
from posearena.formats.probe import Probe


class Tracked(NamedTuple):
    """One sequence's true boxes, and a tracker's."""

    name: str
    true: Boxes
    found: Boxes


def is_truth(path: Path) -> bool:
    """Whether this is a `gt.txt`, a sequence's folder, or a folder of those."""
    return bool(sequences_in(path)) if path.is_dir() else opens_as_boxes(Probe(path))


def read_tracked(truth: Path, results: Path) -> list[Tracked]:
    """`results` is a folder with a `NAME.txt` for each sequence or, for one sequence, its file."""
    if truth.is_dir():
        files = {each: each.path / TRUTH for each in sequences_in(truth)}
    elif (folder := truth.absolute().parent).name == "gt":
        files = {SequenceFolder.read(folder.parent): truth}
    else:
        files = {SequenceFolder(folder, truth.stem): truth}
    if len(files) > 1 and not results.is_dir():
        raise InputError(
            f"{truth} has {len(files)} sequences, so {results} must be a folder with a file for "
            f"each, such as {next(iter(files)).name}.txt"
        )
    return [
        Tracked(
            each.name,
            _tracks(file, each),
            _tracks(results / f"{each.name}.txt" if results.is_dir() else results, each),
        )
        for each, file in files.items()
    ]


def _tracks(path: Path, sequence: SequenceFolder) -> Boxes:
    rows = read_rows(path)
    with naming(path):
        rows.require_identities()
        if last := sequence.length:
            rows.refuse(
                rows.frames > last, f"is past frame {last:.0f}, the last of {sequence.name}"
            )
    return rows
