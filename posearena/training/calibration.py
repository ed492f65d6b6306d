"""The last step of a run: choosing the finished model's operating threshold, on training data."""

import numpy as np

from posearena.inference import Estimator
from posearena.inference.annotated import predict_rows, true_boxes_for
from posearena.metrics.threshold import operating_threshold
from posearena.progress import with_progress
from posearena.structures import Annotations
from posearena.structures.poses import USUAL_THRESHOLD

BODIES, MOST_PICTURES = 400, 200  # The sample has about so many bodies, if the pictures allow.


def sample_of(labels: Annotations) -> Annotations:
    """The pictures of a training split that settings are chosen on, so validation stays unseen."""
    per_picture = labels.people.posed.sum() / len(labels.labelled_images)
    rows = labels.spread(min(MOST_PICTURES, int(np.ceil(BODIES / per_picture))))
    # In a dataset of mostly empty pictures, an even sample might hold nobody.
    rows = np.union1d(rows, labels.people.image[labels.people.posed][:1])
    return labels.subset(rows)


def choose_threshold(estimator: Estimator, labels: Annotations) -> float:
    sample = sample_of(labels)
    boxes = true_boxes_for(estimator, sample)
    found = predict_rows(estimator, sample, range(len(sample)), boxes)
    poses = list(with_progress(found, "Choosing the threshold", len(sample)))
    best = operating_threshold(sample, poses, None if estimator.finds_joints else "boxes")
    return USUAL_THRESHOLD if best is None else best
