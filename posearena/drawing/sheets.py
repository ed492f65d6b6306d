"""A sheet of a dataset's pictures with their labels, for a person to look over."""

from collections.abc import Sequence

import cv2
import numpy as np

from posearena.drawing.skeletons import draw_poses
from posearena.formats.listed import read_listed_image
from posearena.structures import Annotations
from posearena.structures.geometry import Affine, box_corners

TILE = (480, 360)
COLUMNS = 4
WHITE = (255, 255, 255)
RED = (255, 60, 60)


def sample_sheet(samples: Sequence[tuple[Annotations, int]]) -> np.ndarray:
    """An RGB grid of one or more images, each given as its table and its row there."""
    tiles = [_tile(truth, row) for truth, row in samples]
    columns = min(COLUMNS, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[i : i + columns]) for i in range(0, len(tiles), columns)])


def _tile(truth: Annotations, row: int) -> np.ndarray:
    """Skeletons, rings on left joints to show swapped sides, and outlines of what is masked."""
    image, people = read_listed_image(truth, row), truth.people_in(row)
    size = np.array(image.shape[1::-1])
    fit = Affine.crop((size - 1) / 2, min(TILE / size), TILE)
    poses = fit.poses(people.as_poses())
    tile = draw_poses(fit.image(image, TILE), poses, truth.skeleton)
    left = np.char.startswith(truth.skeleton.joints, "left")
    for point in _pixels(poses.joints[poses.present & left]).tolist():
        cv2.circle(tile, point, 5, WHITE, 1, cv2.LINE_AA)
    masked = [*box_corners(people.boxes[~people.posed]), *truth.ignore_regions_in(row)]
    cv2.polylines(tile, [_pixels(fit.points(polygon)) for polygon in masked], True, RED)
    tile[:18] //= 3
    caption = str(truth.images[row : row + 1].names[0])[-55:]
    cv2.putText(tile, caption, (4, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.42, WHITE, 1, cv2.LINE_AA)
    return tile


def _pixels(points: np.ndarray) -> np.ndarray:
    return points.clip(-1e6, 1e6).round().astype(np.int32)
