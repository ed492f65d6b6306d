"""Protocols that measure in head sizes, and print the tables of MPII's and PoseTrack's papers."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Self

import numpy as np

from posearena.errors import InputError
from posearena.formats.skeletons import HEAD, MPII_SCORED, SIZE_PER_DIAGONAL
from posearena.metrics.joint_matching import JointMatches, JointProtocol
from posearena.metrics.scores import Scores
from posearena.metrics.summary import Figures, body_part_table, totals
from posearena.structures import Annotations, People
from posearena.wording import counted

HEAD_FACTOR = 1.33  # DeepCut's head size per neck-to-top distance, for people without a head box.
KIT_NOTE = "`official` differs from `metrics` because the kit"


class HeadProtocol(JointProtocol):
    """Per-joint AP within half a head size. A kit's quirks go into an override of `scores`.

    Attributes:
        caveats: Notes that hold for every truth.
    """

    reach = 0.5
    skeleton = MPII_SCORED
    skips_unlabelled = False
    size_name = "Head size"
    table_note = "From Head to Total, the figures are as the benchmark's own kit computes them."
    head_factor = HEAD_FACTOR
    caveats: tuple[str, ...] = ()

    def with_head_factor(self, head_factor: float) -> Self:
        changed = copy(self)
        changed.head_factor = head_factor
        return changed

    def sizes(self, truth: Annotations) -> np.ndarray:
        return _head_sizes(truth, self.head_factor)[0]

    def scores(self, matches: JointMatches) -> Scores:
        per_joint = matches.joint_ap()
        metrics = totals(per_joint, matches.labelled)
        return self.summary(matches, metrics, dict(metrics), per_joint, {})

    def kit_matches(self, matches: JointMatches) -> JointMatches:
        """The matches as the kits make them, which believe a head box of no size."""
        truth = matches.truth
        if not (collapsed := _collapsed(truth.people)).any():
            return matches
        return self.match_in(self.sizes(truth) * ~collapsed, truth, matches.poses)

    def head_quirk(self, matches: JointMatches) -> dict[str, int]:
        """The quirk behind `kit_matches`."""
        count = int(_collapsed(matches.truth.people).sum())
        return {"lets nothing hit people whose head box has no size ({})": count}

    def shared_quirks(self, matches: JointMatches) -> dict[str, int]:
        """Those of every kit that computes per-joint AP."""
        count = int((~matches.labelled).sum())
        return {"counts joints that are never labelled ({})": count} | self.head_quirk(matches)

    def summary(
        self,
        matches: JointMatches,
        metrics: dict[str, float],
        official: dict[str, float],
        per_joint: Figures,
        quirks: Mapping[str, int],
        notes: Iterable[str] = (),
    ) -> Scores:
        """`per_joint` is official. `quirks` say what the kit does, each with how often for `{}`."""
        notes = [*_head_sizes(matches.truth, self.head_factor)[1], *self.caveats, *notes]
        if not np.allclose([official[key] for key in metrics], [*metrics.values()], 0, 1e-9, True):
            reasons = [quirk.format(f"{count:,}") for quirk, count in quirks.items() if count]
            notes.append(f"{KIT_NOTE} {'; '.join(reasons)}.")
        joints = {
            name: dict(zip(matches.skeleton.joints, values.tolist(), strict=True))
            for name, values in per_joint.items()
        }
        table = body_part_table(joints, official)
        return Scores(self.name, metrics, official, table, tuple(notes), joints)


def _box_sizes(people: People) -> np.ndarray:
    """(N,) head sizes in pixels, or NaN for those without a head box."""
    boxes = np.full((len(people), 4), np.nan) if people.head_boxes is None else people.head_boxes
    return SIZE_PER_DIAGONAL * np.linalg.norm(boxes[:, 2:] - boxes[:, :2], axis=1)


def _collapsed(people: People) -> np.ndarray:
    """(N,) whose head box has no size."""
    return (_box_sizes(people) == 0) & people.posed


def _head_sizes(truth: Annotations, head_factor: float) -> tuple[np.ndarray, list[str]]:
    """(N,) sizes in pixels, and notes on those that had to be assumed."""
    people, sizes, notes = truth.people, _box_sizes(truth.people), []
    ends = truth.converted(HEAD).people
    lengths = np.linalg.norm(ends.joints[:, 0] - ends.joints[:, 1], axis=1)
    measured = ~(sizes > 0) & ends.visibility.all(axis=1) & (lengths > 0)
    sizes[measured] = head_factor * lengths[measured]
    if measured.any():
        notes.append(
            counted(measured.sum(), truth.noun, "has|have no head box, so its|their head size is")
            + f" assumed to be {head_factor:g} times the distance from neck to head top."
        )
    if (unknown := ~(sizes > 0) & people.posed).any():
        if not (sizes > 0).any():
            raise InputError(
                "this protocol measures in head sizes, but the truth has no head boxes and no "
                "'head_top' and 'head_bottom' joints; score it with the protocol 'coco'"
            )
        sizes[unknown] = np.median(sizes[sizes > 0])
        notes.append(
            counted(
                unknown.sum(),
                truth.noun,
                "has|have neither a head box nor both head joints, so it|they is|are",
            )
            + " given the median head size."
        )
    return sizes, notes
