"""Maps of one person's joints, within a box."""

from collections.abc import Sequence

import torch
from torch import Tensor


def region_maps(
    joints: Tensor, regions: Tensor, size: int | Sequence[int], sigma: float
) -> tuple[Tensor, Tensor]:
    """A Gaussian of height 1 for each joint, on a grid that covers its region.

    Args:
        joints: (R, K, 2) pixels.
        regions: (R, 4) boxes in the same frame.
        size: Cells along each side, or across and down.
        sigma: In cells.

    Returns:
        (R, K, down, across) maps, and (R, K) which joints lie in their region.
    """
    corners, extents = regions[:, None, :2], regions[:, None, 2:] - regions[:, None, :2]
    fractions = (joints - corners) / extents
    sides = (size, size) if isinstance(size, int) else size
    distances = (
        torch.arange(cells, device=joints.device) + 0.5 - cells * fractions[..., axis, None]
        for axis, cells in enumerate(sides)
    )
    # The floor keeps the tails' products from being denormal, which CPUs are slow at.
    across, down = (torch.exp(-((d / sigma).square() / 2).clamp(max=20)) for d in distances)
    return down[..., None] * across[..., None, :], ((fractions >= 0) & (fractions <= 1)).all(-1)
