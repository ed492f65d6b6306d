"""The three PoseTrack protocols: poseval's (2017 and 2018), PoseTrack21's, and CVPR 2017's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from posearena.formats.clips import have_ids
from posearena.formats.skeletons import MPII_SCORED, POSETRACK17, SIZE_PER_DIAGONAL
from posearena.metrics.clear_mot import Events, clear_mot
from posearena.metrics.comparison import Comparison, Side, sequence_numbers
from posearena.metrics.heads import COLLAPSED_HEADS, Trial
from posearena.metrics.hota import hota
from posearena.metrics.ignoring import outside
from posearena.metrics.joint_ap import joint_ap, paired_hits
from posearena.metrics.scores import Scores
from posearena.metrics.summary import NEVER_LABELLED, Figures, counted, summarise, totals
from posearena.structures import Annotations, Poses

CVPR17_REACH = 0.2 / SIZE_PER_DIAGONAL  # Head sizes


def score_posetrack(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    trial = on_labelled_frames(Trial.of(truth, poses, POSETRACK17, head_factor), truth)
    frames = np.unique(truth.people.image)  # poseval takes these for the labelled ones.
    kit = trial.official.within(frames)
    fair, official = joint_ap(trial.fair), joint_ap(kit)
    quirks = {
        "skips labelled frames with nobody in them ({})": len(truth.labelled_images) - len(frames),
        NEVER_LABELLED: (~trial.labelled).sum(),
        COLLAPSED_HEADS: trial.collapsed_heads,
    }
    if _is_tracked(truth, poses, trial):
        events, one_sided = _poseval_events(kit, frames, sequence_numbers(truth))
        fair |= clear_mot(trial.fair).figures()
        official |= events.figures()
        quirks["does not track the last frame of a sequence"] = len(frames)
        quirks["takes frames with an empty side for a miss and a false positive ({})"] = one_sided
    metrics = totals(fair, trial.labelled)
    return summarise(
        "posetrack", POSETRACK17, metrics, totals(official), official, counted(quirks), trial.notes
    )


def _poseval_events(
    kit: Comparison, frames: np.ndarray, sequences: np.ndarray
) -> tuple[Events, int]:
    """CLEAR-MOT as poseval feeds it, and the number of frames whose content it discards."""
    all_but_last = frames[:-1][np.diff(sequences[frames]) == 0]
    two_sided = np.intersect1d(all_but_last, np.intersect1d(kit.true.unit, kit.found.unit))
    events, one_sided = clear_mot(kit.within(two_sided)), len(all_but_last) - len(two_sided)
    misses, false_positives = events.misses + one_sided, events.false_positives + one_sided
    return replace(events, misses=misses, false_positives=false_positives), one_sided


def score_posetrack21(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    trial = with_positive_joints(Trial.of(truth, poses, POSETRACK17, head_factor))
    trial = on_labelled_frames(trial, truth)
    kit = trial.official
    fair = joint_ap(trial.fair)
    official = {name: np.nan_to_num(values) for name, values in joint_ap(kit).items()}
    quirks = {NEVER_LABELLED: (~trial.labelled).sum(), COLLAPSED_HEADS: trial.collapsed_heads}
    if _is_tracked(truth, poses, trial):
        sequences = sequence_numbers(truth)
        surplus = _surplus(kit.true, kit.found, sequences) + _surplus(
            kit.found, kit.true, sequences
        )
        tracking = clear_mot(trial.fair).figures() | hota(trial.fair)
        fair |= tracking
        agree = kit is trial.fair and not surplus.any()
        official |= tracking if agree else clear_mot(kit).figures() | hota(kit, surplus)
        one_sided = len(np.setxor1d(kit.true.unit, kit.found.unit))
        quirks["charges HOTA a whole sequence for frames with an empty side ({})"] = one_sided
    metrics = totals(fair, trial.labelled)
    return summarise(
        "posetrack21",
        POSETRACK17,
        metrics,
        totals(official),
        official,
        counted(quirks),
        trial.notes,
    )


def _surplus(side: Side, other: Side, sequences: np.ndarray) -> np.ndarray:
    """(K,) the errors that PoseTrack21's kit adds to the real ones where `other` has nobody."""
    per_sequence = np.zeros((sequences.max() + 1, side.present.shape[1]), np.int64)
    np.add.at(per_sequence, sequences[side.unit], side.present)
    # A sequence in which `other` never has anybody is counted correctly.
    alone = ~np.isin(side.unit, other.unit) & np.isin(sequences[side.unit], sequences[other.unit])
    charged = per_sequence[sequences[np.unique(side.unit[alone])]]
    return charged.sum(axis=0) - side.present[alone].sum(axis=0)


