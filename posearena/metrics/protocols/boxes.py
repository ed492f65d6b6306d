"""COCO's AP of person boxes. People count whether their joints are labelled or not."""

from collections.abc import Sequence

import numpy as np

from posearena.metrics.pose_matching import PoseMatches, PoseProtocol
from posearena.structures import Annotations, Poses
from posearena.structures.boxes import box_areas, box_iou, shared_areas


class Boxes(PoseProtocol):
    name = "boxes"
    uses_joints = False
    uses_areas = False
    max_poses = 100
    area_ranges = "small", "medium", "large"

    def match(self, truth: Annotations, poses: Sequence[Poses]) -> PoseMatches:
        return super().match(truth, [Poses.of_boxes(found.scored_boxes, 1) for found in poses])

    def similarity(
        self, truth: Annotations, poses: Poses, person: np.ndarray, pose: np.ndarray
    ) -> np.ndarray:
        given, true = poses.scored_boxes[pose, :4], truth.people.boxes[person]
        # Any part of a crowd will do, so there the overlap is the share of the box that lies in it.
        within = shared_areas(given, true) / box_areas(given).clip(1e-9)
        return np.where(truth.people.crowd[person], within, box_iou(given, true))

    def caveats(self, truth: Annotations) -> list[str]:
        if not truth.derived_boxes:
            return []
        return [
            "Outside COCO files a true box may be estimated from the body's joints, so this AP "
            "cannot be set beside published ones."
        ]
