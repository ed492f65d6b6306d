"""Faster R-CNN as a detector, alone or as an ensemble (He et al. 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from posearena.inference.detectors.base import Detector, DetectorSettings
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.hardware import AUTOCAST_TYPES
from posearena.structures import Poses


@dataclass(eq=False)
class BoxEstimator(Estimator):
    """Gives poses that have a box and no joints."""

    finds_joints = False

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> list[Tensor]:
        return boxes or self.network.detect(self.network.features(images))

    def decode(self, output: Tensor) -> Detection:
        return Detection(Poses.of_boxes(output.cpu().double().numpy(), len(self.skeleton)))


class RCNNDetector(Detector):
    """Every member's box head judges the proposals of all, and their verdicts are averaged.

    Args:
        members: Estimators whose networks are `BoxRCNN`s. They may differ in trunk and size.
    """

    own_suppression = "nms"

    def __init__(self, settings: DetectorSettings, members: Sequence[Estimator]) -> None:
        super().__init__(settings)
        self.members, self.networks = members, [member.network for member in members]

    def candidates(self, image: np.ndarray) -> np.ndarray:
        looks = [_Look(member, image) for member in self.members]
        pool = np.vstack([look.proposals(self.settings.proposals) for look in looks])
        return np.mean([look.verdicts(pool) for look in looks], axis=0)

    def propose(self, image: np.ndarray) -> np.ndarray:
        """(N, 4) region proposals in the image's pixels: each member's, best first."""
        count = self.settings.proposals
        return np.vstack([_Look(member, image).proposals(count) for member in self.members])


class _Look:
    """One network's features of one image. Boxes come and go in the image's own pixels."""

    @torch.inference_mode()
    def __init__(self, member: Estimator, image: np.ndarray) -> None:
        self.network, self.device = member.network, member.device
        dtype = AUTOCAST_TYPES[member.precision]
        self.autocast = torch.autocast(self.device.type, dtype, dtype is not None)
        pixels, self.warp, _ = member.prepare(image)
        with self.autocast:
            self.seen = self.network.features(member.on_device([pixels]))

    @torch.inference_mode()
    def proposals(self, count: int | None) -> np.ndarray:
        """(N, 4): so many, or else as many as the image needs."""
        with self.autocast:
            if count:
                (proposals,) = self.network.propose(self.seen, count)
            else:
                ((proposals, _),) = self.network.search(self.seen)
        return self._in_image(proposals)

    @torch.inference_mode()
    def verdicts(self, proposals: np.ndarray) -> np.ndarray:
        """(N, 5) each proposal's corrected box, and the probability that it is a person."""
        with self.autocast:
            (rows,) = self.network.judge(self.seen, {0: self.warp.boxes(proposals)})
        return np.column_stack([self._in_image(rows[:, :4]), rows[:, 4]])

    def _in_image(self, boxes: np.ndarray) -> np.ndarray:
        return self.warp.inverse().boxes(boxes.astype(float))
