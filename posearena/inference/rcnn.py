"""The estimator of Mask R-CNN."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from posearena.decoders.single_person import decode_regions
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.scan import find_peaks
from posearena.networks.rcnn import Detections, keypoint_regions


@dataclass(eq=False)
class RCNNEstimator(Estimator):
    """`sigma` is the width, in cells, of the Gaussians that the keypoint head was trained on."""

    sigma: float = field(kw_only=True)

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> list[Detections]:
        return self.network(images, boxes)

    def decode(self, output: Detections) -> Detection:
        logits = output.logits.flatten(0, 1)
        # Scaled so that a map as sharp as its target peaks at 1.
        maps = logits.flatten(1).softmax(1).view_as(logits) * (2 * math.pi * self.sigma**2)
        boxes, regions, scores = (
            values.cpu().double().numpy()
            for values in (output.boxes, keypoint_regions(output.boxes), output.scores)
        )
        poses = decode_regions(find_peaks(maps, 0, 1), output.logits.shape, regions, scores)
        return Detection(replace(poses, boxes=boxes)[np.argsort(-poses.scores, kind="stable")])
