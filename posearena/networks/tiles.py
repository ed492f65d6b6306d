"""Pictures of any size, for a network that takes only one."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional


def tiled(
    network: Callable[[Tensor], Sequence[Tensor]], images: Tensor, side: int | None
) -> Sequence[Tensor]:
    """Its (B, C, h, w) maps of (B, 3, H, W) images, seen in squares of `side` pixels, or whole."""
    if side is None:
        return network(images)
    height, width = images.shape[2:]
    images = functional.pad(images, (0, -width % side, 0, -height % side))
    strips = (map(network, strip.split(side, 3)) for strip in images.split(side, 2))
    whole = _joined([_joined(list(tiles), 3) for tiles in strips], 2)
    rows, columns = height / images.shape[2], width / images.shape[3]
    return [m[..., : _share(m.shape[2], rows), : _share(m.shape[3], columns)] for m in whole]


def _joined(parts: list[Sequence[Tensor]], axis: int) -> Sequence[Tensor]:
    return [torch.cat(maps, axis) for maps in zip(*parts, strict=True)]


def _share(cells: int, share: float) -> int:
    return math.ceil(cells * share - 1e-6)
