"""What a detector's boxes should learn (Ren et al. 2015), for a whole batch in fixed shapes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from posearena.targets.batch import MASK_STRIDE, Batch
from posearena.targets.constants import constant

MAX_GROWTH = math.log(1000 / 16)  # Of a box's side in one correction, as a logarithm.
NMS_ROUNDS = 8
RELATED = 0.1  # IoU


class Matches(NamedTuple):
    """For each of (B, N) boxes: its IoU with a person, that person, and if it is anyone's best."""

    overlaps: Tensor
    people: Tensor
    best: Tensor


class Sample(NamedTuple):
    """(B, S) places among a batch's boxes, which are on a person, and which count at all."""

    places: Tensor
    positive: Tensor
    used: Tensor


def overlaps(one: Tensor, other: Tensor) -> Tensor:
    """The IoU of (..., 4) boxes that broadcast."""
    (x0, y0, x1, y1), (u0, v0, u1, v1) = (t.movedim(-1, 0).contiguous() for t in (one, other))
    shared = x1.minimum(u1).sub_(x0.maximum(u0)).clamp_(min=0)
    shared *= y1.minimum(v1).sub_(y0.maximum(v0)).clamp_(min=0)
    areas = ((x1 - x0) * (y1 - y0)).clamp_(min=1e-9) + (u1 - u0) * (v1 - v0)
    return shared.div_(areas.sub_(shared))


def corrections(boxes: Tensor, wanted: Tensor) -> Tensor:
    """(..., 4) the shifts, in sides, and the logarithms of the zooms that make boxes `wanted`."""
    (centres, sides), (aims, sizes) = _centred(boxes), _centred(wanted)
    return torch.cat([(aims - centres) / sides, (sizes / sides).log()], -1)


def corrected(boxes: Tensor, changes: Tensor) -> Tensor:
    """The inverse of `corrections`."""
    centres, sides = _centred(boxes)
    centres = centres + changes[..., :2] * sides
    halves = changes[..., 2:].clamp(max=MAX_GROWTH).exp() * sides / 2
    return torch.cat([centres - halves, centres + halves], -1)


def _centred(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def survivors(boxes: Tensor, overlap: float) -> Tensor:
    """(B, N) which of (B, N, 4) boxes, best first, non-maximum suppression keeps.

    Each round settles at least one more link in a chain of overlapping boxes (Zheng et al. 2020).
    Waiting for the last would stall a GPU, so the end of a longer chain may be wrong.
    """
    beats = (overlaps(boxes[:, :, None], boxes[:, None]) > overlap).triu_(1).to(torch.float32)
    kept = beats.new_ones(len(boxes), 1, boxes.shape[1])
    for _ in range(NMS_ROUNDS):
        kept = kept.new_empty(kept.shape).baddbmm_(kept, beats, beta=0).eq_(0)
    return kept[:, 0].bool()


def match(batch: Batch, boxes: Tensor) -> Matches:
    """Give each of (B, N, 4) boxes, or (N, 4) in every crop, the person that it overlaps most."""
    own = boxes.index_select(0, batch.owners) if boxes.ndim == 3 else boxes
    each = overlaps(batch.boxes[:, None], own)
    crops = batch.owners[:, None].expand_as(each)

    def most(values: Tensor) -> Tensor:
        zeros = values.new_zeros(len(batch.images), each.shape[1])
        return zeros.scatter_reduce_(0, crops, values, "amax")

    highest = most(each)
    numbers = torch.arange(len(each), device=each.device, dtype=torch.int32)[:, None]
    people = most(numbers * (each == highest.index_select(0, batch.owners)))
    best = most((each >= each.amax(1, keepdim=True).clamp(min=1e-9)).to(torch.int32))
    return Matches(highest, people.long(), best.bool())


def judged(batch: Batch, boxes: Tensor, matches: Matches) -> Tensor:
    """(B, N) whether the labels tell what (B, N, 4) or (N, 4) boxes hold.

    They do for those centred off the masked crowds and people, and for those that are about
    a person who is masked only for having no joints.
    """
    count, height, width = batch.ignored.shape
    cells = (_centred(boxes)[0] / MASK_STRIDE).nan_to_num(0).clamp(min=0)
    x, y = cells.minimum(constant([width - 1, height - 1], cells)).long().unbind(-1)
    masked = batch.ignored.flatten(1).gather(1, (y * width + x).expand(count, -1))
    jointless = ~batch.labelled.any(1)[matches.people]
    return ~masked | (jointless & (matches.overlaps >= RELATED))


def sample(positive: Tensor, negative: Tensor, count: int, share: float) -> Sample:
    """`count` of each crop's (B, N) boxes at random: up to that `share` positive, then negative."""
    count = min(count, positive.shape[1])
    draws = torch.rand_like(positive, dtype=torch.float32)
    least = draws.where(positive, -1).topk(max(1, int(share * count))).values[:, -1:]
    ranks = torch.where(positive & (draws >= least), draws + 2, draws.where(negative, -1))
    ranks, places = ranks.topk(count)
    return Sample(places, ranks >= 2, ranks >= 0)


def resample(chances: Tensor, count: int) -> Tensor:
    """`count` indices, each as often as its share of (N,) `chances` asks, give or take one."""
    ends = chances.cumsum(0)
    steps = (constant(range(count), ends) + torch.rand_like(ends[:1])) / count
    return torch.searchsorted(ends, steps * ends[-1], right=True).clamp(max=len(ends) - 1)


def rows_at(values: Tensor, places: Tensor) -> Tensor:
    """(B, S, C) rows of (B, N, C) values, at (B, S) places."""
    return values.gather(1, places[..., None].expand(-1, -1, values.shape[2]))
