import numpy as np
import pytest
import torch

from posearena.formats import read_split
from posearena.inference.annotated import predict_rows
from posearena.lightning_modules import GPN, MSPAF, MaskRCNN, PoseScore
from posearena.metrics import score
from posearena.networks.rcnn import RCNNHeads
from posearena.networks.trunks import Trunk
from posearena.structures import COCO
from posearena.targets import Batch
from tests.builders import MODELS, PARADIGMS, STAR, few_images, paradigm, small_module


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


@pytest.mark.parametrize("name", [name for name in PARADIGMS if "rcnn" not in name])
def test_padding_changes_no_loss(scenes, name):
    module, (_, batch) = paradigm(name), few_images(scenes, COCO, count=4)
    batch = batch._replace(images=batch.images[:, :64, :64], ignored=batch.ignored[:, :16, :16])
    # As a CUDA graph's batch is padded: with people of an earlier one, whose labels are cleared.
    padded = Batch(*batch[:3], *(torch.cat([part, part.flip(0)]) for part in batch[3:]))
    padded.labelled[len(batch.owners) :] = False
    for other in padded, batch.padded(24):
        torch.testing.assert_close(module.losses(other), module.losses(batch))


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
