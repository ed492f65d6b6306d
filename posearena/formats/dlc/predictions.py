"""Poses as an analysis table. Its columns are known only at the end, so they wait on disk."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from pathlib import Path

import numpy as np

from posearena.files import atomic
from posearena.formats import hdf5
from posearena.formats.dlc.tables import COORDS, UNTRACKED, columns_in
from posearena.formats.dlc.writing import SCORER, Block, columns_of, write_csv, write_h5
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.row_spool import RowSpool, row_spool
from posearena.formats.stored_pixels import stretch_of, stretched
from posearena.formats.table import as_cell
from posearena.gaps import attempt
from posearena.outputs import Kind
from posearena.progress import say
from posearena.structures import Poses

MOST_INDIVIDUALS = 100  # Beyond this, a table of frames times tracks would be nearly all blank.

_BLOCK_CELLS = 2**18


def _is_own(path: Path) -> bool:
    columns = attempt(columns_in, path)
    return isinstance(columns, list) and any(c[0].startswith(f"{SCORER}_") for c in columns)


ANALYSIS = Kind("a DeepLabCut analysis table", (".csv", ".h5"), _is_own)


@contextmanager
def analysis_writer(path: Path, origin: Origin) -> Iterator[WritePoses]:
    values = "values", np.float32, (len(origin.skeleton), len(COORDS))
    with atomic(path) as scratch, row_spool(path, [("row", int), ("owner", int), values]) as spool:
        poses = _Collected(spool, origin)
        yield poses.add
        individuals, places = poses.individuals()
        columns = columns_of(
            f"{SCORER}_{origin.model}", individuals, origin.skeleton.spelled, COORDS
        )
        blocks = poses.blocks(places, len(individuals) or 1)
        if path.suffix.lower() in hdf5.SUFFIXES:
            write_h5(scratch, columns, blocks, poses.count)
        else:
            write_csv(scratch, columns, blocks)


class _Collected:
    """Each pose has an owner: its track, or without tracks its rank in its picture.

    Attributes:
        count: The table's rows so far. A video has one for every frame, even a lost one.
    """

    def __init__(self, spool: RowSpool, origin: Origin) -> None:
        self._spool, self._origin, self.count = spool, origin, 0
        self._pictures: list[str] = []
        self._stretches: dict[Path, np.ndarray] = {}
        self._tracks: dict[tuple[str | None, int], int] = {}
        self._firsts, self._lasts = array("q"), array("q")  # Each track's rows.
        self._most = 1

    def add(self, place: Place, poses: Poses) -> None:
        row = place.number if self._origin.is_video else self.count
        self.count, joints = row + 1, poses.joints
        if not self._origin.is_video:
            frame = "" if place.frame is None else f"#{place.frame}"
            self._pictures.append(as_cell(place.name) + frame)
        if place.frame is not None:
            if place.file not in self._stretches:
                self._stretches[place.file] = 1 / stretch_of(place.file)
            joints = stretched(joints, self._stretches[place.file])
        if poses.track_ids is None:
            owners = np.argsort(-poses.scores, kind="stable").argsort().tolist()
        else:
            owners = [self._track((place.sequence, id), row) for id in poses.track_ids.tolist()]
        self._most = max(self._most, len(poses))
        scores = np.where(poses.present, poses.joint_scores, np.nan)
        self._spool.append(len(poses), row=row, owner=owners, values=np.dstack([joints, scores]))

    def _track(self, key: tuple[str | None, int], row: int) -> int:
        if (owner := self._tracks.setdefault(key, len(self._tracks))) == len(self._firsts):
            self._firsts.append(row)
            self._lasts.append(row)
        self._lasts[owner] = row
        return owner

    def individuals(self) -> tuple[list[str], np.ndarray]:
        """Their names, or none for a single animal, and each owner's place among them."""
        if not self._tracks:
            if self._most == 1 and self._origin.is_video:
                return [], np.zeros(1, int)
            if self._most > 1 and self._origin.is_video:
                say("Each frame's poses are in order of score. `posearena track` gives identities")
            return [f"{UNTRACKED}{n + 1}" for n in range(self._most)], np.arange(self._most)
        ids, places = np.unique([id for _, id in self._tracks], return_inverse=True)
        if len(ids) <= MOST_INDIVIDUALS:
            return [f"track_{id}" for id in ids], places
        places = _shared_places(self._firsts, self._lasts)
        say(
            f"The {len(self._tracks):,} tracks take turns in {places.max() + 1:,} individuals' "
            "columns, with an empty row between two of them. A .csv or a .slp keeps each track's id"
        )
        return [f"slot{n + 1}" for n in range(places.max() + 1)], places

    def blocks(self, places: np.ndarray, individuals: int) -> Iterator[Block]:
        shape = len(self._origin.skeleton), len(COORDS)
        step, read = max(_BLOCK_CELLS // (individuals * shape[0] * shape[1]), 1), 0
        for start in range(0, self.count, step):
            rows = range(start, min(start + step, self.count))
            poses = self._spool.read(read, read + len(rows) * self._most)
            poses = poses[poses["row"] < rows.stop]
            read += len(poses)
            cells = np.full((len(rows), individuals, *shape), np.nan)
            cells[poses["row"] - start, places[poses["owner"]]] = poses["values"]
            names = self._pictures[start : rows.stop] or rows
            yield names, cells.round(4).reshape(len(rows), -1)


def _shared_places(firsts: array, lasts: array) -> np.ndarray:
    """(T,) as few places as will do for tracks in the order of their first rows."""
    places, free = [], list[tuple[int, int]]()
    for first, last in zip(firsts, lasts, strict=True):
        place = heappop(free)[1] if free and free[0][0] + 1 < first else len(free)
        heappush(free, (last, place))
        places.append(place)
    return np.array(places)
