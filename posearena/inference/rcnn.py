"""The estimator of Mask R-CNN."""

from dataclasses import dataclass, field

import numpy as np

from posearena.decoders.single_person import suppress_poses
from posearena.inference.arrays import Array, as_numpy, joined, library, parts_of
from posearena.inference.averaging import unmirrored
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Job, Request, View
from posearena.inference.regions import per_image, poses_of_logits
from posearena.structures.boxes import box_areas
from posearena.structures.regions import USUAL_SIGMA, Detections, keypoint_regions


@dataclass(eq=False)
class RCNNEstimator(Estimator):
    """Finds people and their joints in one network.

    Attributes:
        sigma: The width, in cells, of the Gaussians that the keypoint head was trained on.
        max_oks: A pose that is more like a better one than this is dropped.
    """

    sigma: float = field(kw_only=True)
    max_oks: float = field(default=1.0, kw_only=True)

    def sharpness(self, request: Request, boxes: np.ndarray) -> np.ndarray:
        return 1 / (USUAL_SIGMA * np.sqrt(box_areas(keypoint_regions(boxes))))

    def run_network(self, images: Array, boxes: list[Array] | None) -> list[Detections]:
        return self.network(images, boxes, self.least_wanted)  # No pose scores more than its box.

    def run_view(self, view: View) -> list[Detections]:
        """A mirrored image is not searched again. Its keypoint head looks in the same boxes."""
        if view.original is None:
            return super().run_view(view)
        (images,), found = view.images(), view.original.outputs
        left, top, right, bottom = joined([each.boxes for each in found]).T
        last, scores = images.shape[2] - 1, joined([each.scores for each in found])
        boxes = library(scores).stack([last - right, top, last - left, bottom, scores], 1)
        return self.run_network(images, parts_of(boxes, [len(each.boxes) for each in found]))

    def averaged(self, job: Job) -> list[View]:
        return job.paired(self._means)

    def _means(self, plain: list[Detections], mirrored: list[Detections]) -> list[Detections]:
        logits, twins = (joined([d.logits for d in view]) for view in (plain, mirrored))
        means = (logits + unmirrored(twins, self.skeleton)) / 2
        parts = zip(plain, parts_of(means, [len(d.boxes) for d in plain]), strict=True)
        return [each._replace(logits=own) for each, own in parts]

    def decode(self, output: Detections) -> Detection:
        return self.decode_batch([output])[0]

    def decode_batch(self, outputs: list[Detections]) -> list[Detection]:
        boxes, scores, logits = map(joined, zip(*outputs, strict=True))
        columns = library(boxes).column_stack([keypoint_regions(boxes), boxes, scores])
        rows = as_numpy(columns).astype(np.float64)
        poses = poses_of_logits(logits, self.sigma, rows[:, :4], rows[:, 4:])
        found = per_image(poses, [each.boxes for each in outputs])
        return [Detection(suppress_poses(each, self.skeleton, self.max_oks)) for each in found]
