"""Mask R-CNN with a keypoint head (He et al. 2017): Faster R-CNN, and one pose in each box."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_align

from posearena.errors import require_positive
from posearena.networks.faster_rcnn import BoxHeads, BoxRCNN, Features
from posearena.networks.layers import CONFIDENCE_BIAS, conv_block, output_conv
from posearena.networks.pooling import Cells, Regions
from posearena.networks.trunks import Pyramid, Trunk
from posearena.structures.regions import Detections, keypoint_regions

POOLED_SIDE = 14
REGIONS_PER_PASS = 512
DENSE_GAIN = 1.5


@dataclass(frozen=True)
class RCNNHeads(BoxHeads):
    """The sizes of the box heads, and of the keypoint head. The defaults are the paper's.

    Args:
        keypoint_width: The keypoint head's channels.
        keypoint_dilations: One 3x3 convolution for each. Dilation lets a short head see a body.
        keypoint_cells: The side of the keypoint maps; a multiple of 28.
        dense: Also find all joints in the whole image, and add those logits to the head's. The
            head then need only choose among them, which it learns far sooner.
    """

    keypoint_width: int = 512
    keypoint_dilations: tuple[int, ...] = (1,) * 8
    keypoint_cells: int = 56
    dense: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(keypoint_width=self.keypoint_width, keypoint_cells=self.keypoint_cells)


class KeypointRCNN(BoxRCNN):
    heads: RCNNHeads

    def __init__(self, num_joints: int, trunk: Trunk, heads: RCNNHeads) -> None:
        super().__init__(trunk, heads)
        widths = [trunk.width] + [heads.keypoint_width] * len(heads.keypoint_dilations)
        self.keypoint_head = nn.Sequential(
            *(
                conv_block(widths[n], widths[n + 1], 3, dilation=dilation)
                for n, dilation in enumerate(heads.keypoint_dilations)
            ),
            # Sub-pixel convolution: a stride-2 transposed one, but far quicker on a CPU.
            nn.Conv2d(widths[-1], 4 * num_joints, 3, padding=1),
            nn.PixelShuffle(2),
        )
        self.dense = output_conv(trunk.width, num_joints, CONFIDENCE_BIAS) if heads.dense else None

    def confidences(self, features: Features) -> Tensor | None:
        """With `dense`, (B, K, H / 4, W / 4) confidence logits of everyone's joints."""
        return self.dense(features.levels[0]).float() if self.dense else None

    def keypoints(self, cells: Cells, confidences: Tensor | None, regions: Regions) -> Tensor:
        """(R, K, S, S) logits for these regions."""
        logits = self.keypoint_head(cells.pooled(regions, POOLED_SIDE))
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format)
        if logits.shape[-1] != self.heads.keypoint_cells:
            logits = functional.interpolate(logits, self.heads.keypoint_cells, mode="bilinear")
        if confidences is not None:
            # RoIAlign counts from a pixel's corner, and reads 0 beyond the image.
            cornered = torch.cat([regions.images[:, None].float(), regions.boxes + 0.5], 1)
            evidence, scale = DENSE_GAIN * (confidences - CONFIDENCE_BIAS), 1 / Pyramid.strides[0]
            logits = logits + roi_align(evidence, cornered, logits.shape[-1], scale, 1, True)
        return logits

    def forward(
        self, images: Tensor, given: list[Tensor] | None = None, least: float = 0
    ) -> list[Detections]:
        """Find joints in each image's `given` (N, 5) boxes, or in its own that score `least`."""
        features = self.features(images)
        people = self.detect(features, least) if given is None else given
        boxes, scores = [rows[:, :4] for rows in people], [rows[:, 4] for rows in people]
        listed = Regions.of(boxes)
        regions, count = listed._replace(boxes=keypoint_regions(listed.boxes)), len(listed.boxes)
        dense = self.confidences(features)
        passes = regions.passes(REGIONS_PER_PASS)
        parts = [self.keypoints(features.cells, dense, part) for part in passes]
        logits = torch.cat(parts)[:count]
        return list(map(Detections, boxes, scores, logits.split(list(map(len, boxes)))))
