"""The maps of mirrored and rescaled views of an image, brought back onto one grid and averaged.

A view is mirrored with its padding, so flipping its maps puts every cell back exactly.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from posearena.decoders import BottomUpDecoder, PAFDecoder, PartitionDecoder
from posearena.decoders.paf import field_limbs
from posearena.networks.layers import Maps
from posearena.structures import Skeleton
from posearena.targets.constants import constant


class View(NamedTuple):
    """The (B, C, H, W) maps of images that were enlarged by `scale`, and perhaps mirrored."""

    maps: Maps
    scale: float
    mirrored: bool


def has_known_fields(decoder: BottomUpDecoder) -> bool:
    return isinstance(decoder, PartitionDecoder | PAFDecoder)


def unmirrored(maps: Tensor, skeleton: Skeleton) -> Tensor:
    """(N, K, H, W) maps of the joints in mirrored pictures, as those in the pictures themselves."""
    return maps[:, constant(skeleton.mirror, maps, torch.long)].flip(-1)


def averaged(
    views: Sequence[View], grid: tuple[int, int], decoder: BottomUpDecoder, skeleton: Skeleton
) -> Maps:
    """The views' mean on the `grid` (rows, columns) of scale 1, which each of them must cover."""
    are_offsets = isinstance(decoder, PartitionDecoder)
    (count, joints), channels = views[0].maps.logits.shape[:2], views[0].maps.fields.shape[1]
    zeros = views[0].maps.logits.new_zeros
    confidences, total = zeros(count, joints, *grid), zeros(count, channels // 2, 2, *grid)
    weights = zeros(1)
    for maps, scale, mirrored in views:
        # Channels are reordered and weighted far more quickly when they come first.
        confidence, fields = maps.logits.sigmoid().contiguous(), maps.fields.contiguous()
        signs = fields.new_ones(1, 2, 1, 1)
        if mirrored:
            order, factors = _mirrored_fields(skeleton, are_offsets)
            confidence = unmirrored(confidence, skeleton)
            fields = fields[:, constant(order, fields, torch.long)].flip(-1)
            signs = constant(factors, fields).view(-1, 2, 1, 1)
        confidences += (confidence := _resampled(confidence, scale, grid))
        vectors = _resampled(fields, scale, grid).unflatten(1, (-1, 2))
        # An offset is trained only near its joint, so a view that misses the joint has no say.
        weight = confidence[:, :, None] if are_offsets else signs.abs()
        total.addcmul_(vectors, weight * signs, value=1 / scale if are_offsets else 1)
        weights = weights + weight
    return Maps(confidences.div_(len(views)).logit_(), total.div_(weights + 1e-12).flatten(1, 2))


def _resampled(maps: Tensor, scale: float, grid: tuple[int, int]) -> Tensor:
    if scale == 1:
        return maps
    # Both grids start at the image's corner, but their padding differs.
    x, y = (
        scale * ours / theirs for ours, theirs in zip(grid[::-1], maps.shape[:1:-1], strict=True)
    )
    warp = constant([[x, 0, x - 1], [0, y, y - 1]], maps).expand(len(maps), 2, 3)
    points = torch.nn.functional.affine_grid(warp, [*maps.shape[:2], *grid], align_corners=False)
    return torch.nn.functional.grid_sample(maps, points, padding_mode="border", align_corners=False)


@cache
def _mirrored_fields(skeleton: Skeleton, are_offsets: bool) -> tuple[list[int], list[float]]:
    """For each field channel, the one that holds it in a mirrored view, and its sign there.

    The sign is 0 for a limb whose mirror image has no field.
    """
    if are_offsets:
        twins = [(joint, 1) for joint in skeleton.mirror.tolist()]
    else:
        limbs = field_limbs(skeleton)
        stored = {(b, a): (n, -1) for n, (a, b) in enumerate(limbs.tolist())}
        stored |= {(a, b): (n, 1) for n, (a, b) in enumerate(limbs.tolist())}
        twins = [stored.get((a, b), (0, 0)) for a, b in skeleton.mirror[limbs].tolist()]
    order = [2 * twin + axis for twin, _ in twins for axis in (0, 1)]
    return order, [float(sign * axis) for _, sign in twins for axis in (-1, 1)]
