"""COCO's average precision and recall of person boxes."""

from collections.abc import Sequence

import numpy as np

from posearena.metrics.coco import AREAS, UNCAPPED, Outcome, limit_for, pool, summarise
from posearena.metrics.comparison import same_owner
from posearena.metrics.oks import Pairs
from posearena.metrics.scores import Scores
from posearena.structures import Annotations, Poses
from posearena.structures.boxes import box_areas, box_iou, shared_areas

BOXES = "boxes"
BOXES_PER_IMAGE = 100

_COLUMNS = {
    "AP": "ap", "AP50": "ap50", "AP75": "ap75",
    "APS": "ap_small", "APM": "ap_medium", "APL": "ap_large", "AR": "ar",
}  # fmt: skip
_DERIVED_BOXES = (
    "Outside COCO files a true box may be estimated from the person's joints, so this AP cannot be "
    "set beside published ones."
)


def score_boxes(truth: Annotations, boxes: Sequence[np.ndarray]) -> Scores:
    """Score the (N, 5) boxes and scores of each of the truth's images.

    People count whether their joints are labelled or not. Frames that were never annotated do not.
    """
    if len(boxes) != len(truth):
        raise ValueError(f"{len(truth)} images need as many arrays of boxes, not {len(boxes)}")
    rows, people = truth.labelled_images, truth.people
    most = limit_for(people.image[~people.crowd], BOXES_PER_IMAGE)
    truth, poses = truth.subset(rows), [Poses.of_boxes(boxes[row], 1) for row in rows.tolist()]
    metrics = _figures(truth, poses, most)
    official = dict(metrics) if most else _figures(truth, poses, BOXES_PER_IMAGE)
    table = {column: metrics[key] for column, key in _COLUMNS.items()}
    notes = [_DERIVED_BOXES] if truth.derived_boxes else []
    notes += [] if most else [UNCAPPED.format(BOXES_PER_IMAGE, "boxes")]
    return Scores(BOXES, metrics, official, table, tuple(notes), uncapped=not most)


def _figures(truth: Annotations, poses: Sequence[Poses], most: int | None) -> dict[str, float]:
    outcomes = judge_boxes(truth, poses, most)[1]
    return {key: 100 * float(value) for key, value in summarise(outcomes).items()}


def judge_boxes(
    truth: Annotations, poses: Sequence[Poses], most: int | None
) -> tuple[np.ndarray, dict[str, Outcome]]:
    """The (D,) falling scores of each image's `most` best boxes, and how they fared, by size."""
    (found, image, best), people = pool(truth, poses, most), truth.people
    corners, image = found.scored_boxes[best, :4], image[best]
    areas = box_areas(corners)

    box, person = same_owner(image, people.image)
    given, true = corners[box], people.boxes[person]
    # Any part of a crowd will do, so there the overlap is the share of the box that lies in it.
    within = shared_areas(given, true) / areas[box].clip(1e-9)
    pairs = Pairs(box, person, np.where(people.crowd[person], within, box_iou(given, true)))
    outcomes = {
        size: Outcome.judge(pairs.by_preference(), image, areas, people, people.crowd, bounds)
        for size, bounds in AREAS.items()
    }
    return found.scores[best], outcomes
