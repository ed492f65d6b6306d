"""How each model did on each body: what the error table counts, before it is counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from posearena.metrics import protocol_named
from posearena.metrics.bootstrap import picture_names
from posearena.metrics.error_kinds import diagnose
from posearena.metrics.matches import Matches
from posearena.metrics.sides import Side
from posearena.metrics.slices import overlaps
from posearena.structures import Annotations, Poses, Skeleton
from posearena.structures.boxes import extents, long_and_short

FALSE, MISSED, FLAWLESS = "false_people", "missed_people", "none"


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model on the N labelled bodies.

    Attributes:
        joints: (N, K, 2) pixels: its pose for each body. NaN for a joint that it did not find.
        scores: (N,) of those poses. NaN for a body that it missed.
        similarity: (N, K) from 0 to 1, of each joint to its label. NaN where there is no label.
        pixels: (N, K) each joint's distance from its label. NaN unless there are both.
        wrong: By kind of error, an (N, K) mask of the joints that the error table counts.
        false: Its poses that belong to no body.
    """

    joints: np.ndarray
    scores: np.ndarray
    similarity: np.ndarray
    pixels: np.ndarray
    wrong: dict[str, np.ndarray]
    false: Side

    @classmethod
    def of(cls, matches: Matches, posed: np.ndarray) -> Self:
        """`posed` is a mask of the N bodies in `matches.true`."""
        true, found, diagnosis = matches.true, matches.found, diagnose(matches)

        def by_body(values: np.ndarray, missing: float) -> np.ndarray:
            spread = np.full((len(true), *values.shape[1:]), missing)
            spread[diagnosis.person] = values
            return spread[posed]

        paired = _as_found(found[diagnosis.pose])
        assert paired.pose_scores is not None
        joints = by_body(paired.joints, np.nan)
        return cls(
            joints,
            by_body(paired.pose_scores, np.nan),
            np.where(true.present[posed], by_body(diagnosis.similarity, 0.0), np.nan),
            np.linalg.norm(joints - true.joints[posed], axis=2),
            {kind: by_body(mask, False) for kind, mask in diagnosis.counted.items()},
            _as_found(found[diagnosis.false]),
        )

    @property
    def missed(self) -> np.ndarray:
        return np.isnan(self.scores)

    @cached_property
    def oks(self) -> np.ndarray:
        """(N,) the mean similarity of the labelled joints. 0 for a body that was missed."""
        return np.nanmean(self.similarity, axis=1)

    @cached_property
    def lost(self) -> dict[str, np.ndarray]:
        """By kind, (N,) how many joints' worth of similarity it takes. An extra joint takes one."""
        lacking = 1 - np.nan_to_num(self.similarity)
        return {kind: (lacking * mask).sum(axis=1) for kind, mask in self.wrong.items()}

    @property
    def main_error(self) -> np.ndarray:
        """(N,) the kind that takes the most from each body, `MISSED` or `FLAWLESS`."""
        kinds = np.array([FLAWLESS, *self.lost], object)
        worst = np.argmax([np.zeros(len(self.scores)), *self.lost.values()], axis=0)
        return np.where(self.missed, MISSED, kinds[worst])


@dataclass(frozen=True, eq=False)
class Bodies:
    """The N labelled bodies that the truth's protocol scores, on its `skeleton`.

    Attributes:
        reach: (K,) as in `Matches`: times a body's size, the pixels at which similarity is 0.5.
        models: By name.
    """

    truth: Annotations
    skeleton: Skeleton
    reach: np.ndarray
    true: Side
    models: dict[str, Outcome]

    @classmethod
    def of(cls, truth: Annotations, poses: Mapping[str, Sequence[Poses]]) -> Self:
        """`poses` has each model's, for each image."""
        protocol, models = protocol_named(truth.protocol), {}
        for name, found in poses.items():
            matches = protocol.match(truth, found)
            posed = np.any(matches.true.present, axis=1)
            models[name] = Outcome.of(matches, posed)
        return cls(truth, matches.skeleton, matches.reach, matches.true[posed], models)

    @cached_property
    def about(self) -> dict[str, np.ndarray]:
        """The bodies' `circumstances`, and each one's number from 1 in its picture."""
        image, columns = self.true.image, self.circumstances(self.true)
        numbers = 1 + np.arange(len(image)) - image.searchsorted(image)
        return {"picture": columns["picture"], "body": numbers} | columns

    @cached_property
    def false_about(self) -> list[dict[str, np.ndarray]]:
        """The `circumstances` of each model's false poses."""
        return [self.circumstances(own.false) for own in self.models.values()]

    def circumstances(self, side: Side) -> dict[str, np.ndarray]:
        """(N,) columns on where each of `true`, or each false pose, is and how crowded it is."""
        boxes = extents(side.joints)
        x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
        return {
            "picture": picture_names(self.truth).astype(object)[side.image],
            "x": x,
            "y": y,
            "size": long_and_short(boxes)[0],
            "bodies": np.bincount(self.true.image, minlength=len(self.truth))[side.image],
            "overlap": overlaps(side, self.true),
        }

    def columns(self) -> dict[str, np.ndarray]:
        """The per-body table: for each model, a row for each body and then for each false pose.

        Text is in arrays of objects, and what a row lacks is NaN. docs/failures.md has the columns.
        """
        parts = []
        for (name, own), about in zip(self.models.items(), self.false_about, strict=True):
            counts = {kind: mask.sum(axis=1) for kind, mask in own.wrong.items()}
            pixels = zip(self.skeleton.joints, own.pixels.T, strict=True)
            labelled = self.about | {"score": own.scores, "oks": own.oks, "error": own.main_error}
            labelled |= counts | {f"{joint}_px": column for joint, column in pixels}
            assert own.false.pose_scores is not None
            false = about | {"score": own.false.pose_scores}
            false["error"] = np.full(len(own.false), FALSE, object)
            for part in labelled, false:
                count = len(part["error"])
                blank = dict.fromkeys(labelled, np.full(count, np.nan))
                parts.append({"model": np.full(count, name, object)} | blank | part)
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _as_found(poses: Side) -> Side:
    """Without the joints of score 0, which only fill a gap. Some tools score no joint at all."""
    scored = poses.scores != 0
    return poses.without(~scored & scored.any(axis=1, keepdims=True))
