"""The energy that the partition network's inference minimises (Nie et al. 2017)."""

from typing import NamedTuple

import numpy as np

from posearena.errors import require_positive
from posearena.structures import Candidates


class Energy(NamedTuple):
    """Three terms, each of which is lower for a better grouping.

    Attributes:
        partition: Minus the log density of each part's votes at their centre, summed.
        unary: Minus the confidences of the candidates that are used.
        pairwise: Minus the agreement of the votes of each two joints of one person.
    """

    partition: float
    unary: float
    pairwise: float

    @property
    def total(self) -> float:
        return sum(self)


def energy(
    candidates: Candidates, parts: np.ndarray, members: np.ndarray, bandwidth: float
) -> Energy:
    """Of the (M,) `parts` that candidates are in, and the people's (N, K) `members`, or -1.

    Votes that are `d` pixels apart agree by `exp(-(d / bandwidth) ** 2)`. The paper's bandwidth is
    1, at which nearly all pairs agree by 0 and groupings cannot be told apart.
    """
    require_positive(bandwidth=bandwidth)
    assert candidates.votes is not None
    votes = candidates.votes / bandwidth
    clusters = (votes[parts == part] for part in np.unique(parts))
    people = [votes[person[person >= 0]] for person in members]
    return Energy(
        -float(sum(np.logaddexp.reduce(-_squares(own, own.mean(axis=0))) for own in clusters)),
        -float(candidates.scores[members[members >= 0]].sum()),
        -float(sum(np.triu(np.exp(-_squares(own[:, None], own)), 1).sum() for own in people)),
    )


def _squares(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.square(one - other).sum(axis=-1)
