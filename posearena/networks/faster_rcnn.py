"""Faster R-CNN on a feature pyramid (Ren et al. 2015), from torchvision's detection parts."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import MultiScaleRoIAlign

from posearena.errors import InputError, require_positive
from posearena.networks.trunks import PAPER, Pyramid, Trunk

Features = dict[str, Tensor]  # Pyramid levels by stride, as torchvision wants them.
Targets = list[dict[str, Tensor]]

LEVELS = [str(stride) for stride in Pyramid.strides]
CONFIDENT = 0.5  # The score of a box that is more likely a person than not.


@dataclass(frozen=True)
class BoxHeads:
    """The sizes of the heads that find people. The defaults are the paper's.

    Args:
        proposal_strides: The pyramid levels that propose boxes.
        anchor_size: The side of a level's anchors, in its strides.
        proposals: Proposals kept in each image.
        box_regions: Proposals in each image that train the box head.
        box_width: The box head's hidden units.
        min_score: The least sure box that is kept.
        max_people: The most people in one image. By default there is no limit, and an image gets
            more than `proposals` if it needs them.
        anchor_shapes: Height over width. These suit people; the paper has 0.5, 1 and 2.
    """

    proposal_strides: tuple[int, ...] = (4, 8, 16, 32)
    anchor_size: float = 8.0
    proposals: int = 1000
    box_regions: int = 512
    box_width: int = 1024
    min_score: float = 0.05
    max_people: int | None = None
    anchor_shapes: tuple[float, ...] = (0.7, 1.4, 2.8)

    def __post_init__(self) -> None:
        sizes = "anchor_size", "proposals", "box_regions", "box_width"
        require_positive(**{name: getattr(self, name) for name in sizes})
        require_positive(anchor_shapes=min(self.anchor_shapes, default=0))
        if not set() < set(self.proposal_strides) <= set(Pyramid.strides):
            raise InputError(f"proposal_strides must be among {Pyramid.strides}")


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

    @contextmanager
    def keeping(self, count: int | None) -> Iterator[None]:
        """Keep up to so many proposals for a while, outside training. None changes nothing."""
        usual = self._post_nms_top_n["testing"]
        self._keep(count or usual)
        try:
            yield
        finally:
            self._keep(usual)

    def _keep(self, count: int) -> None:
        self._pre_nms_top_n["testing"], self._post_nms_top_n["testing"] = 2 * count, count


class Float32RPNHead(RPNHead):
    """Boxes are decoded in the type of the head's output, and bfloat16 cannot count past 256."""

    def forward(self, features: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        logits, deltas = super().forward(features)
        return [level.float() for level in logits], [level.float() for level in deltas]


class BoxRCNN(nn.Module):
    """Finds people's boxes in (B, H, W, 3) uint8 images, in those images' pixels."""

    def __init__(self, trunk: Trunk, heads: BoxHeads) -> None:
        super().__init__()
        self.heads = heads
        self.trunk = Pyramid(
            replace(trunk, name="resnet50.a1_in1k") if trunk.name == PAPER else trunk
        )
        sides = [heads.anchor_size * stride for stride in heads.proposal_strides]
        # A pyramid has no level above its coarsest, so each also takes the next half octave.
        sizes = tuple((side, side * 2**0.5) for side in sides)
        anchors = AnchorGenerator(sizes, (heads.anchor_shapes,) * len(sizes))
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
        self.boxes = RoIHeads(
            MultiScaleRoIAlign(LEVELS, 7, sampling_ratio=1),
            TwoMLPHead(trunk.width * 7 * 7, heads.box_width),
            FastRCNNPredictor(heads.box_width, num_classes=2),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=heads.box_regions,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=heads.min_score,
            nms_thresh=0.5,
            detections_per_img=heads.max_people or sys.maxsize,
        )

    def features(self, images: Tensor) -> tuple[ImageList, Features]:
        """The pyramid, in the float32 and the memory order that RoIAlign needs."""
        features = {
            name: maps.to(torch.float32, memory_format=torch.contiguous_format)
            for name, maps in self._maps(images).items()
        }
        sizes = [(images.shape[1], images.shape[2])] * len(images)
        return ImageList(images.permute(0, 3, 1, 2), sizes), features

    def _maps(self, images: Tensor) -> Features:
        return dict(zip(LEVELS, self.trunk(images), strict=True))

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

    def detect(self, images: ImageList, features: Features) -> list[Tensor]:
        """Each image's (N, 5) boxes and scores, best first."""
        return [people for _, people in self.search(images, features)]

    def search(
        self, images: ImageList, features: Features, count: int | None = None
    ) -> list[tuple[Tensor, Tensor]]:
        """Each image's (R, 4) proposals, `count` or more, and the (N, 5) people among them.

        Where the later half of the proposals still holds someone new, more may follow. That image
        is searched again with four times as many.
        """
        count = count or self.heads.proposals
        with self.proposer.keeping(count):
            proposals, _ = self.propose(images, features)
        sizes = list(map(len, proposals))
        logits, deltas = (part.split(sizes) for part in self.classify(images, features, proposals))
        found = []
        for n, judged in enumerate(zip(logits, deltas, proposals, strict=True)):
            size, half = images.image_sizes[n], count // 2
            people = self._people(judged, size)
            if self.heads.max_people is None and sizes[n] == count:
                earlier = self._people([part[:half] for part in judged], size)
                if _confident(people) > _confident(earlier):
                    alone = ImageList(images.tensors[n : n + 1], [size])
                    own = {name: maps[n : n + 1] for name, maps in features.items()}
                    found += self.search(alone, own, 4 * count)
                    continue
            found.append((proposals[n], people))
        return found

    def _people(self, judged: Sequence[Tensor], size: tuple[int, int]) -> Tensor:
        """(N, 5) from one image's class logits, box corrections and proposals."""
        logits, deltas, proposals = judged
        (boxes,), (scores,), _ = self.boxes.postprocess_detections(
            logits, deltas, [proposals], [size]
        )
        return torch.column_stack([boxes, scores])


def _confident(people: Tensor) -> int:
    return int((people[:, 4] >= CONFIDENT).sum())
