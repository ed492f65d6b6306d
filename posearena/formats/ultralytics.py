"""What Ultralytics' `Results.to_json` and `Results.summary` give, as scripts save it.

It names no picture, so the file's name, a key or a place in a list must. The `predictions.json` of
its validator is plain COCO results.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from posearena.errors import naming
from posearena.formats.base import Format
from posearena.formats.jsonfiles import read_json_lines
from posearena.formats.probe import Probe
from posearena.formats.records import Records, listed_images
from posearena.formats.results.category_ids import are_wanted
from posearena.formats.results.humans import usual_skeleton
from posearena.formats.results.pairing import paired
from posearena.formats.results.per_picture import Gathered, any_file, read_each, result_files
from posearena.structures import Annotations, Images, Poses

_POSE = re.compile(r'"confidence"\s*:.{0,2000}?"keypoints"\s*:\s*\{\s*"(x|visible)"', re.DOTALL)


class Keypoints(msgspec.Struct, gc=False):
    x: list[float | None]
    y: list[float | None]
    visible: list[float | None] | None = None


class Detection(msgspec.Struct, gc=False):
    confidence: float
    keypoints: Keypoints
    kind: int = msgspec.field(default=0, name="class")
    track_id: int | None = None


class Ultralytics(Format):
    name = "ultralytics"

    def holds_results(self, probe: Probe) -> bool:
        return any_file(probe, lambda file: file.opening in "[{" and _POSE.search(file.start))

    def read_results(self, path: Path, truth: Annotations) -> Sequence[Poses]:
        lists, images = _listed(path)
        found = Gathered(lists, lambda n: images.files[n] or f"frame {n}")
        with naming(path):
            triples = _triples(found, len(truth.skeleton))
            records = Records.of(
                found.image,
                # Some versions move a joint of low confidence to the corner.
                np.where(triples[..., :2].any(axis=2, keepdims=True), triples[..., :2], np.nan),
                joint_scores=triples[..., 2],
                scores=found.finite("confidence", found.values("confidence", float)),
                track_ids=found.values("track_id", float),
            )
            counted = [kind + 1 for kind in found.column("kind")]
            records = records[are_wanted(counted, replace(truth, own_ids=False))]
            return paired(records, images, usual_skeleton(triples.shape[1], truth.skeleton), truth)


def _listed(path: Path) -> tuple[list[list[Detection]], Images]:
    """From files that are named after pictures, an object by such names, or a video's frames."""
    probe = Probe(path)
    if probe.opening == "{":
        named = probe.json(dict[str, list[Detection]])
        return list(named.values()), listed_images(list(named))
    if re.match(r"\[\s*\[", probe.start):
        frames = probe.json(list[list[Detection]])
    elif probe.suffix == ".jsonl" or re.match(r"\[.*\]\s*\n\[", probe.start):
        frames = read_json_lines(path, list[Detection])
    else:
        files = result_files(path)
        return read_each(files, list[Detection]), listed_images([file.stem for file in files])
    return frames, listed_images([""] * len(frames), frames=np.arange(len(frames)))


def _triples(found: Gathered, usual: int) -> np.ndarray:
    """(N, K, 3) x, y and confidence, which is NaN if the model gives none."""
    poses: list[Keypoints] = found.column("keypoints")
    count = len(poses[0].x) if poses else usual
    triples = np.full((len(poses), 3, count), np.nan)
    for row, pose in enumerate(poses):
        lists = [pose.x, pose.y, pose.visible] if pose.visible else [pose.x, pose.y]
        if set(map(len, lists)) != {count}:
            raise found.fault(row, "keypoints", f"needs lists of {count} numbers each")
        triples[row, : len(lists)] = np.array(lists, float)
    return triples.swapaxes(1, 2)
