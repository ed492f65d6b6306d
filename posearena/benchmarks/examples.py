"""Which images the report shows. `similarity` is each model's (N,) to the people of `true`."""

from collections.abc import Iterable, Mapping

import numpy as np

from posearena.benchmarks.results import Example
from posearena.metrics.bootstrap import picture_names
from posearena.metrics.sides import Side
from posearena.structures import Annotations

SHOWN = 3


def typical(truth: Annotations, true: Side, similarity: Mapping[str, np.ndarray]) -> list[Example]:
    """From few people to many, chosen without a look at any model's results."""
    rows, counts = np.unique(true.image[true.present.any(axis=1)], return_counts=True)
    places = np.unique((np.linspace(0.3, 0.95, SHOWN) * len(rows)).astype(int))
    return _examples(rows[counts.argsort(kind="stable")[places]], truth, true, similarity)


def most_disputed(
    truth: Annotations, true: Side, similarity: Mapping[str, np.ndarray]
) -> list[Example]:
    """Where the gap between the best and the worst model, summed over the people, is widest.

    A sequence gives one frame at most, since its neighbours would show the same.
    """
    gaps = np.bincount(true.image, np.ptp(list(similarity.values()), axis=0), len(truth))
    rows = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
    sources = picture_names(truth) if truth.images.sequences is None else truth.images.sequences
    firsts = np.sort(np.unique(sources[rows], return_index=True)[1])
    return _examples(rows[firsts[:SHOWN]], truth, true, similarity)


def _examples(
    rows: Iterable[int], truth: Annotations, true: Side, similarity: Mapping[str, np.ndarray]
) -> list[Example]:
    examples, names = [], picture_names(truth)
    for row in rows:
        people = (true.image == row) & true.present.any(axis=1)
        means = {name: float(values[people].mean()) for name, values in similarity.items()}
        examples.append(Example(int(row), str(names[row]), int(people.sum()), means))
    return examples
