"""The head-normalised protocols for single pictures: MPII's two, PASCAL and We Are Family."""

from collections.abc import Sequence

import numpy as np

from posearena.errors import InputError
from posearena.formats.regions import best_joints
from posearena.formats.skeletons import MPII_SCORED, WAF
from posearena.metrics.comparison import percent
from posearena.metrics.heads import COLLAPSED_HEADS, Trial
from posearena.metrics.joint_ap import joint_ap
from posearena.metrics.scores import Scores
from posearena.metrics.summary import NEVER_LABELLED, counted, summarise, totals
from posearena.structures import Annotations, Poses, Skeleton


def score_mpii(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    trial = Trial.of(truth, poses, MPII_SCORED, head_factor)
    answered = trial.official.found.unit
    figures = joint_ap(trial.official.within(answered))
    quirks = {
        "leaves out groups with no prediction ({})": len(
            np.setdiff1d(trial.official.true.unit, answered)
        ),
        NEVER_LABELLED: (~trial.labelled).sum(),
        COLLAPSED_HEADS: trial.collapsed_heads,
    }
    return summarise(
        "mpii",
        MPII_SCORED,
        metrics=totals(joint_ap(trial.fair), trial.labelled),
        official={name: float(values.mean()) for name, values in figures.items()},
        per_joint=figures,
        quirks=counted(quirks),
        notes=trial.notes,
    )


def score_pascal(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    return _without_a_kit("pascal", MPII_SCORED, truth, poses, head_factor)


def score_waf(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    return _without_a_kit("waf", WAF, truth, poses, head_factor)


def _without_a_kit(
    protocol: str,
    skeleton: Skeleton,
    truth: Annotations,
    poses: Sequence[Poses],
    head_factor: float,
) -> Scores:
    trial = Trial.of(truth, poses, skeleton, head_factor)
    figures = joint_ap(trial.fair)
    metrics = totals(figures, trial.labelled)
    caveat = "The head size behind published figures is unknown, so these may not be comparable."
    return summarise(
        protocol, skeleton, metrics, {**metrics}, figures, notes=[*trial.notes, caveat]
    )


def score_pckh(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    """The share of all labelled joints that each person's best-scored pose hits."""
    if not np.array_equal(truth.people.image, np.arange(len(truth))):
        raise InputError("PCKh needs a truth with one record for each person, such as HRNet's JSON")
    joints = best_joints(poses, len(truth.skeleton))
    best = Poses(joints, np.ones(joints.shape[:2]), np.ones(len(joints)))
    trial = Trial.of(
        truth, [best[row : row + 1] for row in range(len(best))], MPII_SCORED, head_factor
    )
    labelled = trial.fair.true.present.sum(axis=0)
    fair, official = (side.count(side.hits) for side in (trial.fair, trial.official))
    return summarise(
        "pckh",
        MPII_SCORED,
        metrics={"pckh": float(100 * fair.sum() / labelled.sum())},
        official={"pckh": float(100 * official.sum() / labelled.sum())},
        per_joint={"pckh": percent(official, labelled)},
        quirks=counted({COLLAPSED_HEADS: trial.collapsed_heads}),
        notes=trial.notes,
    )
