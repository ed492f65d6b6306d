"""The estimator of the two-stage model: a single-person network, run on each person's box."""

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from posearena.decoders.single_person import suppress_poses
from posearena.errors import InputError
from posearena.inference.arrays import Array, float32, joined
from posearena.inference.averaging import unmirrored
from posearena.inference.estimator import USUAL_STRIDE, Detection, Estimator, chosen_stack
from posearena.inference.inputs import MAX_INPUT_SIZE, SIZE_MULTIPLE, Job, Pixels, Request, View
from posearena.inference.regions import per_image, poses_of_logits
from posearena.inference.testing import Testing
from posearena.structures import Poses
from posearena.structures.geometry import Affine

MARGIN = 1.25  # A detected box often clips a hand or a foot.
CROPS_PER_IMAGE = 8  # A pass of the network has room for so many, for each image of a batch.
MIN_CROPS_PER_PASS = 32


class People(NamedTuple):
    """N people: (N, 5) boxes and scores, and (N, K, H, W) logits of their crops."""

    boxes: np.ndarray
    logits: Array


def checked_size(size: tuple[int, int]) -> tuple[int, int]:
    if any(side % SIZE_MULTIPLE or not 0 < side <= MAX_INPUT_SIZE for side in size):
        raise InputError(f"size is two multiples of {SIZE_MULTIPLE}, unlike {size}")
    return size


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
        min_score: The lowest score of a box that gets a pose.
        max_oks: A pose that is more like a better one than this is dropped. With None, each box
            has its pose, in their order.
    """

    needs_boxes = True

    size: tuple[int, int] = field(kw_only=True)
    sigma: float = field(kw_only=True)
    min_score: float = field(kw_only=True)
    max_oks: float | None = field(kw_only=True)

    @property
    def input_side(self) -> float:
        return math.sqrt(CROPS_PER_IMAGE * math.prod(self.size))

    @property
    def useful_size(self) -> float:
        return np.inf

    def check(self, testing: Testing) -> None:
        testing.refuse("scales", "decoding", "multicut")

    def input_shape(self, request: Request) -> tuple[int, int]:
        return self.size

    def sharpness(self, request: Request, boxes: np.ndarray) -> np.ndarray:
        left, _, right, _ = person_regions(boxes, self.size).T
        return self.size[0] / (right - left) / (USUAL_STRIDE * self.sigma)

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        """The boxes stay in their images' pixels, which `decode` maps the poses to."""
        with self.step("prepare"):
            given = (each.boxes for each in requests if each.boxes is not None)
            least = max(self.min_score, self.least_wanted)  # No pose scores more than its box.
            kept = [boxes[boxes[:, 4] >= least] for boxes in given]
            sources = [
                (region_warp(region, self.size), each.image)
                for each, own in zip(requests, kept, strict=True)
                for region in person_regions(own[:, :4], self.size)
            ]
            most = max(CROPS_PER_IMAGE * self.batching.size, MIN_CROPS_PER_PASS)
            parts = batched(sources, most)
            passes = [Pixels(some, self.size, most, self.runtime) for some in parts]
            return Job(requests, [View(passes, [], kept)])

    def run_network(self, images: Array, boxes: list[Array] | None) -> Array:
        """(N, K, H, W) logits of N crops."""
        return float32(chosen_stack(self.network(images), self.testing))

    def run_view(self, view: View) -> list[Array]:
        """The logits of each pass."""
        passes = zip(view.images(), view.passes, strict=True)
        return [self.run_network(crops, None)[: pixels.count] for crops, pixels in passes]

    def averaged(self, job: Job) -> list[View]:
        def mean(logits: Array, twins: Array) -> Array:
            return (logits + unmirrored(twins, self.skeleton)) / 2

        return job.paired(partial(map, mean))

    def collect(self, job: Job) -> list[Detection]:
        (view,) = job.views
        with self.step("decode"):
            everyone = np.concatenate(view.boxes)
            if view.outputs:
                poses = self.decode(People(everyone, joined(view.outputs))).poses
            else:
                poses = Poses.of_boxes(everyone, len(self.skeleton))
            found = per_image(poses, view.boxes)
            if self.max_oks is not None:
                found = [suppress_poses(each, self.skeleton, self.max_oks) for each in found]
        return [Detection(p, boxes=each.boxes) for p, each in zip(found, job.requests, strict=True)]

    def decode(self, output: People) -> Detection:
        """One pose for each box, in their order and in the image's pixels."""
        regions = person_regions(output.boxes[:, :4], self.size)
        return Detection(poses_of_logits(output.logits, self.sigma, regions, output.boxes))
