"""The scan of maps for candidates: compiled on the CPU, and in torch where they are on a GPU.

From a GPU, the maps never cross to the host. The candidates of a whole batch do, in one copy.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.paf import SAMPLES, SHORT_LIMB, field_limbs
from posearena.decoders.partition import voting
from posearena.decoders.peaks import CROSS, Peaks, locate, logit, scan
from posearena.networks.layers import Maps
from posearena.structures import Candidates, Skeleton


def find_peaks(
    maps: Tensor, threshold: float, limit: int | None, are_logits: bool = False
) -> Peaks:
    """`decoders.peaks.scan` for (K, H, W) float32 maps on any device."""
    if maps.is_cpu:
        return scan(maps.numpy(), threshold, limit, are_logits)
    return Peaks(*to_host(*scan_on_device(maps, threshold, limit, are_logits)))


def summits(maps: Tensor) -> Peaks:
    """The highest cell of each of (K, H, W) float32 maps, if it is above 0."""
    best = maps.flatten(1).max(1).indices
    everyone = torch.arange(len(maps), device=maps.device)
    places = torch.stack([everyone, best // maps.shape[2], best % maps.shape[2]], 1)
    cells, values = to_host(places, _around(maps, places, are_logits=False))
    return Peaks(cells[values[:, 0] > 0], values[values[:, 0] > 0])


def to_host(*tensors: Tensor) -> list[np.ndarray]:
    """These tensors as arrays, in one copy, since each copy makes the host wait for the device."""
    packed = torch.cat([each.flatten().double() for each in tensors]).cpu()
    parts = packed.split([each.numel() for each in tensors])
    return [p.view(t.shape).to(t.dtype).numpy() for p, t in zip(parts, tensors, strict=True)]


def scan_on_device(
    maps: Tensor, threshold: float, limit: int | None, are_logits: bool = False
) -> tuple[Tensor, Tensor]:
    """The fields of `Peaks`, still on the device."""
    _, height, width = maps.shape
    padded = torch.nn.functional.pad(maps, (1, 1, 1, 1), value=-torch.inf)
    is_peak = maps > (logit(threshold) if are_logits else threshold)
    for neighbour in range(9):
        dy, dx = divmod(neighbour, 3)
        shifted = padded[:, dy : dy + height, dx : dx + width]
        is_peak &= maps > shifted if neighbour < 4 else maps >= shifted
    heights = maps.where(is_peak, -torch.inf).flatten(1)
    heights, order = heights.sort(dim=1, descending=True, stable=True)
    k, rank = (heights[:, :limit] > -torch.inf).nonzero(as_tuple=True)
    cells = torch.stack([k, order[k, rank] // width, order[k, rank] % width], 1)
    return cells, _around(maps, cells, are_logits)


def candidates_on_device(
    maps: Maps, decoder: PartitionDecoder | PAFDecoder, stride: int, skeleton: Skeleton
) -> list[Candidates]:
    """What `decoder.candidates` finds in each image of a batch of maps."""
    logits, fields = maps
    cells, values = scan_on_device(
        logits.flatten(0, 1), decoder.threshold, decoder.max_people, are_logits=True
    )
    images = cells[:, 0] // len(skeleton)
    if isinstance(decoder, PAFDecoder):
        sampled = _links(cells, values, fields, decoder, skeleton)
    else:
        pairs = fields.unflatten(1, (-1, 2))
        sampled = [pairs[images, cells[:, 0] % len(skeleton), :, cells[:, 1], cells[:, 2]]]
    cells[:, 0] %= len(skeleton)

    owners, places, heights, *samples = to_host(images, cells, values, *sampled)
    starts, found = owners.searchsorted(np.arange(len(logits) + 1)), []
    for image in range(len(logits)):
        own = slice(starts[image], starts[image + 1])
        peaks = Peaks(places[own], heights[own])
        if isinstance(decoder, PAFDecoder):
            links, scores = (each[owners[samples[0][:, 0]] == image] for each in samples)
            found.append(
                replace(locate(peaks, stride), links=links - own.start, link_scores=scores)
            )
        else:
            found.append(voting(peaks, samples[0][own], stride))
    return found


def _around(maps: Tensor, cells: Tensor, are_logits: bool) -> Tensor:
    """(M, 5) `Peaks.values` at (M, 3) cells."""
    places = cells[:, None, 1:] + cells.new_tensor(CROSS)
    within = places.clamp(min=0).minimum(cells.new_tensor(maps.shape[1:]) - 1)
    values = maps[cells[:, :1], within[..., 0], within[..., 1]]
    return (values.sigmoid() if are_logits else values) * (places == within).all(2)


def _links(
    cells: Tensor, values: Tensor, fields: Tensor, decoder: PAFDecoder, skeleton: Skeleton
) -> list[Tensor]:
    """(P, 2) supported pairs of the peaks of B * K maps, and (P,) their scores."""
    falls = (values[:, :1].double() / values[:, 1:]).log()
    before, after = falls[:, 0::2], falls[:, 1::2]
    # A flat top, or a neighbour of 0, gives no number here, and no shift.
    points = cells[:, [2, 1]] + ((before - after) / (2 * (before + after))).nan_to_num(0)

    counts = cells[:, 0].bincount(minlength=len(fields) * len(skeleton)).view(len(fields), -1)
    firsts = counts.flatten().cumsum(0).view_as(counts) - counts
    limbs = cells.new_tensor(field_limbs(skeleton))
    held = (torch.arange(int(counts.max()), device=cells.device) < counts[..., None])[:, limbs]
    image, limb, *ranks = (held[:, :, 0, :, None] & held[:, :, 1, None]).nonzero(as_tuple=True)
    links = firsts[image[:, None], limbs[limb]] + torch.stack(ranks, 1)

    starts, spans = points[links[:, 0]], points[links].diff(dim=1)
    lengths = spans.norm(dim=2) + 1e-9
    x, y = (starts[:, None] + spans * spans.new_tensor(SAMPLES)[:, None] + 0.5).long().unbind(2)
    vectors = fields.unflatten(1, (-1, 2))[image[:, None], limb[:, None], :, y, x]
    along = (vectors * spans).sum(2) / lengths
    supported = (along > decoder.min_projection).sum(1) >= len(SAMPLES) - decoder.max_gaps
    scores = along.mean(1).where(supported, 0).maximum(1 - lengths[:, 0] / SHORT_LIMB)
    return [links[scores > 0], scores[scores > 0]]
