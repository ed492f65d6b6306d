from copy import deepcopy

import numpy as np
import pytest
import torch

from posearena.datamodules.crops import warp_sample
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.images import read_listed_image
from posearena.inference.annotated import predict_rows
from posearena.lightning_modules import GPN, MSPAF, MaskRCNN, PoseScore
from posearena.metrics import score
from posearena.networks.rcnn import RCNNHeads
from posearena.networks.trunks import Pyramid, Trunk
from posearena.structures import COCO
from posearena.structures.geometry import Affine
from posearena.targets import Batch
from tests.builders import MODELS, PARADIGMS, STAR, paradigm, small_module


def few_images(scenes, skeleton, count=3):
    """Some labels, and their whole images as a batch, 96 pixels wide."""
    truth = read_split(scenes, "train").subset(np.arange(count)).converted(skeleton)
    warp = Affine.zoom(0.3, 0.3)
    crops = [
        warp_sample(read_listed_image(truth, row), truth.people_in(row), [], warp, (96, 96))
        for row in range(count)
    ]
    return truth, Batch.collate(crops)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("skeleton", [COCO, STAR], ids=["coco", "five joints"])
@pytest.mark.parametrize("name", MODELS)
def test_each_model_overfits_a_few_images(scenes, name, skeleton, device):
    truth, batch = few_images(scenes, skeleton)
    module = small_module(name, skeleton).to(device)
    batch, optimizer = (
        Batch(*(part.to(device) for part in batch)),
        module.optimizer.build(module.network),
    )
    for step in range(80):
        for group in optimizer.param_groups:
            group["lr"] = module.optimizer.rate(step / 80)
        optimizer.zero_grad()
        sum(module.losses(batch).values()).backward()
        optimizer.step()
    poses = list(predict_rows(module.eval().estimator(96), truth, range(len(truth))))
    assert score(truth, poses).metrics["ap"] > 75


@pytest.mark.parametrize("name", MODELS)
def test_an_empty_batch_trains_every_weight_and_a_masked_one_none(scenes, name):
    _, batch = few_images(scenes, COCO)
    empty = Batch(*batch[:3], *(part[:0] for part in batch[3:]))
    module = small_module(name, COCO)
    loss = sum(module.losses(empty).values())
    loss.backward()
    assert loss > 0
    assert all(weights.grad.isfinite().all() for weights in module.parameters())

    module.zero_grad()
    sum(module.losses(empty._replace(ignored=~empty.ignored)).values()).nan_to_num().backward()
    assert all(not weights.grad.any() for weights in module.parameters())


@pytest.mark.parametrize(
    ("kind", "width", "settings"),
    [
        (GPN, 32, {"stacks": 3}),
        (MSPAF, 32, {"stages": 3, "blocks": 3}),
        (MaskRCNN, 32, {"heads": RCNNHeads(proposals=8, keypoint_width=16), "keypoint_regions": 2}),
    ],
)
def test_the_papers_networks_train_and_predict(scenes, kind, width, settings):
    truth, batch = few_images(scenes, STAR, count=2)
    module = kind(STAR, Trunk("paper", width, pretrained=False), **settings)
    sum(module.losses(batch).values()).backward()
    assert all(weights.grad.isfinite().all() for weights in module.parameters())
    (poses,) = predict_rows(module.eval().estimator(96), truth, [0])
    assert poses.joints.shape[1:] == (5, 2)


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


@pytest.mark.parametrize("name", [name for name in PARADIGMS if "rcnn" not in name])
def test_padding_changes_no_loss(scenes, name):
    module, (_, batch) = paradigm(name), few_images(scenes, COCO)
    batch = batch._replace(images=batch.images[:, :64, :64], ignored=batch.ignored[:, :16, :16])
    # As a CUDA graph's batch is padded: with people of an earlier one, whose labels are cleared.
    padded = Batch(*batch[:3], *(torch.cat([part, part.flip(0)]) for part in batch[3:]))
    padded.labelled[len(batch.owners) :] = False
    for other in padded, batch.padded(20):
        torch.testing.assert_close(module.losses(other), module.losses(batch))


@pytest.mark.parametrize("name", ["resnet19", "hf-hub:somebody/resnet18", "local-dir:resnet18"])
def test_a_trunk_is_one_of_timms_own(name):
    with pytest.raises(InputError, match="no model named"):
        Trunk(name)


def test_the_torchmetric_equals_the_function_and_counts_a_repeated_image_once(scenes):
    truth, rng = read_split(scenes, "val"), np.random.default_rng(0)
    poses = [truth.people_in(row).as_poses() for row in range(len(truth))]
    for found in poses:
        found.joints[:] += rng.normal(0, 5, found.joints.shape)
        found.scores[:] = rng.random(len(found))
    poses = [type(found)(found.joints, found.joint_scores, found.scores) for found in poses]
    metric = PoseScore(truth)
    metric.update([], [])
    assert metric.compute()["ap"] == 0
    metric.update(range(len(truth)), poses)
    metric.update([3, 0], [poses[3], poses[0]])
    assert metric.compute()["ap"] == score(truth, poses).metrics["ap"]
    assert 20 < metric.compute()["ap"] < 90
