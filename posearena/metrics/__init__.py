"""Every benchmark's scorer, behind one function."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats import read_annotations, read_results
from posearena.formats.records import DERIVED_AREAS
from posearena.formats.results import read_boxes
from posearena.metrics import stills, videos
from posearena.metrics.boxes import BOXES, score_boxes
from posearena.metrics.coco import score_oks
from posearena.metrics.heads import HEAD_FACTOR
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, Poses

__all__ = ["BOXES", "PROTOCOLS", "Scores", "evaluate", "read_truth", "score"]

OKS_PROTOCOLS = ("coco", "crowdpose")
_HEAD_PROTOCOLS: dict[str, Callable[[Annotations, Sequence[Poses], float], Scores]] = {
    "mpii": stills.score_mpii,
    "pckh": stills.score_pckh,
    "posetrack": videos.score_posetrack,
    "posetrack21": videos.score_posetrack21,
    "posetrack-cvpr17": videos.score_cvpr17,
    "pascal": stills.score_pascal,
    "waf": stills.score_waf,
}
PROTOCOLS = (*OKS_PROTOCOLS, *_HEAD_PROTOCOLS)


def score(
    truth: Annotations,
    poses: Sequence[Poses],
    protocol: str | None = None,
    head_factor: float = HEAD_FACTOR,
) -> Scores:
    """Score poses. Tracking is scored too where the protocol has it and the poses have track ids.

    Args:
        truth: The labels.
        poses: One `Poses` for each row of `truth.images`, on `truth.skeleton`.
        protocol: One of `PROTOCOLS`, or `BOXES` for the people's boxes; by default the truth's own.
        head_factor: Head size per neck-to-top distance, for people who have no head box.
    """
    protocol = protocol or truth.protocol
    if protocol == BOXES:
        return score_boxes(truth, [found.scored_boxes for found in poses])
    if protocol not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}")
    if len(poses) != len(truth):
        raise ValueError(f"{len(truth)} images need as many Poses, not {len(poses)}")
    if not 0 < head_factor < np.inf:
        raise InputError(f"the head factor must be a positive number, not {head_factor}")
    if protocol in _HEAD_PROTOCOLS:
        return _HEAD_PROTOCOLS[protocol](truth, poses, head_factor)
    if protocol == "crowdpose" and truth.images.crowd_index is None:
        raise InputError("the protocol 'crowdpose' needs a `crowdIndex` on every image")
    if truth.images.labelled is not None:
        rows = truth.labelled_images
        truth, poses = truth.subset(rows), [poses[row] for row in rows.tolist()]
    return score_oks(truth, poses)


def read_truth(path: Path | str) -> Annotations:
    truth = read_annotations(path)
    if not truth.people.posed.any():
        raise InputError(f"{path}: labels nobody's joints, so there is nothing to score")
    return truth


def evaluate(
    truth_path: Path | str,
    results_path: Path | str,
    protocol: str | None = None,
    head_factor: float = HEAD_FACTOR,
) -> Scores:
    """Score any tool's results. The notes include what reading the truth had to assume."""
    truth = read_truth(truth_path)
    poses: Sequence[Poses]
    if protocol == BOXES:
        poses = [Poses.of_boxes(boxes, 1) for boxes in read_boxes(Path(results_path), truth)]
    else:
        poses = read_results(results_path, truth)
    with naming(Path(truth_path)):
        scores = score(truth, poses, protocol, head_factor)
    uses_areas = scores.protocol in OKS_PROTOCOLS
    notes = [note for note in truth.notes if uses_areas or not note.startswith(DERIVED_AREAS)]
    return replace(scores, notes=(*notes, *scores.notes))
