"""Every geometric step is one affine matrix, applied to pixels and joints alike."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from posearena.structures.poses import Candidates, Poses

PADDING_COLOUR = (124, 116, 104)  # ImageNet's mean, which trunks normalise to zero.


def box_corners(boxes: np.ndarray) -> np.ndarray:
    """(N, 4) boxes as (N, 4, 2) polygons."""
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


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
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        linear = scale * np.array([[cos, -sin], [sin, cos]]) * [-1 if mirror else 1, 1]
        return cls(np.column_stack([linear, (np.array(size) - 1) / 2 - linear @ centre]))

    @classmethod
    def zoom(cls, x: float, y: float) -> Self:
        """Scale about the picture's top left corner, which is at (-0.5, -0.5)."""
        return cls(np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]]))

    @property
    def scale(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.matrix[:, :2]))))

    def inverse(self) -> Self:
        return type(self)(cv2.invertAffineTransform(self.matrix))

    def then(self, other: "Affine") -> Self:
        return type(self)(other.matrix @ np.vstack([self.matrix, [0, 0, 1]]))

    def points(self, points: np.ndarray) -> np.ndarray:
        """Map (..., 2) points."""
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Map (N, 4) boxes to the boxes around their inscribed ellipses.

        The box around a turned box's corners would be far looser than the person in it.
        """
        centres = self.points((boxes[:, :2] + boxes[:, 2:]) / 2)
        halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ self.matrix[:, :2].T ** 2)
        return np.hstack([centres - halves, centres + halves])

    def poses(self, poses: Poses) -> Poses:
        boxes = None if poses.boxes is None else self.boxes(poses.boxes)
        return replace(poses, joints=self.points(poses.joints), boxes=boxes)

    def candidates(self, candidates: Candidates) -> Candidates:
        votes = None if candidates.votes is None else self.points(candidates.votes)
        return replace(candidates, points=self.points(candidates.points), votes=votes)

    def image(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Warp an (H, W, 3) picture to one of `size`."""
        warp: Affine = self
        # Bilinear sampling skips pixels below half size, so average them first.
        while warp.scale < 0.5 and min(image.shape[:2]) > 1:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            warp = Affine.zoom(2, 2).then(warp)
        return cv2.warpAffine(image, warp.matrix, size, borderValue=PADDING_COLOUR)
