"""An image's labels, carried into a crop by the warp that made its pixels."""

import cv2
import numpy as np
import torch

from posearena.compiling import compiled
from posearena.structures import People
from posearena.structures.boxes import box_areas
from posearena.structures.geometry import Affine, box_corners
from posearena.targets import MASK_STRIDE, Batch

_TO_CELLS = Affine.zoom(1 / MASK_STRIDE, 1 / MASK_STRIDE)


def labelled_crop(
    pixels: np.ndarray,
    people: People,
    ignore_regions: list[np.ndarray],
    warp: Affine,
    swap: np.ndarray | None = None,
    annotated: np.ndarray | None = None,
    boxed: np.ndarray | None = None,
) -> Batch:
    """A batch of these (H, W, 3) pixels alone.

    Args:
        swap: (K,) the new order of the joints, for a warp that mirrors.
        annotated: (K,) the joints that this image's annotators looked for. By default, all.
        boxed: (P,) those without joints who are kept if half of their box is in view.
    """
    (height, width, _), count, posed = pixels.shape, people.joints.shape[1], people.posed
    annotated = np.ones(count, bool) if annotated is None else annotated
    order = np.arange(count) if swap is None else swap
    joints = warp.points(people.joints.take(order, axis=1))
    labelled, boxes = people.visibility.take(order, axis=1) > 0, warp.boxes(people.boxes)
    half_seen = np.zeros_like(posed) if boxed is None else boxed & _half_seen(boxes, width, height)
    in_view = _fit_boxes(boxes, joints, labelled, width, height) & posed
    kept = np.flatnonzero(in_view | half_seen)

    # Crowds and unlabelled people are masked by their boxes, except where a labelled person is.
    ignored = np.zeros((1, height // MASK_STRIDE, width // MASK_STRIDE), np.uint8)
    if ignore_regions or not posed.all():
        to_cells = warp.then(_TO_CELLS)
        outlines, *regions = (
            to_cells.points(polygons).round().astype(np.int32)
            for polygons in (box_corners(people.boxes), *ignore_regions)
        )
        for value, polygons in (1, [*outlines[~posed], *regions]), (0, outlines[in_view]):
            for polygon in polygons:
                cv2.fillPoly(ignored[0], [polygon], value)

    sizes = warp.scale * np.sqrt(people.areas[kept])
    return Batch(
        images=torch.from_numpy(pixels[None]),
        ignored=torch.from_numpy(ignored.view(bool)),
        annotated=torch.from_numpy(annotated[order][None]),
        owners=torch.from_numpy(np.zeros(len(kept), np.int64)),
        joints=torch.from_numpy((joints * labelled[..., None])[kept].astype(np.float32)),
        labelled=torch.from_numpy(labelled[kept]),
        boxes=torch.from_numpy(boxes[kept].astype(np.float32)),
        sizes=torch.from_numpy(sizes.astype(np.float32)),
    )


def _half_seen(boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    return 2 * box_areas(boxes.clip(0, [width, height] * 2)) >= box_areas(boxes)


@compiled
def _fit_boxes(
    boxes: np.ndarray, joints: np.ndarray, labelled: np.ndarray, width: int, height: int
) -> np.ndarray:
    """Grow (P, 4) boxes over their joints in view, and clip them. Returns who has such a joint."""
    seen = np.zeros(len(boxes), np.bool_)
    for person, box in enumerate(boxes):
        for joint in range(joints.shape[1]):
            x, y = joints[person, joint, 0], joints[person, joint, 1]
            if labelled[person, joint] and -0.5 < x < width - 0.5 and -0.5 < y < height - 0.5:
                box[0], box[1] = min(box[0], x), min(box[1], y)
                box[2], box[3] = max(box[2], x), max(box[3], y)
                seen[person] = True
        for axis, side in enumerate((width, height)):
            box[axis] = min(max(box[axis], 0), side)
            box[axis + 2] = max(min(box[axis + 2], side), box[axis] + 1)
    return seen
