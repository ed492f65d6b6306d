"""R-CNN's batched targets against torchvision's, which take one image at a time."""

import pytest
import torch
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.ops import box_iou

from posearena.targets.boxes import corrected, corrections, match, resample, sample
from tests.builders import random_batch, random_boxes


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_corrections_equal_the_box_coders():
    boxes, wanted = random_boxes(2, 50)
    changes = corrections(boxes, wanted)
    torch.testing.assert_close(changes, BoxCoder((1,) * 4).encode_single(wanted, boxes))
    torch.testing.assert_close(corrected(boxes, changes), wanted, atol=1e-3, rtol=0)


def test_matches_equal_the_matchers_and_leave_out_padding():
    batch = random_batch(0, people=12)._replace(boxes=random_boxes(12, sides=(20, 60)))
    anchors = random_boxes(3000)
    overlaps, people, best = match(batch.padded(20), anchors)
    positive = best | (overlaps >= 0.7)
    for crop in range(3):
        own = (batch.owners == crop).nonzero()[:, 0]
        wanted = Matcher(0.7, 0.3, True)(box_iou(batch.boxes[own], anchors))
        assert torch.equal(positive[crop], wanted >= 0) and positive[crop].any()
        assert torch.equal(people[crop, wanted >= 0], own[wanted[wanted >= 0]])
        assert torch.equal(~best[crop] & (overlaps[crop] < 0.3), wanted == -1)


def test_a_sample_takes_its_share_of_positives_and_fills_up_with_negatives():
    places = torch.arange(100)
    positive = places < torch.tensor([[0], [3], [50], [2]])
    negative = (places >= 60) & (places < torch.tensor([[100], [100], [100], [65]]))
    drawn = sample(positive, negative, 20, 0.25)
    assert drawn.positive.sum(1).tolist() == [0, 3, 5, 2]
    assert drawn.used.sum(1).tolist() == [20, 20, 20, 7]
    assert positive.gather(1, drawn.places)[drawn.positive].all()
    assert negative.gather(1, drawn.places)[drawn.used & ~drawn.positive].all()
    seen = torch.cat([sample(positive, negative, 20, 0.25).places[2] for _ in range(100)])
    assert seen.unique().tolist() == [*range(50), *range(60, 100)]


def test_resampling_follows_the_chances():
    chances = torch.rand(30) * (torch.arange(30) % 3 > 0)
    counts = resample(chances, 200).bincount(minlength=30)
    assert (counts - 200 * chances / chances.sum()).abs().max() < 1
    assert not counts[chances == 0].any()
