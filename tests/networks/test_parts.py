"""R-CNN's batched parts against torchvision's, which take one image at a time."""

import numpy as np
import pytest
import torch
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import MultiScaleRoIAlign, box_iou

from posearena.networks.pooling import Cells, Regions
from posearena.networks.proposer import training_proposals
from posearena.targets.boxes import corrected, corrections, match, resample, sample
from tests.builders import paradigm, random_batch


def random_boxes(*shape, reach=96, sides=(4, 60)):
    corners = torch.rand(*shape, 2) * 1.2 * reach - 0.2 * reach
    extents = torch.empty(*shape, 2).uniform_(*np.log(sides)).exp()
    return torch.cat([corners, corners + extents], -1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_pooling_and_its_gradients_equal_roi_aligns():
    levels = [torch.randn(2, 3, 384 // s, 512 // s, requires_grad=True) for s in (4, 8, 16, 32)]
    boxes = list(random_boxes(2, 150, reach=500, sides=(0.5, 900)))
    theirs = MultiScaleRoIAlign(list("abcd"), 7, sampling_ratio=1)
    wanted = theirs(dict(zip("abcd", levels, strict=True)), boxes, [(384, 512)] * 2)
    found, slopes = Cells(levels).pooled(Regions.of(boxes), 7), torch.randn_like(wanted)
    torch.testing.assert_close(found, wanted, atol=2e-4, rtol=0)
    gradients = (torch.autograd.grad(each, levels, slopes) for each in (found, wanted))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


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


def test_proposals_and_people_equal_torchvisions_in_training_too():
    network, count = paradigm("faster-rcnn").network.eval().requires_grad_(False), 8
    for layer in network.proposer.head.cls_logits, network.proposer.head.bbox_pred:
        layer.weight.normal_(std=0.3)
    features = network.features(torch.zeros(3, 96, 128, 3, dtype=torch.uint8))
    levels = [3 * torch.randn_like(level) for level in features.levels]
    features = features._replace(levels=levels, cells=Cells(levels))
    named, sizes = dict(zip("abcd", levels, strict=True)), [(96, 128)] * 3

    kept = ({"testing": 2 * count}, {"testing": count})
    anchors, head = network.proposer.anchor_generator, network.proposer.head
    proposer = RegionProposalNetwork(anchors, head, 0.7, 0.3, 1, 0.5, *kept, 0.7).eval()
    wanted, _ = proposer(ImageList(torch.zeros(3, 3, 96, 128), sizes), named)
    fixed, exist = training_proposals(network.proposer(levels), features.size, count)
    assert exist.all()
    for found in list(fixed), list(map(torch.from_numpy, network.propose(features, count))):
        torch.testing.assert_close(found, wanted, atol=1e-3, rtol=0)

    pool = MultiScaleRoIAlign(list("abcd"), 7, sampling_ratio=1)
    heads = RoIHeads(pool, *network.boxes.values(), 0.5, 0.5, 1, 0.25, None, 0.05, 0.5, 100).eval()
    searched = network.search(features)
    proposed = [torch.from_numpy(each.proposals) for each in searched]
    for ours, theirs in zip(searched, heads(named, proposed, sizes)[0], strict=True):
        rows = torch.column_stack([theirs["boxes"], theirs["scores"]])
        assert len(rows) > 1
        np.testing.assert_allclose(ours.people[:100], rows, atol=1e-3)
