"""The three PoseTrack protocols: poseval's (2017 and 2018), PoseTrack21's, and CVPR 2017's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from posearena.formats.skeletons import POSETRACK17, SIZE_PER_DIAGONAL
from posearena.metrics.clear_mot import Events, clear_mot
from posearena.metrics.hota import hota
from posearena.metrics.joint_matching import JointMatches
from posearena.metrics.scores import Scores
from posearena.metrics.sides import Side, Sides, sequence_numbers
from posearena.metrics.summary import Figures, totals
from posearena.metrics.videos import VideoProtocol, is_tracked
from posearena.structures import Annotations, Poses


class PoseTrack(VideoProtocol):
    name = "posetrack"
    skeleton = POSETRACK17

    def scores(self, matches: JointMatches) -> Scores:
        truth, kit = matches.truth, self.kit_matches(matches)
        frames = np.unique(truth.people.image)  # poseval takes these for the labelled ones.
        fair, official = matches.joint_ap(), kit.joint_ap(kit.within(frames))
        empty = len(truth.labelled_images) - len(frames)
        quirks = {"skips labelled frames with nobody in them ({})": empty}
        quirks |= self.shared_quirks(matches)
        tracked, notes = is_tracked(matches)
        if tracked:
            events, lost = _poseval_events(kit.sides, frames, sequence_numbers(truth))
            fair |= self.tracking(matches)
            official |= events.figures()
            quirks["does not track the last frame of a sequence"] = len(frames)
            quirks["takes frames with an empty side for a miss and a false positive ({})"] = lost
        metrics = totals(fair, matches.labelled)
        return self.summary(matches, metrics, totals(official), official, quirks, notes)


def _poseval_events(kit: Sides, frames: np.ndarray, sequences: np.ndarray) -> tuple[Events, int]:
    """CLEAR-MOT as poseval feeds it, and the number of frames whose content it discards."""
    all_but_last = frames[:-1][np.diff(sequences[frames]) == 0]
    two_sided = np.intersect1d(all_but_last, np.intersect1d(kit.true.image, kit.found.image))
    events, one_sided = clear_mot(kit.within(two_sided)), len(all_but_last) - len(two_sided)
    misses, false_positives = events.misses + one_sided, events.false_positives + one_sided
    return replace(events, misses=misses, false_positives=false_positives), one_sided


class PoseTrack21(VideoProtocol):
    name = "posetrack21"
    skeleton = POSETRACK17

    def scored_part(self, side: Side, truth: Annotations) -> Side:
        """A joint exists only if both of its coordinates are positive."""
        return super().scored_part(side.without(np.any(side.joints <= 0, axis=2)), truth)

    def scores(self, matches: JointMatches) -> Scores:
        kit, fair = self.kit_matches(matches), matches.joint_ap()
        official = {name: np.nan_to_num(values) for name, values in kit.joint_ap().items()}
        quirks = self.shared_quirks(matches)
        tracked, notes = is_tracked(matches)
        if tracked:
            true, found, sequences = kit.true, kit.found, sequence_numbers(matches.truth)
            surplus = _surplus(true, found, sequences) + _surplus(found, true, sequences)
            tracking = self.tracking(matches) | hota(matches.sides)
            fair |= tracking
            agree = kit is matches and not surplus.any()
            official |= tracking if agree else self.tracking(kit) | hota(kit.sides, surplus)
            one_sided = len(np.setxor1d(true.image, found.image))
            quirks["charges HOTA a whole sequence for frames with an empty side ({})"] = one_sided
        metrics = totals(fair, matches.labelled)
        return self.summary(matches, metrics, totals(official), official, quirks, notes)


def _surplus(side: Side, other: Side, sequences: np.ndarray) -> np.ndarray:
    """(K,) the errors that PoseTrack21's kit adds to the real ones where `other` has nobody."""
    own = sequences[side.image]
    per_sequence = np.zeros((sequences.max() + 1, side.present.shape[1]), np.int64)
    np.add.at(per_sequence, own, side.present)
    # A sequence in which `other` never has anybody is counted correctly.
    alone = ~np.isin(side.image, other.image) & np.isin(own, sequences[other.image])
    charged = per_sequence[sequences[np.unique(side.image[alone])]]
    return charged.sum(axis=0) - side.present[alone].sum(axis=0)


@dataclass(frozen=True, eq=False)
class _VisibleMatches(JointMatches):
    """`kit_true` still has the hidden joints of the people who were missed."""

    kit_true: Side


class Cvpr17(VideoProtocol):
    """A hit is within 0.2 head-box diagonals, and a hidden joint is neither missed nor found."""

    name = "posetrack-cvpr17"
    reach = 0.2 / SIZE_PER_DIAGONAL

    def match_in(
        self, sizes: np.ndarray, truth: Annotations, poses: Sequence[Poses]
    ) -> JointMatches:
        """Poses are paired on all their joints. Then hidden joints go, with what hit them."""
        matches = super().match_in(sizes, truth, poses)
        true, found, hits = matches.true, matches.found, matches.hits
        hidden, paired = true.scores == 0, np.isin(np.arange(len(true)), hits.true)
        on_hidden, ignored = hidden[hits.true, hits.joint], np.zeros_like(found.present)
        ignored[hits.found[on_hidden], hits.joint[on_hidden]] = True
        visible = Sides(true.without(hidden), found.without(ignored), self.reach)
        kit_true = true.without(hidden & paired[:, None])
        shared = truth, matches.skeleton, matches.reach, poses
        return _VisibleMatches(*shared, visible, hits[~on_hidden], kit_true)

    def tracking(self, matches: JointMatches, weights: np.ndarray | None = None) -> Figures:
        """Of all labelled joints as one."""
        events = clear_mot(matches.sides, memory=1, weights=weights)
        return events.pooled(events.labelled > 0).figures(self.reach)

    def scores(self, matches: JointMatches) -> Scores:
        kit = self.kit_matches(matches)
        assert isinstance(kit, _VisibleMatches)
        alike = replace(kit.found, scores=np.ones_like(kit.found.scores))
        unranked = replace(kit, sides=Sides(kit.kit_true, alike, self.reach))
        per_joint = unranked.joint_ap(unranked.within(kit.found.image))
        metrics = totals(matches.joint_ap(), matches.labelled)
        official = {name: float(values.mean()) for name, values in per_joint.items()}
        tracked, notes = is_tracked(matches)
        if tracked:
            events = clear_mot(kit.sides, memory=1)
            metrics |= totals(self.tracking(matches))
            official |= totals(events.pooled().figures(self.reach))
            per_joint |= events.figures(self.reach)
        unanswered = np.setdiff1d(kit.true.image, kit.found.image)
        quirks = {
            "ignores scores in AP, and there counts the hidden joints of people who were missed": 1,
            "leaves frames with no prediction out of AP ({})": len(unanswered),
        } | self.shared_quirks(matches)
        return self.summary(matches, metrics, official, per_joint, quirks, notes)
