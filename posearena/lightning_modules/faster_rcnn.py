"""Faster R-CNN: a person detector, and the half of Mask R-CNN that finds people."""

from typing import Any

import torch
from torch import Tensor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss

from posearena.inference.detectors.rcnn import BoxEstimator
from posearena.lightning_modules.base import PoseModule
from posearena.lightning_modules.optimizer import Optimizer
from posearena.lightning_modules.scoring import BoxScore
from posearena.networks.faster_rcnn import BoxHeads, BoxRCNN, Features, unless_ignored
from posearena.networks.trunks import Trunk
from posearena.structures import Skeleton
from posearena.targets import Batch


def box_losses(
    network: BoxRCNN, batch: Batch, images: ImageList, features: Features
) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The losses of proposer and box head, (R, 4) proposals on people, and those (R,) people."""
    counts = batch.owners.bincount(minlength=len(batch.images))
    targets = [
        {"boxes": boxes, "labels": batch.owners.new_ones(len(boxes)), "ignored": ignored}
        for boxes, ignored in zip(batch.boxes.split(counts.tolist()), batch.ignored, strict=True)
    ]
    proposals, losses = network.propose(images, features, targets)

    boxes, matches, labels, deltas = network.boxes.select_training_samples(proposals, targets)
    labels = list(map(unless_ignored, labels, boxes, targets))
    # torchvision's loss leaves out the label that is cross-entropy's `ignore_index`.
    labels = [image.masked_fill(image < 0, -100) for image in labels]
    found = network.classify(images, features, boxes)
    class_loss, box_loss = fastrcnn_loss(*found, labels, deltas)

    firsts = counts.cumsum(0) - counts
    people = torch.cat([match + first for match, first in zip(matches, firsts, strict=True)])
    positive = torch.cat(labels) > 0
    named = {
        "objectness": losses["loss_objectness"],
        "proposal": losses["loss_rpn_box_reg"],
        "class": class_loss.nan_to_num(),  # 0 / 0 if every proposal is on a crowd.
        "box": box_loss,
    }
    return named, torch.cat(boxes)[positive], people[positive]


class FasterRCNN(PoseModule):
    """Detects people. Its poses have a box and no joints, and its learning curve is box AP."""

    paradigm = "top-down"

    def __init__(
        self,
        skeleton: Skeleton,
        trunk: Trunk,
        optimizer: Optimizer = Optimizer(),
        heads: BoxHeads = BoxHeads(),
    ) -> None:
        super().__init__(skeleton, BoxRCNN(trunk, heads), optimizer)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return box_losses(self.network, batch, *self.network.features(batch.images))[0]

    def estimator(self, input_size: int, precision: str = "auto") -> BoxEstimator:
        return BoxEstimator(self.network, self.skeleton, input_size, precision)

    def on_validation_epoch_start(self) -> None:
        super().on_validation_epoch_start()
        self._score: Any = BoxScore(self._score.truth).to(self.device)
