from copy import deepcopy

import pytest
import torch

import posearena
from posearena.errors import InputError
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


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("timm/mobilenetv3_small_050", {}),
        ("convnext_atto", {}),
        ("test_vit", {"dynamic_img_size": True}),
        ("swin_tiny_patch4_window7_224", {"strict_img_size": False, "depths": [1, 1, 1, 1]}),
    ],
)
def test_any_kind_of_timm_network_gives_the_same_pyramid(name, options):
    pyramid = Pyramid(Trunk(name, 8, pretrained=False, options=options))
    levels = pyramid(torch.zeros(2, 64, 96, 3, dtype=torch.uint8))
    assert [level.shape for level in levels] == [(2, 8, 64 // s, 96 // s) for s in (4, 8, 16, 32)]
    sum(level.sum() for level in levels).backward()
    assert all(w.grad is not None for w in pyramid.parameters() if w.requires_grad)


@pytest.mark.parametrize("name", ["hrnet_w18_small", "resnet10t"])
def test_the_weights_that_ddp_would_wait_for_in_vain_are_frozen_and_no_others(name):
    pyramid = Pyramid(Trunk(name, 8, pretrained=False, max_stride=16))
    plain, before = deepcopy(pyramid), deepcopy(pyramid.state_dict())
    sum(level.sum() for level in plain(torch.ones(2, 64, 64, 3, dtype=torch.uint8))).backward()
    pyramid.freeze_unused()
    learning = [weights.requires_grad for weights in pyramid.parameters()]
    assert learning == [weights.grad is not None for weights in plain.parameters()]
    assert all(learning) == (name == "resnet10t") and all(m.training for m in pyramid.modules())
    torch.testing.assert_close(pyramid.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["resnet19", "hf-hub:somebody/resnet18", "local-dir:resnet18"])
def test_a_trunk_is_one_of_timms_own(name):
    with pytest.raises(InputError, match="no model named"):
        Trunk(name)
