"""Faster R-CNN as a detector, alone or as an ensemble (He et al. 2016)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from posearena.inference.arrays import parts_of
from posearena.inference.batching import Batching
from posearena.inference.detectors.base import Detector, DetectorSettings
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Request
from posearena.inference.testing import Testing
from posearena.structures import Poses


@dataclass(eq=False)
class BoxEstimator(Estimator):
    """Gives poses that have a box and no joints."""

    finds_joints = False

    def check(self, testing: Testing) -> None:
        super().check(testing)
        testing.refuse("scales")

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> list[Tensor]:
        return boxes or self.network(images)

    def decode(self, output: Tensor) -> Detection:
        return self.decode_batch([output])[0]

    def decode_batch(self, outputs: list[Tensor]) -> list[Detection]:
        parts = parts_of(torch.cat(outputs).cpu().double().numpy(), map(len, outputs))
        return [Detection(Poses.of_boxes(each, len(self.skeleton))) for each in parts]


class RCNNDetector(Detector):
    """Every member's box head scores and corrects the proposals of all, and those are averaged.

    Args:
        members: Estimators whose networks are `BoxRCNN`s. They may differ in trunk and size.
    """

    own_suppression = "nms"

    def __init__(self, settings: DetectorSettings, members: Sequence[Estimator]) -> None:
        super().__init__(settings)
        self.members, self.networks = members, [member.network for member in members]
        on_cpu = members[0].runtime.on_cpu
        self.batching = Batching(1 if on_cpu else min(m.batching.size for m in members), on_cpu)

    def batch_by(self, size: int) -> None:
        self.batching = replace(self.batching, size=size)
        for member in self.members:
            member.batch_size = size

    def input_shape(self, image: np.ndarray) -> Hashable:
        if self.batching.size == 1:
            return None
        return tuple(member.input_shape(Request(image)) for member in self.members)

    def candidates(self, image: np.ndarray) -> np.ndarray:
        return self.batch_candidates([image])[0]

    def batch_candidates(self, images: list[np.ndarray]) -> list[np.ndarray]:
        seen_by = [_Features(member, images) for member in self.members]
        pools = self._pooled(seen_by)
        corrected = [each.corrected(pools) for each in seen_by]
        return [np.mean(each, axis=0) for each in zip(*corrected, strict=True)]

    def propose(self, image: np.ndarray) -> np.ndarray:
        """(N, 4) region proposals in the image's pixels: each member's, best first."""
        return self._pooled([_Features(member, [image]) for member in self.members])[0]

    def _pooled(self, seen_by: list["_Features"]) -> list[np.ndarray]:
        proposals = [each.proposals(self.settings.proposals) for each in seen_by]
        return [np.vstack(each) for each in zip(*proposals, strict=True)]


class _Features:
    """One network's features of some images. Boxes come and go in the images' own pixels."""

    def __init__(self, member: Estimator, images: list[np.ndarray]) -> None:
        self.network, self.step = member.network, member.step
        (view,) = member.prepare(list(map(Request, images))).views
        self.warps = view.warps
        with self.step("network"):
            self.seen = self.network.features(*view.images())

    def proposals(self, count: int | None) -> list[np.ndarray]:
        """(N, 4) for each image: so many, or else as many as it needs."""
        with self.step("network"):
            if count:
                return self._in_images(self.network.propose(self.seen, count))
            return self._in_images([each.proposals for each in self.network.search(self.seen)])

    def corrected(self, proposals: list[np.ndarray]) -> list[np.ndarray]:
        """(N, 5) for each image: its proposals, corrected, and the probability of a person."""
        warped = [warp.boxes(own) for warp, own in zip(self.warps, proposals, strict=True)]
        with self.step("network"):
            return self._in_images(self.network.corrected(self.seen, dict(enumerate(warped))))

    def _in_images(self, boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Rows that only fill the batch are dropped."""
        return [w.inverse().scored_boxes(own) for w, own in zip(self.warps, boxes, strict=False)]
