"""What top-down estimators share: one pose from the logits of each person's region."""

import math
from collections.abc import Sequence, Sized
from dataclasses import replace

import numpy as np

from posearena.decoders.peaks import CROSS, Peaks
from posearena.decoders.single_person import decode_regions
from posearena.inference.arrays import (
    Array,
    as_numpy,
    constant,
    library,
    on_host,
    sigmoid,
    softmax,
    to_host,
)
from posearena.structures import Poses


def poses_of_logits(logits: Array, sigma: float, regions: np.ndarray, boxes: np.ndarray) -> Poses:
    """A pose for each of (N, 5) boxes and scores, in their order and frame.

    Args:
        logits: (N, K, H, W), of a softmax over each map.
        sigma: The width, in cells, of the Gaussians that they were trained on.
        regions: (N, 4) what the maps cover.
    """
    planes, (rows, columns) = logits.shape[0] * logits.shape[1], logits.shape[2:]
    maps = softmax(logits.reshape(planes, rows * columns)).reshape(planes, rows, columns)
    maps *= 2 * math.pi * sigma**2  # So that a map as sharp as its target peaks at 1.
    poses = decode_regions(highest_peaks(maps), logits.shape, regions, boxes[:, 4])
    return replace(poses, boxes=boxes[:, :4])


def highest_peaks(maps: Array) -> Peaks:
    """The highest cell of each of (K, H, W) float32 maps, if it is above 0."""
    (count, rows, columns), xp = maps.shape, library(maps)
    flat = maps.reshape(count, rows * columns)
    # On the CPU, NumPy finds them several times as fast as torch.
    best = xp.asarray(as_numpy(flat).argmax(1)) if on_host(flat) else flat.argmax(1)
    places = xp.stack([xp.arange(count, device=maps.device), best // columns, best % columns], 1)
    cells, values = to_host(places, around(maps, places, are_logits=False))
    return Peaks(cells[values[:, 0] > 0], values[values[:, 0] > 0])


def around(maps: Array, cells: Array, are_logits: bool) -> Array:
    """(M, 5) `Peaks.values` at (M, 3) cells."""
    places = cells[:, None, 1:] + constant(CROSS, cells, "int64")
    within = library(maps).minimum(places.clip(0), constant(maps.shape[1:], cells, "int64") - 1)
    values = maps[cells[:, :1], within[..., 0], within[..., 1]]
    return (sigmoid(values) if are_logits else values) * (places == within).all(2)


def per_image(poses: Poses, people: Sequence[Sized]) -> Sequence[Poses]:
    """A batch's poses, cut into as many for each image as it has `people`."""
    return poses.split(np.repeat(np.arange(len(people)), list(map(len, people))), len(people))
