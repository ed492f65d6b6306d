"""The estimator of Mask R-CNN."""

from dataclasses import dataclass, field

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
        boxes = torch.column_stack([output.boxes, output.scores]).cpu().double().numpy()
        regions = keypoint_regions(output.boxes).cpu().double().numpy()
        poses = poses_of_logits(output.logits, self.sigma, regions, boxes)
        return Detection(suppress_poses(poses, self.skeleton, self.max_oks))
