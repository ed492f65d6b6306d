"""We Are Family (Eichner and Ferrari, 2010): six sticks for each upper body, in one text file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from posearena.errors import InputError
from posearena.files import write_bytes
from posearena.formats.base import Layout
from posearena.formats.mpii.results import WithMpiiResults, check_alignment
from posearena.formats.probe import Probe
from posearena.formats.records import Records, find_root, first_file, listed_images, read_lines
from posearena.formats.skeletons import WAF, human_skeleton
from posearena.structures import Annotations, Poses

_FILE = "waf_sticks_all.txt"
# The dataset calls the second and fourth stick "left", by which it means the viewer's left.
_STICKS = (
    ("thorax", "pelvis"),
    ("right_shoulder", "right_elbow"),
    ("left_shoulder", "left_elbow"),
    ("right_elbow", "right_wrist"),
    ("left_elbow", "left_wrist"),
    ("head_top", "head_bottom"),
)
_ENDS = [end for stick in _STICKS for end in stick]
_STICKMAN = human_skeleton(dict.fromkeys(_ENDS))
_HEADER = re.compile(r"(.+?)(?:\s+(\d{1,6}))?(?:\s+(\d{1,6}))?")


def _read(path: Path) -> tuple[list[str], Records]:
    """The pictures' names, and their people."""
    lines = iter(read_lines(path))
    names: list[str] = []
    owners, sticks = [], []
    for number, line in lines:
        header = _HEADER.fullmatch(line)
        assert header
        name, people, sticks_each = header[1], int(header[2] or 1), int(header[3] or len(_STICKS))
        if sticks_each != len(_STICKS) or _numbers(name)[1:]:
            raise InputError(
                f"{path}: line {number} should give a picture's name, its number of people and "
                f"{len(_STICKS)} sticks each, but is {line[:80]!r}"
            )
        for _ in range(people * len(_STICKS)):
            number, line = next(lines, (number + 1, ""))
            if len(stick := _numbers(line)) != 4 or np.isinf(stick).any():
                found = f"is {line[:80]!r}" if line else "the file has ended"
                raise InputError(f"{path}: line {number} should be x1 y1 x2 y2, but {found}")
            sticks.append(stick)
        owners += [len(names)] * people
        names.append(name)
    if not names:
        raise InputError(f"{path}: the file is empty")
    return names, Records.of(owners, _joints(np.array(sticks).reshape(-1, 4))).shifted(-1)


def _numbers(line: str) -> list[float]:
    try:
        return [float(word) for word in line.split()]
    except ValueError:
        return []


def _joints(sticks: np.ndarray) -> np.ndarray:
    """(N, K, 2) from (6N, 4). An elbow is the upper arm's end or, failing that, the lower arm's."""
    sticks[~sticks.any(axis=1)] = np.nan
    ends = sticks.reshape(-1, len(_ENDS), 2)
    joints = np.full((len(ends), len(WAF), 2), np.nan)
    for position, name in reversed(list(enumerate(_ENDS))):
        if name in WAF.joints:
            known = ~np.isnan(ends[:, position]).any(axis=1)
            joints[known, WAF.joints.index(name)] = ends[known, position]
    return joints


def _write_dataset(folder: Path, train: Annotations, val: Annotations) -> None:
    """The tables are on `_STICKMAN`. A stick with an unlabelled end is written as NaN."""
    lines, ends = [], [_STICKMAN.joints.index(end) for end in _ENDS]
    for truth in train, val:
        for row, name in enumerate(truth.images.files):
            people = truth.people_in(row).as_poses()
            sticks = people.joints[:, ends].reshape(-1, 4) + 1
            sticks[np.isnan(sticks).any(axis=1)] = np.nan
            lines.append(f"{name} {len(people)} {len(_STICKS)}")
            lines += [" ".join(f"{value:.2f}" for value in stick) for stick in sticks]
    write_bytes(folder / "data" / _FILE, "\n".join([*lines, ""]).encode())


class WeAreFamily(WithMpiiResults):
    name = "waf"
    suffixes = (".txt",)
    layouts = (Layout(name, _STICKMAN, _write_dataset),)

    def recognises(self, probe: Probe) -> bool:
        """One stick will do, so that reading can name a line that is wrong."""
        lines = read_lines(probe.path) if super().recognises(probe) else []
        return probe.path.name == _FILE or any(len(_numbers(line)) == 4 for _, line in lines)

    def read_labels(self, probe: Probe) -> Annotations:
        """Every picture of the file."""
        names, records = _read(probe.path)
        images = listed_images(names)
        root = find_root(probe.path, images.files, ["images"])
        return records.as_truth(WAF, images, self.name, "waf", root)

    def find_split(self, folder: Probe, split: str) -> Annotations | None:
        """The last third is the test set, as the release's last 175 of 525 pictures are."""
        if not (path := first_file(folder.path, _FILE, f"*/{_FILE}")):
            return None
        truth = self.read_labels(folder.at(path))
        train, val = np.split(np.arange(len(truth)), [2 * len(truth) // 3])
        return truth.subset(train if split == "train" else val)

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        """MPII's submission format, or stickmen, which have no scores."""
        if path.suffix.lower() != ".txt":
            return super().read_results(path, truth)
        names, records = _read(path)
        check_alignment(path, names, truth)
        return records.converted(WAF, truth.skeleton).as_results(len(truth))
