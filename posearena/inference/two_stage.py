"""The estimator of the two-stage model: a single-person network, run on each person's box."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from posearena.decoders.single_person import decode_regions, suppress_poses
from posearena.errors import InputError
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.hardware import AUTOCAST_TYPES
from posearena.inference.scan import find_peaks
from posearena.structures import Poses
from posearena.structures.geometry import Affine

MARGIN = 1.25  # A detected box often clips a hand or a foot.
CROPS_PER_PASS = 32


class People(NamedTuple):
    """One image's N people: (N, 5) boxes and scores, and (N, K, H, W) logits of their crops."""

    boxes: np.ndarray
    logits: Tensor


def person_regions(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The (N, 4) regions, shaped like a crop of `size`, around (N, 4) person boxes."""
    centres, extents = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clip(1)
    halves = MARGIN * (extents / size).max(axis=1, keepdims=True) * size / 2
    return np.hstack([centres - halves, centres + halves])


def region_warp(
    region: np.ndarray, size: tuple[int, int], degrees: float = 0, mirror: bool = False
) -> Affine:
    """The warp that fills a crop of `size` with a (4,) region of its shape."""
    centre, scale = (region[:2] + region[2:]) / 2, size[0] / (region[2] - region[0])
    return Affine.crop(centre, scale, size, degrees, mirror)


@dataclass(eq=False)
class TwoStageEstimator(Estimator):
    """Crops come from the original image, so `input_size` plays no part.

    Attributes:
        size: The crops' width and height.
        sigma: The width, in cells, of the Gaussians that the network was trained on.
        min_score: The least sure box that gets a pose.
        max_oks: A pose that is more like a better one than this is dropped.
    """

    size: tuple[int, int] = field(kw_only=True)
    sigma: float = field(kw_only=True)
    min_score: float = field(kw_only=True)
    max_oks: float = field(kw_only=True)

    def stream(
        self,
        images: Iterable[np.ndarray],
        boxes: Iterable[np.ndarray] | None = None,
        views: Iterable[np.ndarray] | None = None,
    ) -> Iterator[Detection]:
        if boxes is None:
            raise InputError("a two-stage model needs person boxes: give --boxes or --detector")
        for image, given in zip(images, boxes, strict=True):
            yield self._estimate(image, given[given[:, 4] >= self.min_score])

    @torch.inference_mode()
    def _estimate(self, image: np.ndarray, boxes: np.ndarray) -> Detection:
        if not len(boxes):
            return Detection(Poses.empty(len(self.skeleton)))
        with self._stage("prepare"):
            warps = [region_warp(r, self.size) for r in person_regions(boxes[:, :4], self.size)]
            crops = torch.from_numpy(np.stack([warp.image(image, self.size) for warp in warps]))
        dtype = AUTOCAST_TYPES[self.precision]
        with self._stage("network"), torch.autocast(self.device.type, dtype, dtype is not None):
            passes = crops.to(self.device).split(CROPS_PER_PASS)
            logits = torch.cat([self.run_network(some, None) for some in passes])
        with self._stage("decode"), torch.autocast(self.device.type, enabled=False):
            return self.decode(People(boxes, logits))

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> Tensor:
        """(N, K, H, W) logits of N crops."""
        return self.network(images)[-1].to(torch.float32, memory_format=torch.contiguous_format)

    def decode(self, output: People) -> Detection:
        logits, boxes = output.logits.flatten(0, 1), output.boxes[:, :4]
        # Scaled so that a map as sharp as its target peaks at 1.
        maps = logits.flatten(1).softmax(1).view_as(logits) * (2 * math.pi * self.sigma**2)
        regions = person_regions(boxes, self.size)
        poses = decode_regions(
            find_peaks(maps, 0, 1), output.logits.shape, regions, output.boxes[:, 4]
        )
        return Detection(suppress_poses(replace(poses, boxes=boxes), self.skeleton, self.max_oks))
