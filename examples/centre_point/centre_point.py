"""A paradigm with no grouping: find each person's centre, and regress the joints from there.

It follows Zhou et al.'s "Objects as Points" (2019).
"""

import numpy as np
import torch
from torch import Tensor, nn

from posearena.inference import Detection, Estimator
from posearena.inference.scan import find_peaks
from posearena.lightning_modules import Optimizer, PoseModule
from posearena.lightning_modules.losses import confidence_loss
from posearena.networks.layers import CONFIDENCE_BIAS, conv_block, output_conv
from posearena.networks.trunks import Pyramid, Trunk
from posearena.structures import Poses, Skeleton
from posearena.targets import Batch, JointTargets

STRIDE, REACH = 4, 32  # Pixels in a cell, and in one unit of the network's offsets.


class Network(nn.Module):
    def __init__(self, num_joints: int, trunk: Trunk) -> None:
        super().__init__()
        width = trunk.width
        self.trunk = Pyramid(trunk)
        self.centres = output_conv(width, 1, CONFIDENCE_BIAS)
        self.joints = nn.Sequential(conv_block(width, width, 3), output_conv(width, 2 * num_joints))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(B, 1, H, W) logits of centres, and (B, H, W, K, 2) the pixels of each cell's joints."""
        features = self.trunk(images)[0]
        offsets = self.joints(features).float().permute(0, 2, 3, 1).unflatten(3, (-1, 2))
        rows, columns = (torch.arange(side, device=images.device) for side in features.shape[2:])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        pixels = STRIDE * cells + (STRIDE - 1) / 2
        return self.centres(features).float(), pixels[:, :, None] + REACH * offsets


class CentreEstimator(Estimator):
    takes_boxes = False  # A detector's boxes then filter its poses.

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> list[tuple[Tensor, ...]]:
        return list(zip(*self.network(images), strict=True))

    def decode(self, output: tuple[Tensor, ...]) -> Detection:
        logits, joints = output
        peaks = find_peaks(logits.sigmoid(), threshold=0.05, limit=None)
        (_, rows, columns), scores = peaks.cells.T, peaks.values[:, 0].astype(float)
        joint_scores = np.repeat(scores[:, None], len(self.skeleton), axis=1)
        return Detection(Poses(joints[rows, columns].cpu().double().numpy(), joint_scores, scores))


class CentrePoint(PoseModule):
    """`joint_weight` is that of the joints' L1 loss, against the centres' loss."""

    paradigm = "top-down"  # People first, and their joints second.

    def __init__(
        self, skeleton: Skeleton, trunk: Trunk, optimizer: Optimizer, joint_weight: float = 2.0
    ) -> None:
        super().__init__(skeleton, Network(len(skeleton), trunk), optimizer)
        self.joint_weight, self.targets = joint_weight, JointTargets()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, joints = self.network(batch.images)
        # The same people, each with one joint: the centre.
        centres = batch._replace(
            joints=self.targets.centroids(batch)[:, None], labelled=batch.labelled.any(1, True)
        )
        heights = self.targets.confidences(centres, STRIDE)
        supervised = batch.background(STRIDE).any(1, True) | (heights > 0)
        centre_loss = confidence_loss(logits, heights, supervised * self.per_batch(heights.sum()))

        # The nine cells around a person's centre all learn that person's joints.
        steps = torch.arange(-1, 2, device=self.device)
        cells = centres.cells(STRIDE).round() + torch.cartesian_prod(steps, steps)
        everyone = torch.arange(len(cells), device=self.device)[:, None]
        inside, indices = batch.locate(STRIDE, everyone, cells)
        people = inside.nonzero()[:, 0]
        errors = (joints.flatten(0, 2)[indices[inside]] - batch.joints[people]).abs().sum(2)
        labelled, sizes = batch.labelled[people], batch.sizes[people, None].clamp(min=STRIDE)
        joint_loss = (errors * labelled / sizes).sum() * self.per_batch(labelled.sum())
        return {"centre": centre_loss, "joints": self.joint_weight * joint_loss}

    def estimator(self, input_size: int, precision: str = "auto") -> CentreEstimator:
        return CentreEstimator(self.network, self.skeleton, input_size, precision)
