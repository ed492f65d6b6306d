"""Faster R-CNN: a person detector, and the half of Mask R-CNN that finds people."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from posearena.datamodules import DataSettings
from posearena.datamodules.boxes import BoxCrops
from posearena.inference.detectors.rcnn import BoxEstimator
from posearena.lightning_modules.base import PoseModule
from posearena.lightning_modules.optimizer import Optimizer
from posearena.lightning_modules.scoring import PoseScore
from posearena.networks.faster_rcnn import CORRECTION_UNITS, BoxHeads, BoxRCNN, Features
from posearena.networks.pooling import Regions
from posearena.networks.proposer import Anchored, training_proposals
from posearena.networks.trunks import Trunk
from posearena.structures import Annotations, Skeleton
from posearena.targets import Batch
from posearena.targets.boxes import corrections, judged, match, rows_at, sample
from posearena.targets.constants import constant

# The paper's: the IoUs that make a box positive or negative, and the most that are positive.
ANCHORS, ANCHOR_POSITIVE, ANCHOR_NEGATIVE, ANCHOR_SHARE = 256, 0.7, 0.3, 0.5
REGION_POSITIVE, REGION_SHARE = 0.5, 0.25


class Positives(NamedTuple):
    """R of the box head's regions, (R,) whether each is on a person, and (R,) who that is."""

    regions: Regions
    used: Tensor
    people: Tensor


def box_losses(
    module: PoseModule, batch: Batch, features: Features
) -> tuple[dict[str, Tensor], Positives]:
    """The losses of a `BoxRCNN`'s proposer and box head. The batch has a row of people or more."""
    network, crops = module.network, len(batch.images)
    levels = network.proposer(features.levels)
    proposed, exist = training_proposals(levels, features.size, network.heads.proposals)

    # Each crop's true boxes are proposed too, so that the head has positives from the start.
    numbers = torch.arange(crops, device=proposed.device)[:, None]
    boxes = torch.cat([proposed, batch.boxes.expand(crops, -1, -1)], 1)
    exist = torch.cat([exist, (batch.owners == numbers) & batch.has_box], 1)
    overlaps, people, _ = matches = match(batch, boxes)
    positive = overlaps >= REGION_POSITIVE
    negative = ~positive & judged(batch, boxes, matches)
    places, positive, used = sample(
        positive & exist, negative & exist, network.heads.box_regions, REGION_SHARE
    )

    boxes, people = rows_at(boxes, places).flatten(0, 1), people.gather(1, places).flatten()
    regions = Regions(boxes, numbers.expand_as(places).flatten())
    positive, used = positive.flatten(), used.flatten()
    logits, changes = network.classify(features.cells, regions)
    wanted = corrections(boxes, batch.boxes[people]) / constant(CORRECTION_UNITS, boxes)
    entropies = functional.cross_entropy(logits, positive.long(), reduction="none")
    scale = module.per_batch(used.sum())
    losses = _proposer_losses(module, batch, levels) | {
        "class": (entropies * used).sum() * scale,
        "box": _correction_loss(changes, wanted, positive) * scale,
    }
    return losses, Positives(regions, positive, people)


def _proposer_losses(module: PoseModule, batch: Batch, levels: list[Anchored]) -> dict[str, Tensor]:
    anchors = torch.cat([level.anchors for level in levels])
    overlaps, people, best = matches = match(batch, anchors)
    positive = best | (overlaps >= ANCHOR_POSITIVE)
    negative = ~best & (overlaps < ANCHOR_NEGATIVE) & judged(batch, anchors, matches)
    places, positive, used = sample(positive, negative, ANCHORS, ANCHOR_SHARE)

    logits = torch.cat([level.logits for level in levels], 1).gather(1, places)
    changes = rows_at(torch.cat([level.changes for level in levels], 1), places)
    wanted = corrections(anchors[places], batch.boxes[people.gather(1, places)])
    entropy = functional.binary_cross_entropy_with_logits(
        logits, positive.float(), used.float(), reduction="sum"
    )
    scale = module.per_batch(used.sum())
    return {
        "objectness": entropy * scale,
        "proposal": _correction_loss(changes, wanted, positive) * scale,
    }


def _correction_loss(changes: Tensor, wanted: Tensor, positive: Tensor) -> Tensor:
    """Summed over those of (..., 4) corrections that are `positive`. Others may want no number."""
    wanted = wanted.where(positive[..., None], changes.detach())
    return functional.smooth_l1_loss(changes, wanted, reduction="sum", beta=1 / 9)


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

    def crops(self, labels: Annotations, settings: DataSettings) -> BoxCrops:
        return BoxCrops(labels, settings)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        batch = batch.padded(len(batch.owners) + 1)
        return box_losses(self, batch, self.network.features(batch.images))[0]

    def fixed_shape_parts(self) -> list[nn.Module]:
        return [self.network.trunk]

    def estimator(self, input_size: int, precision: str = "auto") -> BoxEstimator:
        return BoxEstimator(self.network, self.skeleton, input_size, precision)

    def metric(self, truth: Annotations) -> PoseScore:
        return PoseScore(truth, "boxes")
