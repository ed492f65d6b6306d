import pytest
import torch

import posearena
from posearena.networks.trunks import Pyramid, Trunk

IMAGES = torch.randint(255, (2, 64, 96, 3), generator=torch.Generator().manual_seed(0)).byte()


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3_small_050", "convnext_atto"])
def test_a_trimmed_trunk_trains_just_the_layers_between_its_two_strides(name):
    whole = Pyramid(Trunk(name, 16, pretrained=False))
    pyramid = Pyramid(Trunk(name, 16, pretrained=False, max_stride=16, frozen_stride=4))
    sizes = [sum(p.numel() for p in each.body.parameters()) for each in (pyramid, whole)]
    assert sizes[0] < sizes[1] / 2

    maps = pyramid.body(pyramid.normalise(IMAGES))
    strides = pyramid.body.feature_info.reduction()
    assert [each.requires_grad for each in maps] == [stride > 4 for stride in strides]

    before = {key: value.clone() for key, value in pyramid.body.state_dict().items()}
    levels = pyramid.train()(IMAGES)
    assert [level.shape[1:] for level in levels] == [(16, 64 // s, 96 // s) for s in (4, 8, 16, 32)]
    after = pyramid.body.state_dict()
    frozen = tuple(f"{part}." for part in pyramid.frozen)
    assert all(before[key].equal(after[key]) for key in before if key.startswith(frozen))
    # DDP fails on a weight that could learn and gets no gradient.
    sum(level.sum() for level in levels).backward()
    assert all(p.grad is not None for p in pyramid.parameters() if p.requires_grad)


def test_random_weights_are_not_frozen(datasets, tmp_path):
    small = {"trunk.frozen_stride": 4, "data": {"batch_size": 2, "curve_images": 1}}
    saved = posearena.fit("demo", tmp_path, datasets["coco"], small | {"budget.steps": 2}, "gpn")
    assert torch.load(saved)["state_dict"]["network.trunk.body.bn1.num_batches_tracked"] == 2
