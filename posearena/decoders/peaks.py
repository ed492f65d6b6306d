"""Local maxima of confidence maps, to a fraction of a cell."""

from typing import NamedTuple

import numpy as np
from numba import njit

from posearena.structures import Candidates


class Peaks(NamedTuple):
    """M local maxima, by map and then from the highest down.

    Attributes:
        cells: (M, 3) map, row and column.
        values: (M, 5) the map there, then left, right, above and below; 0 beyond its edge.
    """

    cells: np.ndarray
    values: np.ndarray


def scan(maps: np.ndarray, threshold: float, limit: int) -> Peaks:
    """The `limit` highest peaks above `threshold` in each of (K, H, W) float32 maps.

    A peak is at least as high as its eight neighbours. Of equal neighbours, the first in reading
    order wins.
    """
    return Peaks(*_scan(np.ascontiguousarray(maps), np.float32(threshold), limit))


def locate(peaks: Peaks, stride: int) -> Candidates:
    """Turn the peaks of maps of this stride into candidates, in input pixels."""
    cells, heights = _refine(*peaks)
    return Candidates(stride * cells + (stride - 1) / 2, heights, peaks.cells[:, 0].copy())


@njit(cache=True, nogil=True)
def _is_peak(plane: np.ndarray, y: int, x: int) -> bool:
    for v in range(max(y - 1, 0), min(y + 2, plane.shape[0])):
        for u in range(max(x - 1, 0), min(x + 2, plane.shape[1])):
            if plane[v, u] > plane[y, x] or (plane[v, u] == plane[y, x] and (v, u) < (y, x)):
                return False
    return True


@njit(cache=True, nogil=True)
def _scan(maps: np.ndarray, threshold: np.float32, limit: int) -> tuple[np.ndarray, np.ndarray]:
    count, height, width = maps.shape
    cells = np.empty((count * limit, 3), np.int64)
    values = np.empty((count * limit, 5), np.float32)
    end = 0
    for k in range(count):
        plane, start = maps[k], end
        for y in range(height):
            # This count is vectorised, and lets most rows be skipped.
            above = 0
            for x in range(width):
                above += plane[y, x] > threshold
            for x in range(width if above else 0):
                value = plane[y, x]
                if not (value > threshold and _is_peak(plane, y, x)):
                    continue
                if end - start < limit:
                    end += 1
                elif value <= values[end - 1, 0]:
                    continue
                slot = end - 1
                while slot > start and values[slot - 1, 0] < value:
                    cells[slot, 1], cells[slot, 2] = cells[slot - 1, 1], cells[slot - 1, 2]
                    values[slot, 0] = values[slot - 1, 0]
                    slot -= 1
                cells[slot, 1], cells[slot, 2], values[slot, 0] = y, x, value
        for slot in range(start, end):
            y, x = cells[slot, 1], cells[slot, 2]
            cells[slot, 0] = k
            values[slot, 1] = plane[y, x - 1] if x > 0 else 0
            values[slot, 2] = plane[y, x + 1] if x + 1 < width else 0
            values[slot, 3] = plane[y - 1, x] if y > 0 else 0
            values[slot, 4] = plane[y + 1, x] if y + 1 < height else 0
    return cells[:end], values[:end]


@njit(cache=True, nogil=True)
def _refine(cells: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a parabola to the logarithms along each axis, which is exact for a Gaussian."""
    points, heights = np.empty((len(cells), 2)), np.empty(len(cells))
    for m in range(len(cells)):
        centre = np.float64(values[m, 0])
        heights[m] = centre
        for axis in range(2):
            points[m, axis] = cells[m, 2 - axis]
            before, after = values[m, 1 + 2 * axis], values[m, 2 + 2 * axis]
            if before > 0 and after > 0 and min(before, after) < centre:
                fall_before, fall_after = np.log(centre / before), np.log(centre / after)
                shift = (fall_before - fall_after) / (2 * (fall_before + fall_after))
                points[m, axis] += shift
                # The bound keeps a spike beside a near-zero cell from growing without limit.
                heights[m] *= np.exp(min(shift * (fall_before - fall_after) / 4, 0.25))
        heights[m] = min(heights[m], 1.0)
    return points, heights
