"""A decoder's ceiling: its score on the true poses' targets, as if the network were perfect."""

import numpy as np

from posearena.datamodules.crops import warp_sample
from posearena.lightning_modules import PoseModule
from posearena.structures import Annotations, Poses
from posearena.targets import Batch


def perfect_poses(module: PoseModule, truth: Annotations, input_size: int) -> list[Poses] | None:
    """Decode each image's targets. None if the module does not say what its perfect output is."""
    estimator, labels, poses = module.estimator(input_size), truth.converted(module.skeleton), []
    no_picture = np.zeros((1, 1, 3), np.uint8)
    for row in range(len(truth)):
        warp, size = estimator.framing(np.append([0, 0], truth.images.sizes[row]))
        crop = warp_sample(no_picture, labels.people_in(row), [], warp, size)
        output = module.perfect_output(Batch(*(part.to(module.device) for part in crop)))
        if output is None:
            return None
        found = warp.inverse().poses(estimator.decode(output).poses)
        poses.append(found.converted(module.skeleton, truth.skeleton))
    return poses
