"""Every geometric step is one affine matrix, applied to pixels and joints alike."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from posearena.structures.poses import Candidates, Poses

PADDING_COLOUR = (124, 116, 104)  # ImageNet's mean, which trunks normalise to zero.


def box_corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes as (N, 4, 2) polygons."""
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def halved(image: np.ndarray, factor: int, wanted: float) -> tuple[np.ndarray, int]:
    """Halve an (H, W, 3) picture, `factor` times smaller than its source, until that is `wanted`.

    Returns it with its new factor, which falls short only if a side is down to one pixel.
    """
    while factor < wanted and min(image.shape[:2]) > 1:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        factor *= 2
    return image, factor


@dataclass(frozen=True, eq=False)
class Affine:
    """A (2, 3) matrix from source pixels to target pixels."""

    matrix: np.ndarray

    @classmethod
    def crop(
        cls,
        centre: np.ndarray,
        scale: float,
        size: tuple[int, int],
        degrees: float = 0,
        mirror: bool = False,
    ) -> Self:
        """Zoom, turn and mirror about the source's `centre`, which lands mid-target."""
        cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
        side = -1 if mirror else 1
        matrix = np.array(
            [[side * cos, -sin, (size[0] - 1) / 2], [side * sin, cos, (size[1] - 1) / 2]]
        )
        matrix[:, 2] -= matrix[:, :2] @ centre
        return cls(matrix)

    @classmethod
    def zoom(cls, x: float, y: float) -> Self:
        """Scale about the picture's top left corner, which is at (-0.5, -0.5)."""
        return cls(np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]]))

    @classmethod
    def shift(cls, x: float, y: float) -> Self:
        return cls(np.array([[1.0, 0, x], [0, 1, y]]))

    @classmethod
    def mirror(cls, width: int) -> Self:
        """Swap the left and right of a picture that is so wide."""
        return cls(np.array([[-1.0, 0, width - 1], [0, 1, 0]]))

    @property
    def scale(self) -> float:
        (a, b, _), (c, d, _) = self.matrix.tolist()
        return math.sqrt(abs(a * d - b * c))

    def inverse(self) -> Self:
        return type(self)(cv2.invertAffineTransform(self.matrix))

    def then(self, other: "Affine") -> Self:
        matrix = other.matrix[:, :2] @ self.matrix
        matrix[:, 2] += other.matrix[:, 2]
        return type(self)(matrix)

    def points(self, points: np.ndarray) -> np.ndarray:
        """Map (..., 2) points."""
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Map (N, 4) boxes to the boxes around their inscribed ellipses.

        The box around a turned box's corners would be far looser than the person in it.
        """
        centres = self.points((boxes[:, :2] + boxes[:, 2:]) / 2)
        halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ self.matrix[:, :2].T ** 2)
        return np.concatenate([centres - halves, centres + halves], axis=1)

    def scored_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """`boxes` for the first four columns. Any others stay as they are."""
        return np.column_stack([self.boxes(boxes[:, :4].astype(float)), boxes[:, 4:]])

    def poses(self, poses: Poses) -> Poses:
        boxes = None if poses.boxes is None else self.boxes(poses.boxes)
        return replace(poses, joints=self.points(poses.joints), boxes=boxes)

    def candidates(self, candidates: Candidates) -> Candidates:
        votes = None if candidates.votes is None else self.points(candidates.votes)
        return replace(candidates, points=self.points(candidates.points), votes=votes)

    def image(self, image: np.ndarray, size: tuple[int, int], factor: int = 1) -> np.ndarray:
        """Warp an (H, W, 3) picture, which is `factor` times smaller than the source, to `size`."""
        # Bilinear sampling skips pixels below half size, so average them first.
        image, factor = halved(image, factor, 0.5 / max(self.scale, 1e-9))
        warp = Affine.zoom(factor, factor).then(self) if factor > 1 else self
        return cv2.warpAffine(image, warp.matrix, size, borderValue=PADDING_COLOUR)
