"""Values at listed cells, gathered into maps."""

from collections.abc import Sequence

import torch
from torch import Tensor


def summed(shape: Sequence[int], indices: Tensor, values: Tensor) -> Tensor:
    """A tensor of this shape, with the sum of the `values` at each of their flat `indices`."""
    total = values.new_zeros(shape)
    total.view(-1).scatter_add_(0, indices.flatten(), values.flatten())
    return total


def mean_vectors(
    shape: Sequence[int], indices: Tensor, used: Tensor, vectors: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """(B, 2C, H, W) the mean of the `used` vectors in each cell, and (B, C, H, W) which have any.

    Args:
        shape: (B, H, W, C), which `indices` are flat indices of.
        vectors: Their x and their y, which broadcast to `indices` and `used`.
    """
    ones = used.float()
    counts = summed(shape, indices, ones)
    shares = ones / counts.take(indices).clamp_(min=1)
    pairs = torch.stack([indices * 2, indices * 2 + 1])
    fields = summed((*shape, 2), pairs, torch.stack([shares * part for part in vectors]))
    return fields.flatten(3).permute(0, 3, 1, 2), counts.permute(0, 3, 1, 2).bool()
