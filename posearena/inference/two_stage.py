"""The estimator of the two-stage model: a single-person network, run on each person's box."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from posearena.decoders.single_person import suppress_poses
from posearena.inference.estimator import Detection, Estimator, Shot
from posearena.inference.regions import poses_of_logits
from posearena.inference.views import unmirrored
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
    firsts, lasts = boxes[:, :2], boxes[:, 2:]
    centres, shares = (firsts + lasts) / 2, np.maximum(lasts - firsts, 1) / size
    halves = MARGIN / 2 * shares.max(axis=1, keepdims=True) * size
    return np.concatenate([centres - halves, centres + halves], axis=1)


def region_warp(
    region: np.ndarray,
    size: tuple[int, int],
    zoom: float = 1,
    degrees: float = 0,
    mirror: bool = False,
) -> Affine:
    """The warp that fills a crop of `size` with a (4,) region of its shape."""
    centre, scale = (region[:2] + region[2:]) / 2, size[0] / (region[2] - region[0])
    return Affine.crop(centre, zoom * scale, size, degrees, mirror)


@dataclass(eq=False)
class TwoStageEstimator(Estimator):
    """Crops come from the original image, so `input_size` plays no part.

    Attributes:
        size: The crops' width and height.
        sigma: The width, in cells, of the Gaussians that the network was trained on.
        min_score: The least sure box that gets a pose.
        max_oks: A pose that is more like a better one than this is dropped.
    """

    needs_boxes = True

    size: tuple[int, int] = field(kw_only=True)
    sigma: float = field(kw_only=True)
    min_score: float = field(kw_only=True)
    max_oks: float = field(kw_only=True)

    @property
    def abilities(self) -> set[str]:
        return {"mirror", "stage"}

    def estimate(self, shots: list[Shot]) -> list[Detection]:
        found = []
        for image, boxes, _ in shots:
            assert boxes is not None
            poses = self.poses_in(image, boxes[boxes[:, 4] >= self.min_score])
            with self.stage("decode"):
                found.append(Detection(suppress_poses(poses, self.skeleton, self.max_oks)))
        return found

    @torch.inference_mode()
    def poses_in(self, image: np.ndarray, boxes: np.ndarray) -> Poses:
        """One pose for each of (N, 5) boxes and scores, in their order."""
        if not len(boxes):
            return replace(Poses.empty(len(self.skeleton)), boxes=boxes[:, :4])
        with self.stage("prepare"):
            warps = [region_warp(r, self.size) for r in person_regions(boxes[:, :4], self.size)]
            crops = self.on_device(warp.image(image, self.size) for warp in warps)
        with self.stage("network"):
            logits = torch.cat([self._both_ways(some) for some in crops.split(CROPS_PER_PASS)])
        with self.stage("decode"):
            return self.decode(People(boxes, logits)).poses

    def _both_ways(self, crops: Tensor) -> Tensor:
        logits = self.run_network(crops, None)
        if not self.testing.mirror:
            return logits
        return (logits + unmirrored(self.run_network(crops.flip(2), None), self.skeleton)) / 2

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> Tensor:
        """(N, K, H, W) logits of N crops."""
        logits: Tensor = self.chosen_stage(self.network(images))
        return logits.to(torch.float32, memory_format=torch.contiguous_format)

    def decode(self, output: People) -> Detection:
        """One pose for each box, in their order and in the image's pixels."""
        regions = person_regions(output.boxes[:, :4], self.size)
        return Detection(poses_of_logits(output.logits, self.sigma, regions, output.boxes))
