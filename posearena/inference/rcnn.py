"""The estimator of Mask R-CNN."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from posearena.decoders.single_person import suppress_poses
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.regions import per_image, poses_of_logits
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
        people, scores, logits = map(torch.cat, zip(*found, strict=True))
        counts, last = [len(each.boxes) for each in found], images.shape[2] - 1
        left, top, right, bottom = people.unbind(1)
        mirrored = torch.stack([last - right, top, last - left, bottom, scores], 1)
        again = self.network(images.flip(2), list(mirrored.split(counts)))
        twins = unmirrored(torch.cat([each.logits for each in again]), self.skeleton)
        means = ((logits + twins) / 2).split(counts)
        return [each._replace(logits=own) for each, own in zip(found, means, strict=True)]

    def decode(self, output: Detections) -> Detection:
        return self.decode_batch([output])[0]

    def decode_batch(self, outputs: list[Detections]) -> list[Detection]:
        boxes, scores, logits = map(torch.cat, zip(*outputs, strict=True))
        rows = torch.column_stack([keypoint_regions(boxes), boxes, scores]).cpu().double().numpy()
        poses = poses_of_logits(logits, self.sigma, rows[:, :4], rows[:, 4:])
        found = per_image(poses, [each.boxes for each in outputs])
        return [Detection(suppress_poses(each, self.skeleton, self.max_oks)) for each in found]
