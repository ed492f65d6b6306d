"""The scan of maps for candidates where they are on a GPU. On the CPU, it is compiled.

The maps never cross to the host. The candidates of a whole batch do, in one copy.
Before that the host learns how many there are, at most four times whatever the batch.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.paf import SAMPLES, SHORT_LIMB, field_limbs
from posearena.decoders.partition import voting
from posearena.decoders.peaks import Peaks, locate, logit
from posearena.inference.arrays import to_host
from posearena.inference.regions import around
from posearena.structures import Candidates, Skeleton
from posearena.structures.maps import Maps
from posearena.targets.constants import constant

PAIRS_AT_ONCE = 2**20  # Each takes about 1 kB while its field is sampled.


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
    cells = is_peak.nonzero()
    # Both sorts are stable, so equal peaks of a map stay in reading order.
    cells = cells[maps[cells.unbind(1)].argsort(descending=True, stable=True)]
    owners, order = cells[:, 0].sort(stable=True)
    cells = cells[order]
    if limit is not None:
        ranks = torch.arange(len(cells), device=maps.device) - torch.searchsorted(owners, owners)
        cells = cells[ranks < limit]
    return cells, around(maps, cells, are_logits)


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
    bounds, found = np.arange(len(logits) + 1), []
    starts = owners.searchsorted(bounds)
    if isinstance(decoder, PAFDecoder):
        link_starts = owners[samples[0][:, 0]].searchsorted(bounds)
    for image in range(len(logits)):
        own = slice(starts[image], starts[image + 1])
        peaks = Peaks(places[own], heights[own])
        if isinstance(decoder, PAFDecoder):
            links, scores = (each[link_starts[image] : link_starts[image + 1]] for each in samples)
            found.append(
                replace(locate(peaks, stride), links=links - own.start, link_scores=scores)
            )
        else:
            found.append(voting(peaks, samples[0][own], stride))
    return found


def _links(
    cells: Tensor, values: Tensor, fields: Tensor, decoder: PAFDecoder, skeleton: Skeleton
) -> list[Tensor]:
    """(P, 2) supported pairs of the peaks of B * K maps, and (P,) their scores."""
    falls = (values[:, :1].double() / values[:, 1:]).log()
    before, after = falls[:, 0::2], falls[:, 1::2]
    # A flat top, or a neighbour of 0, gives no number here, and no shift.
    points = cells[:, 1:].flip(1) + ((before - after) / (2 * (before + after))).nan_to_num(0)

    places, links = _pairs(cells[:, 0].contiguous(), len(fields), skeleton)
    planes = fields.unflatten(1, (-1, 2))
    parts = zip(places.split(PAIRS_AT_ONCE), links.split(PAIRS_AT_ONCE), strict=True)
    scores = torch.cat([_support(planes, where, points[ends], decoder) for where, ends in parts])
    kept = (scores > 0).nonzero()[:, 0]
    return [links[kept], scores[kept]]


def _pairs(owners: Tensor, images: int, skeleton: Skeleton) -> tuple[Tensor, Tensor]:
    """(P, 2) the image and limb of every pair of peaks that a limb could join, and (P, 2) those.

    Args:
        owners: (M,) each peak's map, of `images` * K, in ascending order.
    """
    every_map = torch.arange(images * len(skeleton) + 1, device=owners.device)
    starts = torch.searchsorted(owners, every_map)
    limbs = constant(field_limbs(skeleton), owners)
    # A block is all the pairs of one limb in one image. These are (blocks, 2), for both ends.
    firsts, counts = (
        each.view(images, -1)[:, limbs].flatten(0, 1) for each in (starts[:-1], starts.diff())
    )
    sizes = counts[:, 0] * counts[:, 1]
    ends = sizes.cumsum(0)
    numbers = torch.arange(int(ends[-1]), device=owners.device)
    blocks = torch.searchsorted(ends, numbers, right=True)
    within, widths = numbers - (ends - sizes)[blocks], counts[blocks, 1]
    links = firsts[blocks] + torch.stack([within // widths, within % widths], 1)
    return torch.stack([blocks // len(limbs), blocks % len(limbs)], 1), links


def _support(planes: Tensor, places: Tensor, ends: Tensor, decoder: PAFDecoder) -> Tensor:
    """(P,) the scores of links between (P, 2, 2) cells, in these images and limbs of the fields.

    Args:
        planes: (B, L, 2, H, W) fields.
    """
    spans = ends.diff(dim=1)
    lengths = spans.norm(dim=2) + 1e-9
    x, y = (ends[:, :1] + spans * constant(SAMPLES, spans)[:, None] + 0.5).long().unbind(2)
    along = (planes[places[:, :1], places[:, 1:], :, y, x] * spans).sum(2) / lengths
    supported = (along > decoder.min_projection).sum(1) >= len(SAMPLES) - decoder.max_gaps
    return along.mean(1).where(supported, 0).maximum(1 - lengths[:, 0] / SHORT_LIMB)
