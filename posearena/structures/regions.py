"""What Mask R-CNN finds in an image, as tensors or as NumPy arrays."""

from typing import Any, NamedTuple

REGION_MARGIN = 0.1  # Of a box's side, at each end. A detected box often clips a hand or a foot.
USUAL_SIGMA = 0.03  # The width of a joint's target, in a region's sides.


class Detections(NamedTuple):
    """One image's N people: (N, 4) boxes, (N,) scores and (N, K, S, S) keypoint logits."""

    boxes: Any
    scores: Any
    logits: Any


def keypoint_regions(boxes: Any) -> Any:
    """The (N, 4) regions that the keypoint maps of (N, 4) person boxes cover."""
    margins, regions = REGION_MARGIN * (boxes[:, 2:] - boxes[:, :2]) + 1, boxes + 0
    regions[:, :2] -= margins
    regions[:, 2:] += margins
    return regions
