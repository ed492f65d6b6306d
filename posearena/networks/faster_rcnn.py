"""Faster R-CNN on a feature pyramid (Ren et al. 2015), with torchvision's layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead

from posearena.decoders.suppression import unsuppressed
from posearena.errors import InputError, require_positive
from posearena.networks.pooling import Cells, Regions
from posearena.networks.proposer import Proposer, proposals
from posearena.networks.trunks import Pyramid, Trunk
from posearena.targets.boxes import corrected
from posearena.targets.constants import constant

CONFIDENT = 0.5  # The score of a box that is more likely a person than not.
ALL_APART = 0.9  # Of the proposals. In an ordinary picture, most are merged or dropped.
MANY_BOXES, FEW_CONFIDENT = 200, 1 / 8
CORRECTION_UNITS = (0.1, 0.1, 0.2, 0.2)  # Of the box head's outputs.
MAX_OVERLAP = 0.5  # Of two people's boxes.
MIN_SIDE = 0.01  # Pixels
POOLED_SIDE = 7
REGIONS_PER_PASS = 8192


@dataclass(frozen=True)
class BoxHeads:
    """The sizes of the heads that find people. The defaults are the paper's.

    Args:
        proposal_strides: The pyramid levels that propose boxes.
        anchor_size: The side of a level's anchors, in its strides.
        proposals: Proposals kept in each image.
        box_regions: Proposals in each image that train the box head.
        box_width: The box head's hidden units.
        min_score: The lowest score of a box that is kept.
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


class Features(NamedTuple):
    """A batch's pyramid: its (B, C, H, W) levels, finest first, and their cells for pooling."""

    levels: list[Tensor]
    cells: Cells

    @property
    def size(self) -> tuple[int, int]:
        """The images' width and height."""
        height, width = self.levels[0].shape[2:]
        return width * Pyramid.strides[0], height * Pyramid.strides[0]


class Search(NamedTuple):
    """One image's (R, 4) proposals, and the (N, 5) boxes and scores among them, best first."""

    proposals: np.ndarray
    people: np.ndarray


class BoxRCNN(nn.Module):
    """Finds people's boxes in (B, H, W, 3) uint8 images, in those images' pixels.

    Boxes are suppressed on the host, which a batch's boxes reach in two copies.
    """

    def __init__(self, trunk: Trunk, heads: BoxHeads) -> None:
        super().__init__()
        self.heads = heads
        self.trunk = Pyramid(trunk.or_resnet_50())
        self.proposer = Proposer(
            trunk.width, heads.proposal_strides, heads.anchor_size, heads.anchor_shapes
        )
        self.boxes = nn.ModuleDict(
            {
                "box_head": TwoMLPHead(trunk.width * POOLED_SIDE**2, heads.box_width),
                "box_predictor": FastRCNNPredictor(heads.box_width, num_classes=2),
            }
        )

    def forward(self, images: Tensor) -> Sequence[Any]:
        """Each image's (N, 5) boxes and scores, best first."""
        return self.detect(self.features(images))

    def features(self, images: Tensor) -> Features:
        levels = self.trunk(images)
        return Features(levels, Cells(levels))

    def classify(self, features: Features, regions: Regions) -> tuple[Tensor, Tensor]:
        """(R, 2) logits of background and person, and (R, 4) corrections in `CORRECTION_UNITS`."""
        pooled = features.cells.pooled(regions, POOLED_SIDE)
        logits, changes = self.boxes["box_predictor"](self.boxes["box_head"](pooled))
        return logits.float(), changes[:, 4:].float()

    @torch.no_grad()
    def corrected(self, features: Features, proposed: dict[int, np.ndarray]) -> list[np.ndarray]:
        """For these images' (R, 4) boxes, (R, 5) corrected ones and the chance of a person."""
        counts, device = list(map(len, proposed.values())), features.levels[0].device
        boxes = np.concatenate(list(proposed.values()), dtype=np.float32)
        arrays = boxes, np.repeat(list(proposed), counts)
        regions = Regions(*(torch.from_numpy(a).to(device, non_blocking=True) for a in arrays))
        parts = [self.classify(features, part) for part in regions.passes(REGIONS_PER_PASS)]
        logits, changes = (torch.cat(each)[: len(boxes)] for each in zip(*parts, strict=True))
        found = corrected(regions.boxes, changes * constant(CORRECTION_UNITS, changes))
        rows = torch.column_stack([found, logits.softmax(1)[:, 1]]).cpu().numpy()
        return np.split(rows, np.cumsum(counts[:-1], dtype=int))

    def propose(self, features: Features, count: int) -> list[np.ndarray]:
        """Each image's (R, 4) proposals, best first: `count` of them, if there are so many."""
        return proposals(self.proposer(features.levels), features.size, count)

    def detect(self, features: Features) -> list[Tensor]:
        """Each image's (N, 5) boxes and scores, best first."""
        people = [each.people for each in self.search(features)]
        rows = torch.from_numpy(np.concatenate(people))
        rows = rows.to(features.levels[0].device, non_blocking=True)
        return list(rows.split(list(map(len, people))))

    def search(self, features: Features) -> list[Search]:
        """Find each image's people.

        Where the later half of the proposals still holds someone new, more may follow. That image
        is searched again with four times as many.
        """
        anchored, size = self.proposer(features.levels), features.size
        count, found = self.heads.proposals, dict[int, Search]()
        unsettled = list(range(len(features.levels[0])))
        while unsettled:
            own = [level.of(unsettled) for level in anchored] if found else anchored
            proposed = dict(zip(unsettled, proposals(own, size, count), strict=True))
            unsettled = []
            for (n, boxes), rows in zip(
                proposed.items(), self.corrected(features, proposed), strict=True
            ):
                found[n] = Search(boxes, self._people(rows, size))
                if self.heads.max_people is None and len(rows) == count:
                    earlier = self._people(rows[: count // 2], size)
                    if _more_may_follow(found[n].people[:, 4], earlier[:, 4], count):
                        unsettled.append(n)
            count *= 4
        return list(found.values())

    def _people(self, scored: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(N, 5) from one image's (R, 5) scored boxes."""
        rows = scored[scored[:, 4] > self.heads.min_score]
        rows[:, :4] = rows[:, :4].clip(0, size * 2)
        rows = rows[(rows[:, 2:4] - rows[:, :2] >= MIN_SIDE).all(1)]
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        most = self.heads.max_people or len(rows)
        return rows[unsuppressed(rows, np.zeros(len(rows), int), MAX_OVERLAP, most)]


def _more_may_follow(scores: np.ndarray, earlier: np.ndarray, proposals: int) -> bool:
    """From the scores of the people among all `proposals`, and among their `earlier` half."""
    confident = (scores >= CONFIDENT).sum()
    # Among hundreds of weak boxes, a weak model always has a few more confident false alarms.
    if not confident or (len(scores) >= MANY_BOXES and confident < FEW_CONFIDENT * len(scores)):
        # False alarms can repeat in a crowd as its people do, and rank above them all.
        return len(scores) >= ALL_APART * proposals
    return bool(confident > (earlier >= CONFIDENT).sum())
