"""What top-down estimators share: one pose from the logits of each person's region."""

import math
from collections.abc import Sequence, Sized
from dataclasses import replace

import numpy as np
from torch import Tensor

from posearena.decoders.single_person import decode_regions
from posearena.inference.scan import highest_peaks
from posearena.structures import Poses


def poses_of_logits(logits: Tensor, sigma: float, regions: np.ndarray, boxes: np.ndarray) -> Poses:
    """A pose for each of (N, 5) boxes and scores, in their order and frame.

    Args:
        logits: (N, K, H, W), of a softmax over each map.
        sigma: The width, in cells, of the Gaussians that they were trained on.
        regions: (N, 4) what the maps cover.
    """
    planes = logits.flatten(0, 1)
    # Scaled so that a map as sharp as its target peaks at 1.
    maps = planes.flatten(1).softmax(1).view_as(planes).mul_(2 * math.pi * sigma**2)
    poses = decode_regions(highest_peaks(maps), logits.shape, regions, boxes[:, 4])
    return replace(poses, boxes=boxes[:, :4])


def per_image(poses: Poses, people: Sequence[Sized]) -> Sequence[Poses]:
    """A batch's poses, cut into as many for each image as it has `people`."""
    return poses.split(np.repeat(np.arange(len(people)), list(map(len, people))), len(people))
