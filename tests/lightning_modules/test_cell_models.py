"""The one-stage model, and the top-down model with its own detector."""

import numpy as np
import pytest
import torch

import posearena
from posearena.benchmarks.ceiling import perfect_poses
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.datamodules import Augmentation, DataSettings
from posearena.datamodules.crops import Draw
from posearena.formats import read_split
from posearena.formats.listed import read_listed_image
from posearena.inference import Testing
from posearena.inference.annotated import predict_rows
from posearena.inference.wrappers import tested
from posearena.metrics import score, score_boxes
from posearena.recipes.reading import runs_of
from posearena.structures import COCO, Annotations, Images, Poses
from posearena.structures.cells import CELL_STRIDE
from posearena.targets import Batch
from posearena.targets.assignment import FEWEST, MOST, assign, candidates
from tests.builders import STAR, narrow_demo, people_at, random_batch, random_boxes, small_module

STILL = Augmentation(zoom=(1, 1), degrees=0, shift=0, mirror=False, colour=0)


@pytest.fixture(scope="module", params=["one-stage", "top-down"])
def overfitted(request, scenes, tmp_path_factory):
    """Two pictures' labels, and the checkpoint of a model that has seen nothing else."""
    truth = read_split(scenes, "train").subset(np.arange(2)).converted(STAR)
    module = small_module(request.param, STAR)
    crops = module.crops(truth, DataSettings(input_size=96, crop_size=96, augmentation=STILL))
    optimizer = module.optimizer.build(module.network)
    for step in range(90):
        for group in optimizer.param_groups:
            group["lr"] = module.optimizer.rate(step / 90)
        optimizer.zero_grad()
        batch = Batch.collate([crops[Draw(0, n, (step, n))] for n in range(len(crops))])
        sum(module.losses(batch).values()).backward()
        optimizer.step()
    run = runs_of("demo", narrow_demo())[request.param]
    path = tmp_path_factory.mktemp("overfitted") / "model.ckpt"
    Checkpoint(run.model, run.trunk, STAR, 96, module.state_dict(), Testing(mirror=False)).save(
        path
    )
    return truth, path


def test_it_finds_the_bodies_and_their_joints_by_itself(overfitted):
    truth, path = overfitted
    poses = list(predict_rows(posearena.load_estimator(path), truth, range(len(truth))))
    assert score(truth, poses).metrics["ap"] > 70
    assert score_boxes(truth, [each.scored_boxes for each in poses]).metrics["ap50"] > 90


def test_its_export_finds_the_same_poses_in_every_view(overfitted, tmp_path):
    truth, path = overfitted
    posearena.export(path, exported := tmp_path / "model.onnx")
    pictures = [read_listed_image(truth, row) for row in range(len(truth))]
    for views in {}, {"mirror": True, "scales": [1, 1.3]}:
        ours, theirs = (
            Poses.concatenate(posearena.load_estimator(model, precision="32", **views)(pictures))
            for model in (path, exported)
        )
        assert len(ours) >= len(truth.people)
        np.testing.assert_allclose(theirs.scores, ours.scores, atol=1e-3)
        np.testing.assert_allclose(theirs.joints, ours.joints, atol=0.05)


def test_given_boxes_take_the_place_of_the_top_down_models_own():
    estimator = small_module("top-down", STAR).eval().estimator(96)
    boxes = np.array([[5, 5, 40, 60, 0.9], [50, 5, 90, 60, 0.5]])
    (poses,) = estimator([np.zeros((64, 96, 3), np.uint8)], [boxes])
    assert sorted(poses.boxes.tolist()) == boxes[:, :4].tolist()


def test_the_flip_test_of_a_perfect_one_stage_network_changes_nothing():
    module = small_module("one-stage", STAR).eval()
    joints = np.array([[(61, 20), (90, 52), (31, 45), (75, 110), (41, 105)]], float)
    batch = random_batch(0, 1, 1, 5, 128, 128)._replace(labelled=torch.ones(1, 5, dtype=bool))
    box = np.array([[25.0, 14, 96, 116]])
    views = (
        (joints, box),
        ([127, 0] + joints[:, STAR.mirror] * [-1, 1], abs([127, 0] * 2 - box[:, [2, 1, 0, 3]])),
    )
    outputs = iter(
        module.perfect_output(
            batch._replace(joints=torch.tensor(j).float(), boxes=torch.tensor(b).float())
        )
        for j, b in views
    )
    estimator = module.estimator(128)
    estimator.run_network = lambda *_: [next(outputs)]
    (poses,) = tested(estimator, Testing(mirror=True))([np.zeros((128, 128, 3), np.uint8)])
    assert poses.joints == pytest.approx(joints, abs=0.01) and poses.boxes == pytest.approx(box)


def test_the_one_stage_ceiling_on_real_labels(photographs):
    poses = perfect_poses(small_module("one-stage", COCO), photographs, 512)
    assert score(photographs, poses).metrics["ap"] >= 95


def test_a_joint_that_shows_on_no_map_is_placed_by_its_cell():
    joints = np.array([[(60, 20), (90, 50), (30, 50), (75, 110), (45, 200)]], float)
    images = Images(np.array([1]), np.array([""]), np.array([[128, 128]]))
    truth = Annotations(STAR, images, people_at(joints))
    (poses,) = perfect_poses(small_module("one-stage", STAR), truth, 128)
    assert poses.joints == pytest.approx(joints, abs=0.01)
    assert poses.joint_scores[0, 4] < 0.05 < 0.9 < poses.joint_scores[0, :4].min()


@pytest.mark.parametrize("seed", range(5))
def test_no_cell_answers_for_two_bodies_and_better_cells_are_more(seed):
    torch.manual_seed(seed)
    batch = random_batch(seed, people=12)
    batch = batch._replace(boxes=random_boxes(12).clamp(0, 63), labelled=batch.labelled | True)
    near = candidates(batch, torch.randn(3, 5, 64 // CELL_STRIDE, 96 // CELL_STRIDE))
    quality = torch.rand(near.usable.shape)
    taken = near.indices[assign(batch, near, quality)]
    assert len(taken) == len(taken.unique()) > 0

    alone = Batch(*batch[:3], *(part[:1] for part in batch[3:]))
    alone = alone._replace(boxes=torch.tensor([[20.0, 13, 61, 50]]))
    near = candidates(alone, torch.randn(3, 5, 8, 12))
    counts = [assign(alone, near, torch.full((1, 25), each)).sum() for each in (0.1, 1.0)]
    assert counts == [FEWEST, MOST]
