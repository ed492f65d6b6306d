"""Which failures the browser holds: all, or else the worst of each model and kind in turn."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from posearena.benchmarks.bodies import FALSE, MISSED, Bodies, Outcome
from posearena.reporting.failures.suspects import Suspects
from posearena.structures.boxes import extents, long_and_short

SUSPECT = "suspect_labels"
MOST_CASES, MOST_PICTURES = 1500, 600  # Decoding the pictures is what takes time.


class Case(NamedTuple):
    """In one `image`: a row of `Bodies.true`, or else each model's row of `false`, or -1."""

    image: int
    body: int = -1
    false: tuple[int, ...] = ()


class Failures:
    """Every failure of M models.

    Attributes:
        weights: For each model, by kind: how bad each body or false pose is. NaN if it is not one.
    """

    def __init__(self, bodies: Bodies, suspects: Suspects) -> None:
        self.bodies, self.suspects, self.outcomes = bodies, suspects, list(bodies.models.values())
        self.weights = [self._weights(own) for own in self.outcomes]
        groups = map(tuple, suspects.unlabelled.tolist())
        self._groups = {pose: group for group in groups for pose in enumerate(group)}

    def _weights(self, own: Outcome) -> dict[str, np.ndarray]:
        """A false pose is worse the more it scores, and a missed body the larger it is."""
        assert own.false.pose_scores is not None
        true = self.bodies.true
        shares = {kind: lost / true.present.sum(axis=1) for kind, lost in own.lost.items()}
        return {
            FALSE: own.false.pose_scores,
            **{kind: np.where(share > 0, share, np.nan) for kind, share in shares.items()},
            MISSED: np.where(own.missed, long_and_short(extents(true.joints))[0], np.nan),
        }

    def totals(self) -> dict[str, list[int]]:
        """By kind, how many cases each model has, and last how many all have together."""
        totals, merged = {}, len(self._groups) - len(self.suspects.unlabelled)
        for kind in self.weights[0]:
            masks = [np.isfinite(weights[kind]) for weights in self.weights]
            counts = [int(mask.sum()) for mask in masks]
            together = sum(counts) - merged if kind == FALSE else np.any(masks, axis=0).sum()
            totals[kind] = [*counts, int(together)]
        suspects = int(self.suspects.joints.any(axis=1).sum()) + len(self.suspects.unlabelled)
        return totals | {SUSPECT: [suspects] * (len(self.weights) + 1)}

    def chosen(self) -> list[Case]:
        """In the order in which they are worth their room."""
        doubted = self.suspects.joints.sum(axis=1) / self.bodies.true.present.sum(axis=1)
        queues = [
            map(self._body, _worst(np.where(doubted > 0, doubted, np.nan))),
            (self._false(0, row) for row in self.suspects.unlabelled[:, 0].tolist()),
            *(self._queue(m, kind) for m, weights in enumerate(self.weights) for kind in weights),
        ]
        cases: dict[Case, None] = {}
        pictures = set()
        for case in filter(None, chain.from_iterable(zip_longest(*queues))):
            pictures.add(case.image)
            if len(cases) == MOST_CASES or len(pictures) > MOST_PICTURES:
                break
            cases[case] = None
        return list(cases)

    def _queue(self, model: int, kind: str) -> Iterator[Case]:
        for row in _worst(self.weights[model][kind]):
            yield self._false(model, row) if kind == FALSE else self._body(row)

    def _body(self, row: int) -> Case:
        return Case(int(self.bodies.true.image[row]), row)

    def _false(self, model: int, row: int) -> Case:
        alone = tuple(row if number == model else -1 for number in range(len(self.outcomes)))
        image = int(self.outcomes[model].false.image[row])
        return Case(image, false=self._groups.get((model, row), alone))


def _worst(weights: np.ndarray) -> list[int]:
    return np.argsort(-weights, kind="stable")[: np.isfinite(weights).sum()].tolist()
