"""RoIAlign on a feature pyramid (He et al. 2017; Lin et al. 2017), for all levels in one lookup.

It equals torchvision's `MultiScaleRoIAlign` at one sample a bin, which takes each level's regions
apart and so waits for the device.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from posearena.networks.trunks import Pyramid
from posearena.structures.rows import filled
from posearena.targets.constants import constant

CANONICAL_SIDE, CANONICAL_LEVEL = 224, 2  # A region of that many pixels is read at stride 16.


class Regions(NamedTuple):
    """(R, 4) boxes in pixels, and (R,) the image of the batch that each is in."""

    boxes: Tensor
    images: Tensor

    @classmethod
    def of(cls, boxes: Sequence[Tensor]) -> Self:
        """From each image's (N, 4) boxes."""
        images = torch.arange(len(boxes)).repeat_interleave(torch.tensor(list(map(len, boxes))))
        return cls(torch.cat(list(boxes)), images.to(boxes[0].device, non_blocking=True))

    def passes(self, most: int) -> Iterator[Self]:
        """So many at a time, to bound memory. On a GPU, blank ones fill a pass to a usual size."""
        for boxes, images in zip(*(part.split(most) for part in self), strict=True):
            blank = 0 if boxes.is_cpu else filled(len(boxes), most) - len(boxes)
            yield type(self)(pad(boxes, (0, 0, 0, blank)), pad(images, (0, blank)))


class Cells(NamedTuple):
    """Every cell of a pyramid, as a row of a (B, N, C) float32 `table`.

    The (levels, 4) `layout` has each level's width, height, stride and first row.
    """

    table: Tensor
    layout: Tensor

    @classmethod
    def of(cls, levels: Sequence[Tensor]) -> Self:
        """From its (B, C, H, W) levels."""
        rows = [level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels]
        table = torch.cat(rows, dim=1).float()
        firsts = accumulate((each.shape[1] for each in rows), initial=0)
        layout = [
            (level.shape[3], level.shape[2], stride, first)
            for level, stride, first in zip(levels, Pyramid.strides, firsts, strict=False)
        ]
        return cls(table, constant(layout, table, torch.long))

    def pooled(self, regions: Regions, side: int) -> Tensor:
        """(R, C, side, side) channels-last samples at the centres of each region's bins."""
        corners, extents = regions.boxes[:, :2], regions.boxes[:, 2:] - regions.boxes[:, :2]
        octaves = (extents.prod(1).sqrt() / CANONICAL_SIDE).log2() + CANONICAL_LEVEL + 1e-6
        levels = octaves.nan_to_num(0).clamp(0, len(self.layout) - 1).long()
        layout = self.layout.index_select(0, levels)[..., None]
        sizes, strides, firsts = layout.split([2, 1, 1], dim=1)

        # (R, 2, side) points along x and y, then the cell on either side of each.
        steps = constant([(n + 0.5) / side for n in range(side)], corners)
        points = corners[..., None] / strides + steps * (extents[..., None] / strides).clamp(min=1)
        inside = (points >= -1) & (points <= sizes)
        points = points.nan_to_num(0).clamp(min=0).minimum(sizes - 1)
        before = points.long()
        x, y = torch.stack([before, (before + 1).minimum(sizes - 1)], -1).unbind(1)
        beyond = points - before
        across, down = (torch.stack([1 - beyond, beyond], -1) * inside[..., None]).unbind(1)

        rows = regions.images[:, None, None] * self.table.shape[1] + firsts + y * sizes[:, :1]
        indices = rows[:, :, None, :, None] + x[:, None, :, None]
        weights = down[:, :, None, :, None] * across[:, None, :, None]
        samples = embedding_bag(
            indices.view(-1, 4),
            self.table.flatten(0, 1),
            mode="sum",
            per_sample_weights=weights.view(-1, 4),
        )
        return samples.view(-1, side, side, self.table.shape[2]).permute(0, 3, 1, 2)
