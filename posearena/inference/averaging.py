"""The maps of mirrored and rescaled views of an image, brought back onto one grid and averaged.

A view is mirrored with its padding, so flipping its maps puts every cell back exactly.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from posearena.decoders import BottomUpDecoder
from posearena.inference.arrays import Array, constant, flip, logit, sigmoid, take
from posearena.inference.inputs import View
from posearena.structures import Skeleton
from posearena.structures.maps import Maps


def unmirrored(maps: Array, skeleton: Skeleton) -> Array:
    """(N, K, H, W) maps of the joints in mirrored pictures, as those in the pictures themselves."""
    return flip(take(maps, skeleton.mirror, 1), 3)


def averaged_maps(
    views: Iterable[tuple[View, Maps]],
    grid: tuple[int, int],
    decoder: BottomUpDecoder,
    skeleton: Skeleton,
) -> Maps:
    """The views' mean on the `grid` (rows, columns) of scale 1, which each of them must cover."""
    are_offsets, count = decoder.field_kind == "offsets", 0
    confidences: Any = 0
    total = weights = confidences
    for view, (logits, fields) in views:
        confidence, signs = sigmoid(logits), np.ones(fields.shape[1])
        if view.original:
            pairs, ways = np.transpose(decoder.mirrored_fields(skeleton))
            order, signs = np.add.outer(2 * pairs, [0, 1]).ravel(), np.outer(ways, [-1.0, 1])
            confidence, fields = unmirrored(confidence, skeleton), flip(take(fields, order, 1), 3)
        confidence = _resampled(confidence, view.scale, grid)
        vectors = _resampled(fields, view.scale, grid).reshape(len(fields), -1, 2, *grid)
        factors = constant(signs.reshape(-1, 2, 1, 1) / (view.scale if are_offsets else 1), fields)
        # An offset is trained only near its joint, so a view that misses the joint has no say.
        weight = confidence[:, :, None] if are_offsets else abs(factors)
        total += vectors * (weight * factors)
        confidences, weights, count = confidences + confidence, weights + weight, count + 1
    total /= weights + 1e-12
    return Maps(logit(confidences / count), total.reshape(len(total), -1, *grid))


def _resampled(maps: Array, scale: float, grid: tuple[int, int]) -> Array:
    """Bilinearly. Both grids start at the image's corner, but their padding differs."""
    for axis, cells in enumerate(grid if scale != 1 else (), 2):
        last = maps.shape[axis] - 1
        lower, shares = np.divmod(((np.arange(cells) + 0.5) * scale - 0.5).clip(0, last), 1)
        lower, shares = lower.astype(int), shares.reshape(-1, *[1] * (3 - axis))
        below, above = take(maps, lower, axis), take(maps, (lower + 1).clip(0, last), axis)
        maps = below + (above - below) * constant(shares, maps)
    return maps[:, :, : grid[0], : grid[1]]
