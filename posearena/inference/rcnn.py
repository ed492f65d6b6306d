"""The estimator of Mask R-CNN."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from posearena.decoders.single_person import suppress_poses
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.regions import poses_of_logits
from posearena.inference.views import unmirrored
from posearena.networks.rcnn import Detections, keypoint_regions


@dataclass(eq=False)
class RCNNEstimator(Estimator):
    """Finds people and their joints in one network.

    Attributes:
        sigma: The width, in cells, of the Gaussians that the keypoint head was trained on.
        max_oks: A pose that is more like a better one than this is dropped.
    """

    sigma: float = field(kw_only=True)
    max_oks: float = field(default=1.0, kw_only=True)

    @property
    def abilities(self) -> set[str]:
        return {"mirror"}

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> list[Detections]:
        found = self.network(images, boxes)
        if not self.testing.mirror:
            return found
        # The mirrored image is not searched again. Its keypoint head looks in the same boxes.
        mirrored = [
            torch.column_stack([each.boxes[:, [2, 1, 0, 3]], each.scores]) for each in found
        ]
        for rows in mirrored:
            rows[:, 0:4:2] = images.shape[2] - 1 - rows[:, 0:4:2]
        return [
            first._replace(logits=(first.logits + unmirrored(second.logits, self.skeleton)) / 2)
            for first, second in zip(found, self.network(images.flip(2), mirrored), strict=True)
        ]

    def decode(self, output: Detections) -> Detection:
        return self.decode_batch([output])[0]

    def decode_batch(self, outputs: list[Detections]) -> list[Detection]:
        boxes, scores, logits = map(torch.cat, zip(*outputs, strict=True))
        rows = torch.column_stack([keypoint_regions(boxes), boxes, scores]).cpu().double().numpy()
        poses = poses_of_logits(logits, self.sigma, rows[:, :4], rows[:, 4:])
        images = np.repeat(np.arange(len(outputs)), [len(each.boxes) for each in outputs])
        return [
            Detection(suppress_poses(each, self.skeleton, self.max_oks))
            for each in poses.split(images, len(outputs))
        ]
