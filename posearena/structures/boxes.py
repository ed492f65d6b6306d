"""Boxes and their overlaps. Each is x0, y0, x1, y1 on the last axis; other axes broadcast."""

import numpy as np


def extents(joints: np.ndarray) -> np.ndarray:
    """(N, 4) boxes around (N, K, 2) joints, leaving out those that are NaN."""
    planes = np.ascontiguousarray(joints.T)  # NumPy is quick only along a long last axis.
    return np.vstack([np.fmin.reduce(planes, axis=1), np.fmax.reduce(planes, axis=1)]).T


def box_areas(boxes: np.ndarray) -> np.ndarray:
    """Square pixels."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def long_and_short(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides, in pixels. One is negative if its corners are the wrong way round."""
    across, down = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return np.maximum(across, down), np.minimum(across, down)


def diagonals(boxes: np.ndarray) -> np.ndarray:
    return np.hypot(*long_and_short(boxes))


def shared_areas(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Square pixels."""
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    return sides.clip(0).prod(axis=-1)


def box_iou(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Intersection over union. For all (N, M) pairs, pass `one[:, None]`."""
    shared = shared_areas(one, other)
    return shared / (shared_areas(one, one) + shared_areas(other, other) - shared).clip(1e-9)
