"""What all wrappers share: each passes on whatever it does not change."""

from collections.abc import Hashable, Iterable
from copy import copy
from typing import Any

import numpy as np

from posearena.inference.arrays import Array
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Job, Request
from posearena.inference.testing import Testing
from posearena.structures.geometry import Affine


class Wrapper(Estimator):
    """An estimator around another, whose attributes are its own: set on one, they hold for both.

    A subclass changes `prepare`, `launch`, `collect` or `revise`. What belongs to it alone goes
    into `__slots__`.
    """

    __slots__ = ("finds_joints", "inner", "needs_boxes", "takes_boxes")

    def __init__(self, inner: Estimator) -> None:
        self.__dict__, self.inner = inner.__dict__, inner
        self.needs_boxes, self.finds_joints = inner.needs_boxes, inner.finds_joints
        self.takes_boxes = inner.takes_boxes

    def __getattr__(self, name: str) -> Any:
        """A paradigm's own methods, and what belongs to the wrappers within."""
        return getattr(object.__getattribute__(self, "inner"), name)

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        """A copy, or an unpickled wrapper, shares its attributes too."""
        for name, value in state[1].items():
            setattr(self, name, value)
        self.__dict__ = self.inner.__dict__

    @property
    def core(self) -> Estimator:
        return self.inner.core

    @property
    def networks(self) -> list[Any]:
        return self.inner.networks

    @property
    def input_side(self) -> float:
        return self.inner.input_side

    @property
    def useful_size(self) -> float:
        return self.inner.useful_size

    def run_network(self, images: Array, boxes: list[Array] | None) -> Iterable[Any]:
        return self.inner.run_network(images, boxes)

    def decode(self, output: Any) -> Detection:
        return self.inner.decode(output)

    def framing(self, region: np.ndarray) -> tuple[Affine, tuple[int, int]]:
        return self.inner.framing(region)

    def sharpness(self, request: Request, boxes: np.ndarray) -> np.ndarray:
        return self.inner.sharpness(request, boxes)

    def following(self, testing: Testing) -> Estimator:
        other = copy(self)
        Wrapper.__init__(other, self.inner.following(testing))
        other.needs_boxes = self.needs_boxes
        return other

    def input_shape(self, request: Request) -> Hashable:
        return self.inner.input_shape(request)

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        return self.inner.prepare(requests, scale)

    def launch(self, job: Job) -> None:
        self.inner.launch(job)

    def collect(self, job: Job) -> list[Detection]:
        return self.inner.collect(job)

    def revise(self, job: Job, found: list[Detection]) -> list[Detection]:
        return self.inner.revise(job, found)
