"""Mask R-CNN with a keypoint head (He et al. 2017), on torchvision's detection parts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import MultiScaleRoIAlign

from posearena.errors import InputError, require_positive
from posearena.networks.layers import conv_block
from posearena.networks.trunks import PAPER, Pyramid, Trunk

Features = dict[str, Tensor]  # Pyramid levels by stride, as torchvision wants them.
Targets = list[dict[str, Tensor]]

REGION_MARGIN = 0.1  # Of a box's side, at each end. A detected box often clips a hand or a foot.


@dataclass(frozen=True)
class RCNNHeads:
    """The sizes of the heads. The defaults are the paper's.

    Args:
        proposal_strides: The pyramid levels that propose boxes.
        anchor_size: The side of a level's anchors, in its strides.
        proposals: Proposals kept in each image.
        box_regions: Proposals in each image that train the box head.
        box_width: The box head's hidden units.
        keypoint_width: The keypoint head's channels.
        keypoint_dilations: One 3x3 convolution for each. Dilation lets a short head see a body.
        keypoint_cells: The side of the keypoint maps; a multiple of 28.
        min_score: The least sure box that gets a pose.
        max_people: The most poses in one image.
    """

    proposal_strides: tuple[int, ...] = (4, 8, 16, 32)
    anchor_size: float = 8.0
    proposals: int = 1000
    box_regions: int = 512
    box_width: int = 1024
    keypoint_width: int = 512
    keypoint_dilations: tuple[int, ...] = (1,) * 8
    keypoint_cells: int = 56
    min_score: float = 0.05
    max_people: int = 64

    def __post_init__(self) -> None:
        sizes = "anchor_size", "proposals", "box_regions", "box_width", "keypoint_width"
        require_positive(**{name: getattr(self, name) for name in (*sizes, "keypoint_cells")})
        if not set() < set(self.proposal_strides) <= set(Pyramid.strides):
            raise InputError(f"proposal_strides must be among {Pyramid.strides}")


class Detections(NamedTuple):
    """One image's N people: (N, 4) boxes, (N,) scores and (N, K, S, S) keypoint logits."""

    boxes: Tensor
    scores: Tensor
    logits: Tensor


def keypoint_regions(boxes: Tensor) -> Tensor:
    """The (N, 4) regions that the keypoint maps of (N, 4) person boxes cover."""
    margins = REGION_MARGIN * (boxes[:, 2:] - boxes[:, :2]) + 1
    return boxes + torch.cat([-margins, margins], dim=1)


def unless_ignored(labels: Tensor, boxes: Tensor, target: dict[str, Tensor]) -> Tensor:
    """Turn background labels to -1, "left out", for boxes centred on `target["ignored"]`."""
    mask = target["ignored"]
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / (2 * Pyramid.strides[0])).long().unbind(1)
    ignored = mask[y.clamp(0, mask.shape[0] - 1), x.clamp(0, mask.shape[1] - 1)]
    return labels.masked_fill(ignored & (labels == 0), -1)


class Proposer(RegionProposalNetwork):
    """A region proposal network that does not learn crowds as background."""

    def assign_targets_to_anchors(
        self, anchors: list[Tensor], targets: Targets
    ) -> tuple[list[Tensor], list[Tensor]]:
        labels, boxes = super().assign_targets_to_anchors(anchors, targets)
        return list(map(unless_ignored, labels, anchors, targets)), boxes


class Float32RPNHead(RPNHead):
    """Boxes are decoded in the type of the head's output, and bfloat16 cannot count past 256."""

    def forward(self, features: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        logits, deltas = super().forward(features)
        return [level.float() for level in logits], [level.float() for level in deltas]


class KeypointRCNN(nn.Module):
    def __init__(self, num_joints: int, trunk: Trunk, heads: RCNNHeads) -> None:
        super().__init__()
        self.heads = heads
        self.trunk = Pyramid(
            replace(trunk, name="resnet50.a1_in1k") if trunk.name == PAPER else trunk
        )
        sides = [heads.anchor_size * stride for stride in heads.proposal_strides]
        # A pyramid has no level above its coarsest, so each also takes the next half octave.
        sizes = tuple((side, side * 2**0.5) for side in sides)
        anchors = AnchorGenerator(sizes, ((0.7, 1.4, 2.8),) * len(sizes))
        self.proposer = Proposer(
            anchors,
            Float32RPNHead(trunk.width, anchors.num_anchors_per_location()[0]),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n={"training": 2 * heads.proposals, "testing": 2 * heads.proposals},
            post_nms_top_n={"training": heads.proposals, "testing": heads.proposals},
            nms_thresh=0.7,
        )
        levels = [str(stride) for stride in Pyramid.strides]
        self.boxes = RoIHeads(
            MultiScaleRoIAlign(levels, 7, sampling_ratio=1),
            TwoMLPHead(trunk.width * 7 * 7, heads.box_width),
            FastRCNNPredictor(heads.box_width, num_classes=2),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=heads.box_regions,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=heads.min_score,
            nms_thresh=0.5,
            detections_per_img=heads.max_people,
        )
        self.keypoint_pool = MultiScaleRoIAlign(levels, 14, sampling_ratio=1)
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

    def features(self, images: Tensor) -> tuple[ImageList, Features]:
        """The pyramid, in the float32 and the memory order that RoIAlign needs."""
        levels = [level.float().contiguous() for level in self.trunk(images)]
        sizes = [(images.shape[1], images.shape[2])] * len(images)
        features = dict(zip(map(str, Pyramid.strides), levels, strict=True))
        return ImageList(images.permute(0, 3, 1, 2), sizes), features

    def propose(
        self, images: ImageList, features: Features, targets: Targets | None = None
    ) -> tuple[list[Tensor], dict[str, Tensor]]:
        """Each image's (N, 4) proposals and, in training, the proposer's losses."""
        levels = {str(stride): features[str(stride)] for stride in self.heads.proposal_strides}
        return self.proposer(images, levels, targets)

    def classify(
        self, images: ImageList, features: Features, proposals: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """(R, 2) class logits and (R, 8) box corrections for all images' proposals."""
        pooled = self.boxes.box_roi_pool(features, proposals, images.image_sizes)
        logits, deltas = self.boxes.box_predictor(self.boxes.box_head(pooled))
        return logits.float(), deltas.float()

    def keypoints(self, images: ImageList, features: Features, regions: list[Tensor]) -> Tensor:
        """(R, K, S, S) logits for all images' regions."""
        pooled = self.keypoint_pool(features, regions, images.image_sizes)
        logits = self.keypoint_head(pooled.contiguous(memory_format=torch.channels_last))
        logits = logits.float().contiguous()
        if logits.shape[-1] != self.heads.keypoint_cells:
            logits = nn.functional.interpolate(logits, self.heads.keypoint_cells, mode="bilinear")
        return logits

    def forward(self, images: Tensor, given: list[Tensor] | None = None) -> list[Detections]:
        """Detect people, or take each image's `given` (N, 5) boxes and scores, and find joints."""
        listed, features = self.features(images)
        if given is None:
            proposals, _ = self.propose(listed, features)
            boxes, scores, _ = self.boxes.postprocess_detections(
                *self.classify(listed, features, proposals), proposals, listed.image_sizes
            )
        else:
            boxes, scores = [rows[:, :4] for rows in given], [rows[:, 4] for rows in given]
        logits = self.keypoints(listed, features, [keypoint_regions(found) for found in boxes])
        return list(map(Detections, boxes, scores, logits.split([len(found) for found in boxes])))
