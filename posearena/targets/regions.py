"""Maps of one person's joints, within a box."""

import torch
from torch import Tensor


def region_maps(joints: Tensor, regions: Tensor, size: int, sigma: float) -> tuple[Tensor, Tensor]:
    """A Gaussian of height 1 for each joint, on a square grid that covers its region.

    Args:
        joints: (R, K, 2) pixels.
        regions: (R, 4) boxes in the same frame.
        size: Cells along each side.
        sigma: In cells.

    Returns:
        (R, K, size, size) maps, and (R, K) which joints lie in their region.
    """
    corners, extents = regions[:, None, :2], regions[:, None, 2:] - regions[:, None, :2]
    fractions = (joints - corners) / extents
    distances = torch.arange(size, device=joints.device) + 0.5 - size * fractions[..., None]
    # The floor keeps the tails' products from being denormal, which CPUs are slow at.
    across, down = torch.exp(-((distances / sigma).square() / 2).clamp(max=20)).unbind(2)
    return down[..., None] * across[..., None, :], ((fractions >= 0) & (fractions <= 1)).all(-1)
