"""The estimator of a two-stage model that has a detector of its own."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from posearena.decoders.one_stage import bodies
from posearena.decoders.suppression import suppress
from posearena.inference.arrays import Array, as_numpy, float32
from posearena.inference.estimator import Estimator, chosen_stack
from posearena.inference.inputs import Job, Request
from posearena.inference.testing import Testing
from posearena.inference.two_stage import TwoStageEstimator

MAX_OVERLAP = 0.7  # The IoU of two boxes that both get a pose. OKS-NMS sees to the rest.


@dataclass(eq=False)
class TopDownEstimator(TwoStageEstimator):
    """A `CellNetwork` looks at the whole image, at `input_size`, and then at each box.

    Boxes that come with an image take the place of that first look.

    Attributes:
        threshold: The lowest score of a box of its own that gets a pose.
    """

    needs_boxes = False

    threshold: float = field(kw_only=True)

    @property
    def input_side(self) -> float:
        return max(super().input_side, self.input_size)

    def check(self, testing: Testing) -> None:
        testing.refuse("decoding", "multicut")

    def input_shape(self, request: Request) -> Hashable:  # type: ignore[override]
        return self.size if request.boxes is not None else Estimator.input_shape(self, request)

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        if requests[0].boxes is None:
            found = zip(requests, self._detect(requests, scale), strict=True)
            requests = [request._replace(boxes=boxes) for request, boxes in found]
        return super().prepare(requests)

    def run_network(self, images: Array, boxes: list[Array] | None) -> Array:
        return float32(chosen_stack(self.network(images), self.testing)[0])

    def _detect(self, requests: list[Request], scale: float) -> list[np.ndarray]:
        """(N, 5) boxes and scores in each image's pixels."""
        (view,) = Estimator.prepare(self, requests, scale).views
        with self.step("detect", reduced=True):
            ((_, channels),) = self.network(*view.images())
            found = []
            for warp, each in zip(view.warps, as_numpy(channels), strict=False):
                boxes = warp.inverse().scored_boxes(bodies(each, self.threshold)[2])
                found.append(suppress(boxes, "nms", MAX_OVERLAP))
            return found
