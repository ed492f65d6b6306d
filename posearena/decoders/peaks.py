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
    lines, count = stack.reshape(*stack.shape[:2], stack.shape[2] * stack.shape[3]), len(maps)
    while True:
        places, counts = np.empty((count, room, 2), np.int64), np.zeros(count, np.int64)
        heights = np.empty((count, room), np.float32)
        _highest(lines, stack.shape[3], np.float32(least), places, heights, counts)
        if limit or counts.max(initial=0) < room:
            break
        room *= 8
    total = counts.sum()
    peaks = Peaks(np.empty((total, 3), np.int64), np.zeros((total, 5), np.float32))
    _read(stack, places, counts, are_logits, *peaks)
    return peaks


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability)) if probability < 1 else math.inf


def locate(peaks: Peaks, stride: int) -> Candidates:
    """Turn the peaks of maps of this stride into candidates, in input pixels."""
    cells, heights = np.empty((len(peaks.cells), 2)), np.empty(len(peaks.cells))
    _refine(*peaks, cells, heights)
    return Candidates(stride * cells + (stride - 1) / 2, heights, peaks.cells[:, 0].copy())


@inner
def _is_peak(rows: np.ndarray, y: int, at: int, step: int) -> bool:
    """`rows` is (H, W * step), so that a cell's left and right neighbours are `step` away."""
    value = rows[y, at]
    for dy in 0, -1, 1:
        for dx in 0, -step, step:
            if 0 <= y + dy < len(rows) and 0 <= at + dx < rows.shape[1]:
                other = rows[y + dy, at + dx]
                if other > value or (other == value and dy * rows.shape[1] + dx < 0):
                    return False
    return True


@small_if(lambda lines, _, least, *__: lines.size < 2**19 and (lines > least).sum() < 2**15)
@compiled
def _highest(
    lines: np.ndarray,
    step: int,
    least: np.float32,
    places: np.ndarray,
    heights: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill in the rows, columns and heights of each map's best peaks, and how many there are.

    `lines` is (G, H, W * step), which holds G * step maps.
    """
    limit = heights.shape[1]
    for group in range(len(lines)):
        rows = lines[group]
        for y in range(len(rows)):
            for start in range(0, rows.shape[1], BLOCK):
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


@small_if(lambda _, places, counts, *__: counts.sum() < 5000)
@compiled
def _read(
    stack: np.ndarray,
    places: np.ndarray,
    counts: np.ndarray,
    are_logits: bool,
    cells: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill in the fields of `Peaks`, from what `_highest` found in a (G, H, W, step) stack."""
    _, height, width, step = stack.shape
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


@small_if(lambda cells, *_: len(cells) < 5000)
@compiled
def _refine(cells: np.ndarray, values: np.ndarray, points: np.ndarray, heights: np.ndarray) -> None:
    """Fit a parabola to the logarithms along each axis, which is exact for a Gaussian."""
    for m in range(len(cells)):
        centre = np.float64(values[m, 0])
        heights[m] = centre
        for axis in range(2):
            points[m, axis] = cells[m, 2 - axis]
            before, after = values[m, 1 + 2 * axis], values[m, 2 + 2 * axis]
            if before > 0 and after > 0 and min(before, after) < centre:
                fall_before, fall_after = math.log(centre / before), math.log(centre / after)
                shift = (fall_before - fall_after) / (2 * (fall_before + fall_after))
                points[m, axis] += shift
                heights[m] *= math.exp(min(shift * (fall_before - fall_after) / 4, MAX_RISE))
        heights[m] = min(heights[m], 1.0)
