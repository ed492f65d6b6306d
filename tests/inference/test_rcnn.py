"""Faster R-CNN: trained by `fit`, run as a detector, and pooled into an ensemble."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from posearena import InputError, detect, evaluate, fit, load_estimator, predict
from posearena.checkpoints.detectors import load_detector
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split
from posearena.formats.listed import read_listed_image
from posearena.inference.detectors import DetectorSettings
from posearena.inference.detectors.rcnn import RCNNDetector
from posearena.lightning_modules import MaskRCNN
from posearena.lightning_modules.scoring import PoseScore
from posearena.metrics import score, score_boxes
from posearena.networks.rcnn import RCNNHeads
from posearena.networks.trunks import Trunk
from posearena.structures import COCO
from posearena.structures.boxes import box_iou
from tests.builders import few_images, small_module

TRUNK = {"name": "resnet10t", "width": 32, "pretrained": False}
TRUNK["options"] = {"channels": [16, 32, 48, 64], "stem_width": 16}
HEADS = {"proposal_strides": [16], "anchor_size": 2.5, "proposals": 16, "box_regions": 12}
HEADS["box_width"] = 64


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    generate(folder, "coco", Scenes(train=60, val=8, people=(1, 2), height=(0.7, 0.9)))
    return folder


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    recipe = {
        "model": {"class_path": "posearena.lightning_modules.FasterRCNN"},
        "trunk": TRUNK,
        "data": {"dataset": "coco", "input_size": 64, "crop_size": 64, "batch_size": 8},
        "budget": {"steps": 120},
        "optimizer": {"learning_rate": 0.005},
    }
    recipe["model"]["init_args"] = {"heads": HEADS}
    recipe["data"]["augmentation"] = {"zoom": [0.9, 1.1], "degrees": 0, "shift": 0.2}
    folder = tmp_path_factory.mktemp("detector")
    (folder / "recipe.json").write_text(json.dumps(recipe))
    return fit(folder / "recipe.json", folder / "run", data).parent


@pytest.fixture(scope="module")
def images(data):
    truth = read_split(data, "val")
    return [read_listed_image(truth, row) for row in range(len(truth))]


def test_it_learns_to_find_people_and_its_curve_is_box_ap(cli, run, data, tmp_path):
    predict(run, data, tmp_path / "predicted.json")
    cli("detect", run, run, data, "--suppression", "linear", "--out", tmp_path / "detected.json")
    predicted = evaluate(data, tmp_path / "predicted.json", "boxes").metrics
    assert predicted["ap50"] > 30
    assert evaluate(data, tmp_path / "detected.json", "boxes").metrics["ap50"] > 30
    curve = json.loads((run / "run.json").read_text())["history"]
    assert curve[-1]["ap"] == pytest.approx(predicted["ap"], abs=0.01)


def test_one_member_gives_what_torchvisions_heads_do(run, images):
    found = load_detector(run, "32")(images)
    compared = 0
    for image, boxes, poses in zip(
        images, found, load_estimator(run, None, "32")(images), strict=True
    ):
        # The two clip at different edges: the image's, and the padded input's.
        assert boxes[0, 4] == pytest.approx(poses.scores[0], abs=1e-4)
        inside = (poses.boxes[0] > 3) & (poses.boxes[0] < np.subtract(image.shape[1::-1] * 2, 3))
        assert boxes[0, :4][inside] == pytest.approx(poses.boxes[0][inside], abs=0.01)
        compared += inside.sum()
    assert compared > 16


def test_an_ensemble_averages_every_head_over_the_pooled_proposals(run, images):
    settings, image = DetectorSettings(str(run)), images[0]
    trained = load_estimator(run, precision="32")
    # Another size, and a head that is sure of every proposal and moves none.
    yes = load_estimator(run, 96, "32")
    for weights in yes.network.boxes.box_predictor.parameters():
        weights.data.zero_()
    yes.network.boxes.box_predictor.cls_score.bias.data[1] = 50
    first, second = RCNNDetector(settings, [trained]), RCNNDetector(settings, [yes])
    both = RCNNDetector(settings, [trained, yes])

    own = first.propose(image)
    assert np.array_equal(both.propose(image), np.vstack([own, second.propose(image)]))
    pooled = both.candidates(image)
    expected = (first.candidates(image) + np.insert(own, 4, 1, axis=1)) / 2
    assert pooled[: len(own)] == pytest.approx(expected, abs=1e-3)
    assert 0.5 <= pooled[len(own) :, 4].min() < 0.9  # The first head judged the others too.

    twins = load_detector(DetectorSettings((str(run), str(run / "model.ckpt"))), "32")
    assert twins([image])[0] == pytest.approx(first([image])[0], abs=1e-3)


def test_settings_choose_among_the_boxes(run, data, images):
    plain = DetectorSettings(str(run), min_score=0.01)

    def boxes(**settings):
        return load_detector(replace(plain, **settings))(images)

    for suppression in "linear", "gaussian":
        soft = boxes(suppression=suppression)
        assert sum(map(len, soft)) > sum(map(len, boxes()))
        assert all((np.diff(rows[:, 4]) <= 0).all() for rows in soft)
        assert score_boxes(read_split(data, "val"), soft).metrics["ap50"] > 30
    assert max(map(len, boxes(max_people=1))) == 1
    assert np.vstack(boxes(min_score=0.6))[:, 4].min() >= 0.6


def test_proposals_are_as_many_as_asked_and_cover_the_people(run, data, images):
    truth = read_split(data, "val")
    few, many = (load_detector(DetectorSettings(str(run), proposals=count)) for count in (3, 2000))
    assert few.propose(images[0]).shape == (3, 4)
    assert len(many.propose(images[0])) > HEADS["proposals"]
    best = [
        box_iou(truth.people_in(row).boxes[:, None], many.propose(image)).max(axis=1)
        for row, image in enumerate(images)
    ]
    assert np.mean(np.concatenate(best) > 0.5) > 0.8


def test_the_torchmetric_counts_a_repeated_image_once(run, data, images):
    truth, poses = read_split(data, "val"), load_estimator(run)(images)
    metric = PoseScore(truth, "boxes")
    metric.update(range(len(truth)), poses)
    metric.update([0], poses[:1])
    assert metric.compute()["ap"] == score(truth, poses, "boxes").metrics["ap"] > 0


def test_one_hot_targets_give_the_papers_loss(data):
    _, batch = few_images(data, COCO, count=2)
    heads = RCNNHeads(**HEADS, keypoint_width=8, keypoint_dilations=(1,), keypoint_cells=28)

    def loss(**settings):
        torch.manual_seed(0)
        module = MaskRCNN(COCO, Trunk(**TRUNK), heads=heads, keypoint_regions=2, **settings)
        return module.losses(batch)["keypoint"].item()

    # It is the same cell however wide the Gaussian.
    assert loss(one_hot=True) == loss(one_hot=True, sigma=0.2) != loss(sigma=0.2)


def test_mask_rcnn_serves_as_a_detector_too(images):
    estimator = small_module("mask-rcnn", COCO).eval().estimator(96, "32")
    (boxes,) = RCNNDetector(DetectorSettings("any"), [estimator])(images[:1])
    assert len(boxes) and boxes.shape[1] == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "nowhere"}, "nowhere: there is no such file"),
        ({"source": ()}, "needs a source"),
        ({"suppression": "soft"}, "one of nms, linear, gaussian"),
        ({"min_score": 2}, "from 0 to 1"),
        ({"max_people": 0}, "max_people must be above 0"),
        ({"weights": "model.pth"}, "takes no `weights`"),
        ({"source": ("hf:a/b", "hf:a/c")}, "an ensemble pools proposals"),
    ],
)
def test_mistakes_are_named(run, settings, message):
    with pytest.raises(InputError, match=message):
        load_detector(DetectorSettings(**{"source": str(run)} | settings))


def test_detect_overwrites_neither_labels_nor_the_model(run, data):
    labels = next(data.glob("annotations/*val*.json"))
    for out, message in (labels, "overwritten"), (run / "model.ckpt", "must end in"):
        before = out.read_bytes()
        with pytest.raises(InputError, match=message):
            detect(run, data, out)
        assert out.read_bytes() == before
