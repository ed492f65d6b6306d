"""A decoder's ceiling: its score on the true poses' targets, as if the network were perfect."""

import numpy as np

from posearena.benchmarks.results import Ceiling
from posearena.datamodules.crops import warp_sample
from posearena.formats.listed import read_listed_image
from posearena.formats.regions import views
from posearena.inference import Testing
from posearena.lightning_modules import PoseModule
from posearena.metrics import protocol_named
from posearena.metrics.regions import keep_in_region
from posearena.structures import Annotations, Poses
from posearena.targets import Batch

SAMPLE = 100


def measure_ceiling(
    module: PoseModule, truth: Annotations, input_size: int, poses: list[Poses], testing: Testing
) -> Ceiling | None:
    """On a sample of the images, beside what the model's own `poses` score there."""
    rows = truth.spread(SAMPLE)
    sample = truth.subset(rows)
    if not sample.people.posed.any():
        return None
    if not (perfect := perfect_poses(module, sample, input_size, testing)):
        return None
    protocol, given = protocol_named(truth.protocol), [poses[row] for row in rows]
    best, own = (protocol.headline_of(sample, p) for p in (perfect, given))
    return Ceiling(len(rows), best, own)


def perfect_poses(
    module: PoseModule, truth: Annotations, input_size: int, testing: Testing = Testing()
) -> list[Poses] | None:
    """Decode each image's targets. None if the module does not say what its perfect output is."""
    estimator = module.estimator(input_size).following(testing)
    labels, poses = truth.converted(module.skeleton), []
    no_picture = np.zeros((1, 1, 3), np.uint8)
    for row in range(len(truth)):
        warp, size = estimator.framing(_view(truth, row))
        crop = warp_sample(no_picture, labels.people_in(row), [], warp, size)
        output = module.perfect_output(Batch(*(part.to(module.device) for part in crop)))
        if output is None:
            return None
        found = warp.inverse().poses(estimator.decode(output).poses)
        poses.append(keep_in_region(truth, row, found.converted(module.skeleton, truth.skeleton)))
    return poses


def _view(truth: Annotations, row: int) -> np.ndarray:
    """What an estimator is shown."""
    if (known := views(truth)) is not None:
        return known[row]
    size = truth.images.sizes[row]
    return np.append([0, 0], size if size.all() else read_listed_image(truth, row).shape[1::-1])
