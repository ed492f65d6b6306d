"""R-CNN's batched parts against torchvision's, which take one image at a time."""

import numpy as np
import pytest
import torch
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.ops import MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from posearena.networks.faster_rcnn import BoxHeads, BoxRCNN
from posearena.networks.pooling import Cells, Regions
from posearena.networks.proposer import training_proposals
from posearena.networks.trunks import Trunk
from tests.builders import paradigm, random_boxes


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_pooling_and_its_gradients_equal_roi_aligns():
    levels = [torch.randn(2, 3, 384 // s, 512 // s, requires_grad=True) for s in (4, 8, 16, 32)]
    boxes = list(random_boxes(2, 150, reach=500, sides=(0.5, 900)))
    theirs = MultiScaleRoIAlign(list("abcd"), 7, sampling_ratio=1)
    wanted = theirs(dict(zip("abcd", levels, strict=True)), boxes, [(384, 512)] * 2)
    found, slopes = Cells.of(levels).pooled(Regions.of(boxes), 7), torch.randn_like(wanted)
    torch.testing.assert_close(found, wanted, atol=2e-4, rtol=0)
    gradients = (torch.autograd.grad(each, levels, slopes) for each in (found, wanted))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_proposals_and_people_equal_torchvisions_in_training_too():
    network, count = paradigm("faster-rcnn").network.eval().requires_grad_(False), 8
    for layer in network.proposer.head.cls_logits, network.proposer.head.bbox_pred:
        layer.weight.normal_(std=0.3)
    features = network.features(torch.zeros(3, 128, 192, 3, dtype=torch.uint8))
    levels = [3 * torch.randn_like(level) for level in features.levels]
    features = features._replace(levels=levels, cells=Cells.of(levels))
    named, sizes = dict(zip("abcd", levels, strict=True)), [(128, 192)] * 3

    kept = ({"testing": 2 * count}, {"testing": count})
    anchors, head = network.proposer.anchor_generator, network.proposer.head
    proposer = RegionProposalNetwork(anchors, head, 0.7, 0.3, 1, 0.5, *kept, 0.7).eval()
    pyramid = dict(zip(*LastLevelMaxPool()([*levels], [], [*named])[::-1], strict=True))
    wanted, _ = proposer(ImageList(torch.zeros(3, 3, 128, 192), sizes), pyramid)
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


@pytest.mark.parametrize(("confident", "last"), [(0.6, 16 * 4**4), (0.03, 16 * 4**3)])
def test_the_search_follows_a_crowd_but_not_a_weak_models_false_alarms(confident, last):
    """Every third proposal is a separate box, of which this share is confident, up to 2,000."""
    network = BoxRCNN(Trunk("test_resnet", 8, pretrained=False), BoxHeads(proposals=16)).eval()

    def corrected(cells, boxes, images):
        bodies = np.arange(len(boxes)).clip(0, 2000) // 3
        corners = np.column_stack(np.divmod(bodies, 50)) * 5.0
        is_confident = (bodies % round(1 / confident) == 0) | np.isin(bodies, [4, 12])
        return np.column_stack([corners, corners + 4, np.where(is_confident, 0.9, 0.1)])

    network._scored = corrected
    with torch.inference_mode():
        (found,) = network.search(network.features(torch.zeros(1, 256, 256, 3, dtype=torch.uint8)))
    assert last / 4 < len(found.proposals) <= last