def score_cvpr17(truth: Annotations, poses: Sequence[Poses], head_factor: float) -> Scores:
    """A hit is within 0.2 head-box diagonals, and a hidden joint is neither missed nor found."""
    trial = on_labelled_frames(Trial.of(truth, poses, MPII_SCORED, head_factor), truth)
    reach = CVPR17_REACH
    fair, kit = (Excused(replace(side, reach=reach)) for side in (trial.fair, trial.official))
    labelled = np.any(fair.visible.true.present, axis=0)
    metrics = totals(joint_ap(fair.visible, fair.hits), labelled)
    per_joint = kit.official_ap()
    official = {name: float(values.mean()) for name, values in per_joint.items()}
    if _is_tracked(truth, poses, trial):
        events = clear_mot(kit.visible, memory=1)
        metrics |= totals(clear_mot(fair.visible, memory=1).pooled(labelled).figures(reach))
        official |= totals(events.pooled().figures(reach))
        per_joint |= events.figures(reach)
    quirks = {
        "ignores scores in AP, and there counts the hidden joints of people who were missed": 1,
        "leaves frames with no prediction out of AP ({})": len(
            np.setdiff1d(kit.visible.true.unit, kit.visible.found.unit)
        ),
        NEVER_LABELLED: int((~labelled).sum()),
        COLLAPSED_HEADS: trial.collapsed_heads,
    }
    return summarise(
        "posetrack-cvpr17", MPII_SCORED, metrics, official, per_joint, counted(quirks), trial.notes
    )


class Excused:
    """Poses are paired on all their joints. Then hidden joints go, with what correctly hit them.

    Attributes:
        visible: What remains.
        hits: The remaining hits between paired poses.
    """

    def __init__(self, everything: Comparison) -> None:
        true, found, hits = everything.true, everything.found, paired_hits(everything)
        self._true, self._hidden, self._paired = true, true.scores == 0, hits.true
        on_hidden = self._hidden[hits.true, hits.joint]
        excused = np.zeros_like(found.present)
        excused[hits.found[on_hidden], hits.joint[on_hidden]] = True
        self.hits = hits[~on_hidden]
        self.visible = replace(
            everything, true=true.without(self._hidden), found=found.without(excused)
        )

    def official_ap(self) -> Figures:
        found = self.visible.found
        paired = np.isin(np.arange(len(self._true)), self._paired)
        unanswered = ~np.isin(self._true.unit, found.unit)
        true = self._true.without(self._hidden & paired[:, None] | unanswered[:, None])
        unranked = replace(found, scores=np.ones_like(found.scores))
        return joint_ap(replace(self.visible, true=true, found=unranked), self.hits)


def _each_side(trial: Trial, change: Callable[[Side], Side]) -> Trial:
    fair = replace(trial.fair, true=change(trial.fair.true), found=change(trial.fair.found))
    kit = replace(fair, true=change(trial.official.true)) if trial.collapsed_heads else fair
    return replace(trial, fair=fair, official=kit)


def with_positive_joints(trial: Trial) -> Trial:
    """In PoseTrack21, a joint exists only if both of its coordinates are positive."""
    return _each_side(trial, lambda side: side.without(np.any(side.joints <= 0, axis=2)))


def on_labelled_frames(trial: Trial, truth: Annotations) -> Trial:
    """Without the other frames, and without what lies in an ignore region."""
    frames, regions = truth.labelled_images, truth.ignore_regions
    return _each_side(trial, lambda side: outside(side[np.isin(side.unit, frames)], regions))


def _is_tracked(truth: Annotations, poses: Sequence[Poses], trial: Trial) -> bool:
    """Whether both sides have usable identities. If the results' are flawed, a note says how."""
    if truth.people.track_ids is None or all(found.track_ids is None for found in poses):
        return False
    if not have_ids(poses):
        trial.notes.append("Some poses have no track id, so tracking is not scored.")
        return False
    found = trial.fair.found
    order = np.lexsort([found.tracks, found.unit])
    repeated = (np.diff(found.unit[order]) == 0) & (np.diff(found.tracks[order]) == 0)
    if repeated.any():
        frame = truth.images.files[found.unit[order[repeated.argmax()]]]
        trial.notes.append(f"Two poses in {frame} share a track id, so tracking is not scored.")
        return False
    return True
