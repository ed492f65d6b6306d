"""OpenPifPaf's `--json-output`: a file for each picture, or a line for each frame of a video."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.base import Format
from posearena.formats.coco_fields import track_ids_in
from posearena.formats.coco_records import NULL, Id, Side
from posearena.formats.jsonfiles import read_json_lines
from posearena.formats.probe import Probe
from posearena.formats.records import listed_images
from posearena.formats.results.category_ids import are_wanted
from posearena.formats.results.humans import usual_skeleton
from posearena.formats.results.pairing import paired
from posearena.formats.results.per_picture import (
    Gathered,
    as_floats,
    detected,
    read_each,
    result_files,
)
from posearena.structures import Annotations, Images, Poses

_PICTURE_ENDING, _VIDEO_ENDING = ".predictions.json", ".openpifpaf.json"
_FIRST_LINE = re.compile(r'\{"frame":\s*[0-9]+,\s*"predictions"')


class Prediction(msgspec.Struct, gc=False):
    keypoints: msgspec.Raw
    score: float
    category_id: Id | None = None
    id_: msgspec.Raw = NULL


class Line(msgspec.Struct, gc=False):
    frame: Side
    predictions: list[Prediction]


class OpenPifPaf(Format):
    name = "openpifpaf"

    def holds_results(self, probe: Probe) -> bool:
        if probe.path.is_dir():
            return any(probe.path.glob(f"[!.]*{_PICTURE_ENDING}"))
        named = probe.path.name.endswith(_PICTURE_ENDING) and probe.opening == "["
        return "image_id" not in probe.keys if named else bool(_FIRST_LINE.match(probe.start))

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        is_video = path.is_file() and _FIRST_LINE.match(Probe(path).start)
        lists, images, place = _frames(path) if is_video else _pictures(path)
        found = Gathered(lists, place)
        with naming(path):
            count = found.joint_count("keypoints") or len(truth.skeleton)
            records = detected(
                found.image,
                found.triples({"keypoints": count}),
                scores=found.finite("score", found.values("score", float)),
                track_ids=as_floats(track_ids_in(found.column("id_")), len(found.image)),
            )
            records = records[are_wanted(found.column("category_id"), truth)]
            return paired(records, images, usual_skeleton(count, truth.skeleton), truth)


_Listed = tuple[list[list[Prediction]], Images, Callable[[int], str]]


def _pictures(path: Path) -> _Listed:
    files = result_files(path, _PICTURE_ENDING)
    images = listed_images([file.name.removesuffix(_PICTURE_ENDING) for file in files])
    return read_each(files, list[Prediction]), images, lambda n: files[n].name * path.is_dir()


def _frames(path: Path) -> _Listed:
    lines: list[Line] = read_json_lines(path, Line)
    frames = np.array([line.frame for line in lines])
    if (np.diff(frames) <= 0).any():  # It appends to a file that is there.
        again = frames[1:][np.diff(frames) <= 0][0]
        raise InputError(f"{path}: frame {again} is out of order, as if it held two runs")
    video = path.name.removesuffix(_VIDEO_ENDING) if path.name.endswith(_VIDEO_ENDING) else ""
    # It counts from 1. Early versions counted from 0, and then there is such a frame.
    images = listed_images([video] * len(lines), frames=frames - min(frames[0], 1))
    return [line.predictions for line in lines], images, lambda n: f"frame {frames[n]}"
