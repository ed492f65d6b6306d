"""The scan of maps for peaks: compiled on the CPU, and in torch where the maps are on a GPU."""

import torch
from torch import Tensor

from posearena.decoders.peaks import Peaks, scan


def find_peaks(maps: Tensor, threshold: float, limit: int) -> Peaks:
    """`decoders.peaks.scan` for (K, H, W) float32 maps on any device."""
    if maps.is_cpu:
        return scan(maps.numpy(), threshold, limit)
    return scan_on_device(maps, threshold, limit)


def scan_on_device(maps: Tensor, threshold: float, limit: int) -> Peaks:
    """Only the peaks cross to the host."""
    _, height, width = maps.shape
    padded = torch.nn.functional.pad(maps, (1, 1, 1, 1))
    is_peak = maps > threshold
    for neighbour in range(9):
        dy, dx = divmod(neighbour, 3)
        shifted = padded[:, dy : dy + height, dx : dx + width]
        is_peak &= maps > shifted if neighbour < 4 else maps >= shifted
    heights, order = (maps * is_peak).flatten(1).sort(dim=1, descending=True, stable=True)
    k, rank = (heights[:, :limit] > threshold).nonzero(as_tuple=True)
    y, x = order[k, rank] // width, order[k, rank] % width
    cross = [padded[k, y + dy, x + dx] for dy, dx in ((1, 1), (1, 0), (1, 2), (0, 1), (2, 1))]
    return Peaks(torch.stack([k, y, x], 1).cpu().numpy(), torch.stack(cross, 1).cpu().numpy())
