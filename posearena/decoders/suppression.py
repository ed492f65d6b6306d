"""Non-maximum suppression of boxes, hard and soft (Bodla et al. 2017)."""

from typing import Literal

import numpy as np

from posearena.compiling import compiled, small_if
from posearena.structures.boxes import box_iou

Suppression = Literal["nms", "linear", "gaussian"]

OVERLAPS = {"nms": 0.5, "linear": 0.3, "gaussian": 0.5}  # The papers' values.


def suppress(
    boxes: np.ndarray,
    method: Suppression = "nms",
    overlap: float | None = None,
    min_score: float = 0.001,
    most: int | None = None,
) -> np.ndarray:
    """Emit the best box, lower the scores of those that overlap it, and repeat.

    Args:
        boxes: (N, 5) x0, y0, x1, y1, score.
        method: A score is multiplied by 0 (`nms`) or by 1 - IoU (`linear`) where the IoU is above
            `overlap`, or everywhere by exp(-IoU² / `overlap`) (`gaussian`).
        overlap: By default, the method's own in `OVERLAPS`.
        min_score: A box whose score falls below it is dropped.
        most: Stop after so many boxes.

    Returns:
        (M, 5) boxes with their lowered scores, best first.
    """
    overlap = OVERLAPS[method] if overlap is None else overlap
    rest = boxes[boxes[:, 4] >= min_score].astype(float)
    if method == "nms":
        rest = rest[np.argsort(-rest[:, 4], kind="stable")]
        return rest[unsuppressed(rest, np.zeros(len(rest), int), overlap, most or len(rest))]
    kept: list[np.ndarray] = []
    while len(rest) and len(kept) != most:
        best = rest[:, 4].argmax()
        kept.append(rest[best].copy())
        factors = _factors(box_iou(rest[best, :4], rest[:, :4]), method, overlap)
        factors[best] = 0
        rest[:, 4] *= factors
        rest = rest[(factors > 0) & (rest[:, 4] >= min_score)]
    return np.reshape(kept, (-1, 5))


def _factors(ious: np.ndarray, method: Suppression, overlap: float) -> np.ndarray:
    if method == "gaussian":
        return np.exp(-(ious**2) / overlap)
    return np.where(ious > overlap, 1 - ious, 1.0)


def unsuppressed(boxes: np.ndarray, groups: np.ndarray, overlap: float, most: int) -> np.ndarray:
    """The rows of the first `most` of (N, 4+) boxes, best first, that no kept one overlaps.

    Only boxes of the same of (N,) `groups`, numbered from 0, suppress each other.
    """
    kinds, rows = groups.max(initial=0) + 1, np.empty(most := min(most, len(boxes)), np.int64)
    kept, filled = np.empty((kinds, 5, most), boxes.dtype), np.zeros(kinds, np.int64)
    return rows[: _keep(boxes, groups, overlap, kept, filled, rows)]


@small_if(lambda boxes, *others: len(boxes) * len(others[-1]) < 2**17)
@compiled
def _keep(
    boxes: np.ndarray,
    groups: np.ndarray,
    overlap: float,
    kept: np.ndarray,
    filled: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Fill in `rows`, and return how many. Each group has `filled` boxes and areas in `kept`."""
    count, most = 0, len(rows)
    for row in range(len(boxes)):
        if count == most:
            break
        x0, y0, x1, y1 = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        area, own, beaten = (x1 - x0) * (y1 - y0), kept[groups[row]], False
        for n in range(filled[groups[row]]):  # With no early exit, this is vectorised.
            width = max(min(x1, own[2, n]) - max(x0, own[0, n]), 0)
            shared = width * max(min(y1, own[3, n]) - max(y0, own[1, n]), 0)
            beaten |= shared > overlap * (area + own[4, n] - shared)
        if not beaten:
            # Assigning to a slice would take seconds to compile, for its error message.
            n = filled[groups[row]]
            own[0, n], own[1, n], own[2, n], own[3, n], own[4, n] = x0, y0, x1, y1, area
            filled[groups[row]] += 1
            rows[count] = row
            count += 1
    return count
