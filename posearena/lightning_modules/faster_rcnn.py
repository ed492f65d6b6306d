"""Faster R-CNN: a person detector, and the half of Mask R-CNN that finds people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss

from posearena.inference.detectors.rcnn import BoxEstimator
from posearena.lightning_modules.base import PoseModule
from posearena.lightning_modules.optimizer import Optimizer
from posearena.metrics.boxes import score_boxes
from posearena.networks.faster_rcnn import BoxHeads, BoxRCNN, Features, unless_ignored
from posearena.networks.trunks import Trunk
from posearena.structures import Annotations, Poses, Skeleton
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


class BoxScore(Metric):
    """Box AP, gathered over batches and ranks. An image that is given twice counts once."""

    full_state_update = False
    higher_is_better = True
    records: list[Tensor]

    def __init__(self, truth: Annotations) -> None:
        super().__init__()
        self.truth = truth
        self.add_state("records", [], dist_reduce_fx="cat")

    def update(self, rows: Sequence[int], poses: Sequence[Poses]) -> None:
        """Add the people, with their boxes, of these rows of `truth.images`."""
        for row, found in zip(rows, poses, strict=True):
            places = np.full(len(found), row), np.arange(len(found))
            record = np.column_stack([*places, found.scored_boxes])
            self.records.append(torch.from_numpy(record).to(self.device))

    def compute(self) -> dict[str, Tensor]:
        records = dim_zero_cat(self.records).cpu().numpy()
        records = records[np.unique(records[:, :2], axis=0, return_index=True)[1]]
        boxes = [records[records[:, 0] == row, 2:] for row in range(len(self.truth))]
        metrics = score_boxes(self.truth, boxes).metrics
        return {name: torch.tensor(value, dtype=torch.float64) for name, value in metrics.items()}
