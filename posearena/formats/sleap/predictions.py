"""Poses as SLEAP's predictions. They wait on disk, so that a long video needs no more memory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from posearena.files import atomic
from posearena.formats.hdf5 import is_hdf5
from posearena.formats.model_labels import model_labels
from posearena.formats.origins import Origin, Place, WritePoses
from posearena.formats.row_spool import RowSpool, row_spool
from posearena.formats.sleap.clips import Clips, write_videos
from posearena.formats.sleap.project import POINTS, PREDICTED, USER, sleap_io
from posearena.formats.sleap.writing import as_sleap, named_tracks, saved
from posearena.formats.sleap_videos import open_slp
from posearena.formats.stored_pixels import stretched
from posearena.formats.supplement import KEY, Supplement
from posearena.gaps import attempt
from posearena.outputs import Kind
from posearena.structures import Poses

_TABLES = ("frames", "instances", POINTS[PREDICTED])
_BLOCK = 2**16  # Rows.


def _is_untouched(path: Path) -> bool:
    """SLEAP drops the mark when it saves, so a file that was proofread is never replaced."""

    def is_marked() -> bool:
        with open_slp(path) as file:
            return KEY in file.attrs and not len(file[POINTS[USER]])

    return is_hdf5(path) and attempt(is_marked) is True


PREDICTIONS = Kind("SLEAP predictions", (".slp",), _is_untouched)


@contextmanager
def prediction_writer(path: Path, origin: Origin) -> Iterator[WritePoses]:
    supplement = Supplement.of(model_labels(origin, []))
    project = sleap_io().Labels(skeletons=[as_sleap(origin.skeleton, origin.category)])
    with atomic(path) as scratch, ExitStack() as spools:
        with saved(scratch, project, supplement) as file:  # It shows the tables' types.
            tables = [spools.enter_context(row_spool(scratch, file[n].dtype)) for n in _TABLES]
        writer = _Writer(*tables)
        yield writer.add
        project.tracks = list(named_tracks(writer.tracks).values())
        with saved(scratch, project, supplement) as file:
            file.attrs[KEY] = origin.model
            write_videos(file, list(writer.clips.all.values()))
            for name, table in zip(_TABLES, tables, strict=True):
                del file[name]
                dataset = file.create_dataset(name, (table.count,), table.dtype)
                for start in range(0, table.count, _BLOCK):
                    dataset[start : start + _BLOCK] = table.read(start, start + _BLOCK)


class _Writer:
    """`tracks` has each id's place in SLEAP's list."""

    def __init__(self, frames: RowSpool, instances: RowSpool, points: RowSpool) -> None:
        self._frames, self._instances, self._points = frames, instances, points
        self.clips, self.tracks = Clips(), dict[int, int]()

    def add(self, place: Place, poses: Poses) -> None:
        clip, number = self.clips.add(place)
        count, nodes = poses.joint_scores.shape
        first, starts = self._instances.count, self._points.count + nodes * np.arange(count)
        ids = [] if poses.track_ids is None else poses.track_ids.tolist()
        self._instances.append(
            count,
            instance_id=first + np.arange(count),
            instance_type=PREDICTED,
            frame_id=self._frames.count,
            track=[self.tracks.setdefault(id, len(self.tracks)) for id in ids] or -1,
            from_predicted=-1,
            score=poses.scores,
            point_id_start=starts,
            point_id_end=starts + nodes,
        )
        x, y = stretched(poses.joints, 1 / clip.stretch).reshape(-1, 2).T
        scores, visible = poses.joint_scores.ravel(), poses.present.ravel()
        self._points.append(count * nodes, x=x, y=y, visible=visible, score=scores)
        self._frames.append(
            1,
            frame_id=self._frames.count,
            video=clip.index,
            frame_idx=number,
            instance_id_start=first,
            instance_id_end=first + count,
        )
