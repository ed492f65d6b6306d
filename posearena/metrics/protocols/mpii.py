"""MPII's two protocols, and those of PASCAL and We Are Family, which follow its AP."""

from collections.abc import Sequence

import numpy as np

from posearena.errors import InputError
from posearena.formats.regions import best_joints
from posearena.formats.skeletons import WAF
from posearena.metrics.heads import HeadProtocol
from posearena.metrics.joint_matching import JointMatches
from posearena.metrics.scores import Scores
from posearena.metrics.summary import totals
from posearena.structures import Annotations, Poses


class Mpii(HeadProtocol):
    name = "mpii"

    def scores(self, matches: JointMatches) -> Scores:
        kit = self.kit_matches(matches)
        per_joint = kit.joint_ap(kit.within(kit.found.image))
        unanswered = np.setdiff1d(kit.true.image, kit.found.image)
        return self.summary(
            matches,
            metrics=totals(matches.joint_ap(), matches.labelled),
            official={name: float(values.mean()) for name, values in per_joint.items()},
            per_joint=per_joint,
            quirks={"leaves out groups with no prediction ({})": len(unanswered)}
            | self.shared_quirks(matches),
        )


class Pascal(HeadProtocol):
    name = "pascal"
    caveats = (
        "The head size behind published figures is unknown, so these may not be comparable.",
    )


class WeAreFamily(Pascal):
    name = "waf"
    skeleton = WAF


class Pckh(HeadProtocol):
    """The share of all labelled joints that each person's highest-scoring pose hits."""

    name = metric = "pckh"
    label = "PCKh"
    single_person = True

    def match(self, truth: Annotations, poses: Sequence[Poses]) -> JointMatches:
        if not np.array_equal(truth.people.image, np.arange(len(truth))):
            raise InputError(
                "PCKh needs a truth with one record for each person, such as HRNet's JSON"
            )
        joints = best_joints(poses, len(truth.skeleton))
        best = Poses(joints, np.ones(joints.shape[:2]), np.ones(len(joints)))
        return super().match(truth, best.split(truth.people.image, len(truth)))

    def headline(
        self,
        matches: JointMatches,
        weights: np.ndarray | None = None,
        people: np.ndarray | None = None,
    ) -> np.ndarray:
        return matches.recall(weights, people)

    def scores(self, matches: JointMatches) -> Scores:
        kit = self.kit_matches(matches)
        metrics, official = ({"pckh": each.recall().item()} for each in (matches, kit))
        per_joint = {"pckh": np.array([ranking.recall for ranking in kit.rankings])}
        return self.summary(matches, metrics, official, per_joint, self.head_quirk(matches))
