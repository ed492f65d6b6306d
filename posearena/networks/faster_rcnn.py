"""Faster R-CNN on a feature pyramid (Ren et al. 2015), with torchvision's layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead

from posearena.decoders.box_search import BoxSearch, Ranked, Search, each_corrected, proposals
from posearena.errors import InputError, require_positive
from posearena.networks.pooling import Cells, Regions
from posearena.networks.proposer import STRIDES, Proposer, ranked
from posearena.networks.trunks import Pyramid, Trunk
from posearena.targets.boxes import corrected
from posearena.targets.constants import constant

CORRECTION_UNITS = (0.1, 0.1, 0.2, 0.2)  # Of the box head's outputs.
POOLED_SIDE = 7
REGIONS_PER_PASS = 8192


@dataclass(frozen=True)
class BoxHeads:
    """The sizes of the heads that find people. The defaults are the paper's.

    Args:
        proposal_strides: The pyramid levels that propose boxes. Crops over 512 pixels need 64 too.
        anchor_size: The side of a level's anchors, in its strides.
        proposals: Proposals kept in each image.
        box_regions: Proposals in each image that train the box head.
        box_width: The box head's hidden units.
        min_score: The lowest score of a box that is kept.
        max_people: The most people in one image. By default there is no limit, and an image gets
            more than `proposals` if it needs them.
        anchor_shapes: Height over width. These suit people; the paper has 0.5, 1 and 2.
    """

    proposal_strides: tuple[int, ...] = Pyramid.strides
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
        if not set() < set(self.proposal_strides) <= set(STRIDES):
            raise InputError(f"proposal_strides must be among {STRIDES}")

    @property
    def search(self) -> BoxSearch:
        return BoxSearch(self.proposals, self.min_score, self.max_people)


class Features(NamedTuple):
    """A batch's pyramid: its (B, C, H, W) levels, finest first, and their cells for pooling."""

    levels: list[Tensor]
    cells: Cells

    @property
    def size(self) -> tuple[int, int]:
        """The images' width and height."""
        height, width = self.levels[0].shape[2:]
        return width * Pyramid.strides[0], height * Pyramid.strides[0]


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
        return Features(levels, Cells.of(levels))

    def classify(self, cells: Cells, regions: Regions) -> tuple[Tensor, Tensor]:
        """(R, 2) logits of background and person, and (R, 4) corrections in `CORRECTION_UNITS`."""
        pooled = cells.pooled(regions, POOLED_SIDE)
        logits, changes = self.boxes["box_predictor"](self.boxes["box_head"](pooled))
        return logits.float(), changes[:, 4:].float()

    def scored(self, cells: Cells, regions: Regions) -> Tensor:
        """(R, 5) the regions as the box head corrects them, and the chance of a person."""
        logits, changes = self.classify(cells, regions)
        found = corrected(regions.boxes, changes * constant(CORRECTION_UNITS, changes))
        return torch.cat([found, logits.softmax(1)[:, 1:]], 1)

    def corrected(self, features: Features, proposed: dict[int, np.ndarray]) -> list[np.ndarray]:
        """`scored`, for these images' (R, 4) boxes."""
        return each_corrected(partial(self._scored, features.cells), proposed)

    def propose(self, features: Features, count: int) -> list[np.ndarray]:
        """Each image's (R, 4) proposals, best first: `count` of them, if there are so many."""
        images = list(range(len(features.levels[0])))
        return list(proposals(self._ranking(features), images, count).values())

    def detect(self, features: Features, least: float = 0) -> list[Tensor]:
        """Each image's (N, 5) boxes and scores, best first, down to a score of `least`."""
        people = [each.above(least) for each in self.search(features)]
        rows = torch.from_numpy(np.concatenate(people))
        rows = rows.to(features.levels[0].device, non_blocking=True)
        return list(rows.split(list(map(len, people))))

    def search(self, features: Features) -> list[Search]:
        """Find each image's people."""
        ranking, scored = self._ranking(features), partial(self._scored, features.cells)
        return self.heads.search(ranking, scored, len(features.levels[0]), features.size)

    def _ranking(self, features: Features) -> Ranked:
        anchored = self.proposer(features.levels)

        def best(images: list[int], count: int) -> np.ndarray:
            are_all = len(images) == len(features.levels[0])
            own = anchored if are_all else [level.of(images) for level in anchored]
            return ranked(own, features.size, count).cpu().numpy()

        return best

    @torch.no_grad()
    def _scored(self, cells: Cells, boxes: np.ndarray, images: np.ndarray) -> np.ndarray:
        sent = (
            torch.from_numpy(a).to(cells.table.device, non_blocking=True) for a in (boxes, images)
        )
        parts = [self.scored(cells, part) for part in Regions(*sent).passes(REGIONS_PER_PASS)]
        return torch.cat(parts)[: len(boxes)].cpu().numpy()
