"""How well a model counts people, as Nie et al. (2017) report it for their partition."""

import numpy as np

from posearena.benchmarks.results import Counting
from posearena.structures import Annotations, Poses


def count_people(truth: Annotations, poses: list[Poses], min_score: float) -> Counting:
    """Those from `min_score` up, against everyone who is annotated, with joints or without."""
    rows = truth.labelled_images
    true = np.bincount(truth.people.image[~truth.people.crowd], minlength=len(truth))[rows]
    found = np.array([(poses[row].scores >= min_score).sum() for row in rows])
    confusion = np.zeros((true.max() + 1, true.max() + 2), int)
    np.add.at(confusion, (true, found.clip(max=true.max() + 1)), 1)
    return Counting(
        confusion.tolist(), float(np.mean((found - true) ** 2)), 100 * float(np.mean(found == true))
    )
