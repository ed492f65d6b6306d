"""Every benchmark's scorer, behind one function."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from posearena.errors import InputError, naming
from posearena.formats import mot, read_annotations, read_results
from posearena.formats.results import read_boxes
from posearena.formats.validation import TRUE_BOXES, Validation, had_true_boxes, results_in
from posearena.metrics.box_tracks import DISTRACTORS, evaluate_boxes
from posearena.metrics.heads import HEAD_FACTOR
from posearena.metrics.protocol import Protocol
from posearena.metrics.protocols import PROTOCOLS, protocol_named
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, Poses

__all__ = [
    "PROTOCOLS",
    "Protocol",
    "Scores",
    "evaluate",
    "protocol_named",
    "read_truth",
    "score",
    "score_boxes",
]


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
        protocol: A name in `PROTOCOLS`; by default the truth's own.
        head_factor: Head size per neck-to-top distance, for people who have no head box.
    """
    rules = protocol_named(protocol or truth.protocol).with_head_factor(head_factor)
    if len(poses) != len(truth):
        raise ValueError(f"{len(truth)} images need as many Poses, not {len(poses)}")
    if not 0 < head_factor < np.inf:
        raise InputError(f"the head factor must be a positive number, not {head_factor}")
    return rules.scores(rules.match(truth, poses))


def score_boxes(truth: Annotations, boxes: Sequence[np.ndarray]) -> Scores:
    """Score a detector's (N, 5) boxes and scores, for each row of `truth.images`."""
    return score(truth, [Poses.of_boxes(each, 1) for each in boxes], "boxes")


def read_truth(
    path: Path | str, category: str | None = None, entered: Iterable[Path] = ()
) -> Annotations:
    """The labels to score on: those that a model's folder among `entered` was validated on."""
    records = filter(None, map(Validation.of, entered))
    validated = filter(None, (record.split_of(Path(path), category) for record in records))
    truth = next(validated, None) or read_annotations(path, category)
    if not truth.people.posed.any():
        raise InputError(f"{path}: labels nobody's joints, so there is nothing to score")
    return truth


def evaluate(
    truth_path: Path | str,
    results_path: Path | str,
    protocol: str | None = None,
    head_factor: float = HEAD_FACTOR,
    category: str | None = None,
) -> Scores:
    """Score any tool's results, or a run's folder. The notes include what had to be assumed."""
    given = Path(results_path)
    if protocol in DISTRACTORS or mot.is_truth(Path(truth_path)):
        return evaluate_boxes(Path(truth_path), given, protocol)
    truth = read_truth(truth_path, category, [given])
    results_path = results_in(given, truth)
    rules = protocol_named(protocol or truth.protocol)
    poses: Sequence[Poses]
    if rules.uses_joints:
        poses = read_results(results_path, truth)
    else:
        poses = [Poses.of_boxes(boxes, 1) for boxes in read_boxes(Path(results_path), truth)]
    with naming(Path(truth_path)):
        scores = score(truth, poses, protocol, head_factor)
    notes = *rules.truth_notes(truth), *scores.notes, *[TRUE_BOXES] * had_true_boxes(given)
    return replace(scores, notes=notes)
