"""The estimator of the two-stage model: a single-person network, run on each person's box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from posearena.decoders.single_person import suppress_poses
from posearena.inference.batching import device_batch_size
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Inputs, Pixels, Request
from posearena.inference.regions import per_image, poses_of_logits
from posearena.inference.views import unmirrored
from posearena.structures import Poses
from posearena.structures.geometry import Affine

MARGIN = 1.25  # A detected box often clips a hand or a foot.
CROPS_PER_IMAGE = 8  # A pass of the network has room for so many, for each image of a batch.
MIN_CROPS_PER_PASS = 32


class People(NamedTuple):
    """N people: (N, 5) boxes and scores, and (N, K, H, W) logits of their crops."""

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

    The crops of all the images in a batch share the passes of the network.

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

    def input_shape(self, request: Request) -> tuple[int, int]:
        return self.size

    def prepare(self, requests: list[Request]) -> Inputs:
        given = [each.boxes for each in requests if each.boxes is not None]
        kept = [boxes[boxes[:, 4] >= self.min_score] for boxes in given]
        return self._crops([each.image for each in requests], kept)

    def launch(self, inputs: Inputs) -> list[Tensor]:
        """The (N, K, H, W) logits of each pass."""
        logits = []
        for pixels in inputs.passes:
            with self.stage("prepare"):
                crops = pixels.sent()
            with self.stage("network"):
                logits.append(self._both_ways(crops)[: pixels.count])
        return logits

    def collect(self, inputs: Inputs, outputs: list[Tensor]) -> list[Detection]:
        found = self._poses(inputs.boxes, outputs)
        return [Detection(suppress_poses(poses, self.skeleton, self.max_oks)) for poses in found]

    def poses_in(self, images: list[np.ndarray], boxes: list[np.ndarray]) -> Sequence[Poses]:
        """For each image, one pose for each of its (N, 5) boxes and scores, in their order."""
        logits = self.launch(self._crops(images, boxes))
        with self.stage("decode"):
            return self._poses(boxes, logits)

    def _crops(self, images: list[np.ndarray], boxes: list[np.ndarray]) -> Inputs:
        """The boxes stay in their images' pixels, which `decode` maps the poses to."""
        sources = [
            (region_warp(region, self.size), image)
            for image, own in zip(images, boxes, strict=True)
            for region in person_regions(own[:, :4], self.size)
        ]
        most = max(CROPS_PER_IMAGE * self.batch_size, MIN_CROPS_PER_PASS)
        passes = [Pixels(some, self.size, most, self.anchor) for some in batched(sources, most)]
        return Inputs(passes, [], boxes, self.size)

    def _poses(self, boxes: list[np.ndarray], logits: list[Tensor]) -> Sequence[Poses]:
        everyone = np.concatenate(boxes)
        if logits:
            poses = self.decode(People(everyone, torch.cat(logits))).poses
        else:
            poses = replace(Poses.empty(len(self.skeleton)), boxes=everyone[:, :4])
        return per_image(poses, boxes)

    def _usual_batch_size(self) -> int:
        if self.anchor.is_cpu:
            return super()._usual_batch_size()
        return device_batch_size(math.sqrt(CROPS_PER_IMAGE * math.prod(self.size)), self.device)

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
