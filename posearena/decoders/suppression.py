"""Non-maximum suppression of boxes, hard and soft (Bodla et al. 2017)."""

from typing import Literal

import numpy as np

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
    return np.where(ious > overlap, 1 - ious if method == "linear" else 0, 1.0)
