"""A person detector ahead of an estimator."""

from collections.abc import Hashable
from math import inf
from typing import Any

from posearena.inference.detectors import Detector
from posearena.inference.estimator import Estimator
from posearena.inference.inputs import Job, Request
from posearena.inference.wrappers.base import Wrapper


class Detected(Wrapper):
    """Gives the detector's boxes to the requests that come with none."""

    __slots__ = ("detector",)

    def __init__(self, inner: Estimator, detector: Detector) -> None:
        super().__init__(inner)
        self.detector, self.needs_boxes = detector, False

    @property
    def networks(self) -> list[Any]:
        return [*self.inner.networks, *self.detector.networks]

    @property
    def useful_size(self) -> float:
        return inf

    def input_shape(self, request: Request) -> Hashable:
        own = self.detector.input_shape(request.image) if request.boxes is None else None
        return self.inner.input_shape(request), own

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        if requests[0].boxes is None:
            with self.step("detect"):
                found = self.detector([each.image for each in requests])
            requests = [each._replace(boxes=b) for each, b in zip(requests, found, strict=True)]
        return self.inner.prepare(requests, scale)
