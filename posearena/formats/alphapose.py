"""AlphaPose's `alphapose-results.json`: COCO results that name their pictures and have `idx`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from posearena.errors import naming
from posearena.formats import results
from posearena.formats.base import Format
from posearena.formats.coco_fields import joints_in
from posearena.formats.coco_records import NULL, Result
from posearena.formats.jsonfiles import read_json
from posearena.formats.probe import Probe
from posearena.formats.results.humans import usual_skeleton
from posearena.formats.results.pairing import report_lacking
from posearena.structures import Annotations, Poses


class Tracked(Result, gc=False, kw_only=True):
    track_id: msgspec.Raw = msgspec.field(default=NULL, name="idx")


class AlphaPose(Format):
    name = "alphapose"

    def holds_results(self, probe: Probe) -> bool:
        keys = probe.keys if probe.opening == "[" else frozenset()
        marked = bool(keys & {"idx", "box"}) and "track_id" not in keys
        return marked and {"image_id", "keypoints"} <= keys

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        listed = read_json(path, list[Tracked], strict=False)
        own = usual_skeleton(joints_in(listed[0].keypoints), truth.skeleton) or truth.skeleton
        with naming(path):
            found = results.poses_of(listed, truth, len(own))
        report_lacking(own, truth.skeleton)
        poses = found.rows.converted(own, truth.skeleton)
        if poses.track_ids is not None and not poses.track_ids.any():
            poses = replace(poses, track_ids=None)  # Without a tracker, every `idx` is 0.
        return poses.split(found.owners, len(truth))
