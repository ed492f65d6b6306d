"""Local maxima of confidence maps, to a fraction of a cell."""

import math
from typing import NamedTuple

import numpy as np

from posearena.compiling import compiled, inner, small_if
from posearena.structures import Candidates

CROSS = (0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)  # Rows and columns to each of `Peaks.values`.
BLOCK = 128
USUAL_PEAKS = 256  # In a map. One that has more is scanned again, with more room.
MAX_RISE = 0.25  # Of a peak's logarithm. A spike beside a near-zero cell would grow without limit.


class Peaks(NamedTuple):
    """M local maxima, by map and then from the highest down.

    Attributes:
        cells: (M, 3) map, row and column.
        values: (M, 5) the map there, then left, right, above and below; 0 beyond its edge.
    """

    cells: np.ndarray
    values: np.ndarray


def scan(maps: np.ndarray, threshold: float, limit: int | None, are_logits: bool = False) -> Peaks:
    """The `limit` highest peaks, or all, above `threshold` in each of (K, H, W) float32 maps.

    A peak is at least as high as its eight neighbours. Of equal neighbours, the first in reading
    order wins. Logits are read as their sigmoid, which is computed at the peaks alone.
    """
    # Networks give their channels last, and reordering them would take longer than the scan.
    last = maps.transpose(1, 2, 0)
    stack = last[None] if last.flags.c_contiguous else np.ascontiguousarray(maps)[..., None]
    least = logit(threshold) if are_logits else threshold
    room = limit or USUAL_PEAKS
    while True:
        places, counts = _highest(stack, np.float32(least), room)
        if limit or counts.max(initial=0) < room:
            return Peaks(*_read(stack, places, counts, are_logits))
        room *= 8


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability)) if probability < 1 else math.inf


def locate(peaks: Peaks, stride: int) -> Candidates:
    """Turn the peaks of maps of this stride into candidates, in input pixels."""
    cells, heights = _refine(*peaks)
    return Candidates(stride * cells + (stride - 1) / 2, heights, peaks.cells[:, 0].copy())


@inner
def _is_peak(rows: np.ndarray, y: int, at: int, step: int) -> bool:
    """`rows` is (H, W * step), so that a cell's left and right neighbours are `step` away."""
    value = rows[y, at]
    for dy in 0, -1, 1:
        for dx in 0, -step, step:
            if 0 <= y + dy < len(rows) and 0 <= at + dx < rows.shape[1]:
                other = rows[y + dy, at + dx]
                if other > value or (other == value and (dy, dx) < (0, 0)):
                    return False
    return True


@small_if(lambda stack, least, _: stack.size < 2**19 and (stack > least).sum() < 2**15)
@compiled
def _highest(stack: np.ndarray, least: np.float32, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """For the G * C maps of a (G, H, W, C) stack: their peaks' rows and columns, and how many."""
    groups, height, width, step = stack.shape
    places = np.empty((groups * step, limit, 2), np.int64)
    heights = np.empty((groups * step, limit), np.float32)
    counts = np.zeros(groups * step, np.int64)
    for group in range(groups):
        rows = stack[group].reshape(height, width * step)
        for y in range(height):
            for start in range(0, width * step, BLOCK):
                block = rows[y, start : start + BLOCK]
                # This test is vectorised, and lets most blocks be skipped.
                above = False
                for n in range(len(block)):
                    above |= block[n] > least
                for n in range(len(block) if above else 0):
                    value = block[n]
                    if not (value > least and _is_peak(rows, y, start + n, step)):
                        continue
                    x, channel = divmod(start + n, step)
                    k = group * step + channel
                    if counts[k] < limit:
                        counts[k] += 1
                    elif value <= heights[k, limit - 1]:
                        continue
                    slot = counts[k] - 1
                    while slot and heights[k, slot - 1] < value:
                        heights[k, slot] = heights[k, slot - 1]
                        for axis in range(2):
                            places[k, slot, axis] = places[k, slot - 1, axis]
                        slot -= 1
                    places[k, slot, 0], places[k, slot, 1], heights[k, slot] = y, x, value
    return places, counts


@small_if(lambda _, places, counts, are_logits: counts.sum() < 5000)
@compiled
def _read(
    stack: np.ndarray, places: np.ndarray, counts: np.ndarray, are_logits: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The fields of `Peaks`, from what `_highest` returns."""
    _, height, width, step = stack.shape
    cells, values = np.empty((counts.sum(), 3), np.int64), np.zeros((counts.sum(), 5), np.float32)
    m = 0
    for k in range(len(counts)):
        group, channel = divmod(k, step)
        for rank in range(counts[k]):
            y, x = places[k, rank, 0], places[k, rank, 1]
            cells[m, 0], cells[m, 1], cells[m, 2] = k, y, x
            for n, (dy, dx) in enumerate(CROSS):
                if 0 <= y + dy < height and 0 <= x + dx < width:
                    value = stack[group, y + dy, x + dx, channel]
                    values[m, n] = 1 / (1 + np.exp(-value)) if are_logits else value
            m += 1
    return cells, values


@small_if(lambda cells, _: len(cells) < 5000)
@compiled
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
                heights[m] *= np.exp(min(shift * (fall_before - fall_after) / 4, MAX_RISE))
        heights[m] = min(heights[m], 1.0)
    return points, heights
