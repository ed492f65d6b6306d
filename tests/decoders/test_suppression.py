"""Hard and soft suppression, against torchvision and the paper's algorithm in plain loops."""

import math

import numpy as np
import pytest
import torch
from torchvision import ops

from posearena.decoders.suppression import suppress
from posearena.structures.boxes import box_iou


def random_boxes(seed, count=60):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (count, 2))
    return np.column_stack([corners, corners + rng.uniform(20, 60, (count, 2)), rng.random(count)])


def plain_soft_nms(boxes, decay, least):
    ious = ops.box_iou(*[torch.tensor(boxes[:, :4])] * 2).tolist()
    scores, kept = {n: score for n, score in enumerate(boxes[:, 4]) if score >= least}, []
    while scores:
        best = max(scores, key=scores.get)
        kept.append([*boxes[best, :4], scores.pop(best)])
        scores = {n: score * decay(ious[best][n]) for n, score in scores.items()}
        scores = {n: score for n, score in scores.items() if score >= least}
    return np.array(kept)


@pytest.mark.parametrize("overlap", [0.2, 0.5, 0.8])
def test_nms_equals_torchvisions(overlap):
    for boxes in map(random_boxes, range(5)):
        kept = ops.nms(torch.tensor(boxes[:, :4]), torch.tensor(boxes[:, 4]), overlap)
        assert np.array_equal(suppress(boxes, "nms", overlap, min_score=0), boxes[kept])


@pytest.mark.parametrize(
    ("method", "decay"),
    [
        ("linear", lambda iou: 1 - iou if iou > 0.3 else 1),
        ("gaussian", lambda iou: math.exp(-(iou**2) / 0.5)),
    ],
)
def test_soft_nms_follows_the_paper(method, decay):
    for seed in range(5):
        boxes = random_boxes(seed)
        expected = plain_soft_nms(boxes, decay, 0.001)
        assert len(suppress(boxes)) < len(expected)
        assert suppress(boxes, method) == pytest.approx(expected)
        assert suppress(boxes, method, most=7) == pytest.approx(expected[:7])
        assert np.array_equal(boxes, random_boxes(seed))


@pytest.mark.parametrize("method", ["nms", "linear", "gaussian"])
def test_no_boxes_and_boxes_of_no_size(method):
    assert suppress(np.zeros((0, 5)), method).shape == (0, 5)
    assert suppress(np.array([[3, 3, 3, 3, 0.5]] * 2), method, min_score=0).shape == (2, 5)


def test_iou_equals_torchvisions():
    one, other = random_boxes(0, 9)[:, :4], random_boxes(1, 5)[:, :4]
    expected = ops.box_iou(torch.tensor(one), torch.tensor(other)).numpy()
    assert box_iou(one[:, None], other) == pytest.approx(expected)
