"""The region proposal network (Ren et al. 2015): from a pyramid to boxes that may hold someone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.rpn import RPNHead

from posearena.decoders.box_search import CANDIDATES_PER_PROPOSAL, PROPOSAL_OVERLAP
from posearena.networks.trunks import Pyramid
from posearena.targets.boxes import corrected, rows_at, survivors
from posearena.targets.constants import constant

STRIDES = (*Pyramid.strides, 2 * Pyramid.strides[-1])  # The last level is the one before, thinned.
MIN_SIDE = 1e-3  # Pixels
TRAINING_CANDIDATES = 1000  # Of a level, at most, since `survivors` takes their square.


class Anchored(NamedTuple):
    """A level's (A, 4) anchors, with their (B, A) objectness logits and (B, A, 4) corrections."""

    anchors: Tensor
    logits: Tensor
    changes: Tensor

    def of(self, images: list[int]) -> Self:
        rows = torch.tensor(images).to(self.logits.device, non_blocking=True)
        return self._replace(logits=self.logits[rows], changes=self.changes[rows])

    @torch.no_grad()
    def best(self, count: int | None, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """(B, N, 4) boxes within `size`, best first, and (B, N) logits: -inf for an empty box."""
        most = self.anchors.shape[0]
        logits, places = self.logits.topk(most if count is None else min(count, most))
        boxes = corrected(self.anchors[places], rows_at(self.changes, places))
        boxes = boxes.clamp_(min=0).minimum(constant(size * 2, boxes))
        whole = (boxes[..., 2:] - boxes[..., :2] >= MIN_SIDE).all(-1)
        return boxes, logits.where(whole, -torch.inf)


class Proposer(nn.Module):
    """Scores and corrects anchors, on those of the `STRIDES` that are given.

    Args:
        anchor_size: The side of a level's anchors, in its strides.
        shapes: Their heights over their widths.
    """

    def __init__(
        self, width: int, strides: Sequence[int], anchor_size: float, shapes: tuple[float, ...]
    ) -> None:
        super().__init__()
        # Each level also takes the next half octave, so that a few levels are enough.
        sizes = tuple((anchor_size * s, anchor_size * s * 2**0.5) for s in strides)
        self.strides, self.anchor_generator = (
            strides,
            AnchorGenerator(sizes, (shapes,) * len(sizes)),
        )
        self._shapes = [each.tolist() for each in self.anchor_generator.cell_anchors]
        self.head = RPNHead(width, len(self._shapes[0]))

    def forward(self, levels: Sequence[Tensor]) -> list[Anchored]:
        if STRIDES[-1] in self.strides:
            levels = [*levels, functional.max_pool2d(levels[-1], 1, 2)]
        outputs = self.head([levels[STRIDES.index(stride)] for stride in self.strides])
        anchored = []
        for stride, shapes, *maps in zip(self.strides, self._shapes, *outputs, strict=True):
            # Boxes are computed in the type of these, and bfloat16 cannot count past 256.
            logits, changes = (each.permute(0, 2, 3, 1).float() for each in maps)
            down, across = (
                stride * torch.arange(n, dtype=logits.dtype, device=logits.device)
                for n in logits.shape[1:3]
            )
            corners = torch.stack(torch.meshgrid(across, down, indexing="xy") * 2, -1)
            anchors = (corners[:, :, None] + constant(shapes, logits)).view(-1, 4)
            anchored.append(
                Anchored(anchors, logits.flatten(1), changes.reshape(logits.shape[0], -1, 4))
            )
        return anchored


def ranked(levels: Sequence[Anchored], size: tuple[int, int], count: int | None) -> Tensor:
    """(B, N, 6) boxes, logits and levels: each level's best `count` in turn, or all of them."""
    best = (level.best(count, size) for level in levels)
    rows = (
        torch.cat([boxes, torch.stack([logits, torch.full_like(logits, number)], 2)], 2)
        for number, (boxes, logits) in enumerate(best)
    )
    return torch.cat(list(rows), 1)


def training_proposals(
    levels: Sequence[Anchored], size: tuple[int, int], count: int
) -> tuple[Tensor, Tensor]:
    """The proposals in a fixed shape, on the device: (B, R, 4) boxes, and (B, R) which exist."""
    boxes, logits = [], []
    for level in levels:
        own, scores = level.best(min(CANDIDATES_PER_PROPOSAL * count, TRAINING_CANDIDATES), size)
        boxes.append(own)
        logits.append(scores.where(survivors(own, PROPOSAL_OVERLAP), -torch.inf))
    ranked = torch.cat(logits, 1)
    ranked, places = ranked.topk(min(count, ranked.shape[1]))
    return rows_at(torch.cat(boxes, 1), places), ranked > -torch.inf
