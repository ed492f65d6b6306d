"""A variant's key `tune`: its decoder's best settings, so that an ablation is given a fair try."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np

from posearena.benchmarks.variants import Variant
from posearena.checkpoints.opening import Opener
from posearena.formats.regions import heights
from posearena.inference import Estimator
from posearena.inference.annotated import listed_images
from posearena.inference.inputs import Request
from posearena.inference.wrappers import tested
from posearena.metrics import protocol_named
from posearena.progress import with_progress
from posearena.structures import Annotations, Poses
from posearena.training.calibration import sample_of


def choices(variant: Variant) -> list[Variant]:
    """One for each combination of the values to try."""
    combinations = product(*variant.tune.values())
    return [variant.decoding(dict(zip(variant.tune, each, strict=True))) for each in combinations]


def estimators(variant: Variant, place: Callable[[str], str], opener: Opener) -> list[Estimator]:
    """The model alone, with no detector or refiner, under each of its `choices`."""
    model = opener.model(Path(place(variant.model)), variant.testing).estimator
    testings = (model.testing.changed(each.testing) for each in choices(variant))
    return [tested(model, testing) for testing in testings]


def tuned(
    variant: Variant, tried: list[Estimator], training: Annotations, name: str, told_heights: bool
) -> Variant:
    """The choice whose estimator scores most on a sample of `training`; of equals, the first.

    Args:
        told_heights: Whether validation tells a model how tall people are, as MPII's does.
    """
    sample, first = sample_of(training), tried[0]
    found: list[list[Poses]] = [[] for _ in tried]
    images = listed_images(sample, range(len(sample)))
    for row, image in enumerate(with_progress(images, f"Tuning {name}", len(sample))):
        request, people = Request(image), sample.people_in(row)
        if told_heights and people.posed.any():
            height = heights(people[people.posed]).mean()
            request = request._replace(look_at=np.append(request.region, height))
        first.launch(job := first.prepare([request]))  # Only the decoding differs.
        for estimator, poses in zip(tried, found, strict=True):
            (detection,) = estimator.collect(job)
            poses.append(detection.poses.converted(first.skeleton, sample.skeleton))
    scores = [protocol_named(sample.protocol).headline_of(sample, poses) for poses in found]
    return choices(variant)[scores.index(max(scores))]
