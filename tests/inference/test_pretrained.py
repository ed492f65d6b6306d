"""The pretrained models, on seeded weights of their architectures, against their own libraries."""

import json
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pytest
import torch
import torchvision
import transformers
from torchvision.models.detection import keypointrcnn_resnet50_fpn

from posearena import InputError, load_estimator, predict
from posearena.formats.images import write_image
from posearena.inference.pretrained import is_pretrained, keypoint_rcnn
from posearena.structures import COCO

IMAGE = np.random.default_rng(0).integers(0, 256, (75, 110, 3), np.uint8)


@pytest.fixture(scope="module")
def rcnn(tmp_path_factory):
    """torchvision's network, and the folder of its weights."""
    torch.manual_seed(0)
    network = keypointrcnn_resnet50_fpn(weights_backbone=None, min_size=64, max_size=64).eval()
    for name, weights in network.named_parameters():
        if name.endswith("bn3.weight"):  # Or the activations double with every block.
            weights.data *= 0.1
    # Boxes grow until they fill the image, so that suppression leaves few for the slow last head.
    network.roi_heads.box_predictor.bbox_pred.bias.data[6:] = 9
    folder = tmp_path_factory.mktemp("rcnn")
    torch.save(network.state_dict(), folder / "weights.pth")
    with torch.inference_mode():
        (expected,) = network([torchvision.transforms.functional.to_tensor(IMAGE)])
    return {name: values.numpy() for name, values in expected.items()}, folder


def test_keypoint_rcnn_gives_torchvisions_poses_with_its_own_boxes_or_given_ones(rcnn):
    expected, folder = rcnn
    estimator = load_estimator(f"keypoint-rcnn:{folder}", 64)
    (found,) = estimator([IMAGE])
    (again,) = estimator([IMAGE], [found.scored_boxes])
    assert estimator.skeleton == COCO and len(expected["scores"]) > 0
    for poses in found, again:
        assert poses.scores == pytest.approx(expected["scores"], abs=1e-5)
        assert poses.boxes == pytest.approx(expected["boxes"], abs=1e-3)
        assert poses.joints == pytest.approx(expected["keypoints"][..., :2], abs=1e-3)
        assert poses.joint_scores == pytest.approx(
            1 / (1 + np.exp(-expected["keypoints_scores"])), abs=1e-4
        )
    assert len(estimator([IMAGE], [np.zeros((0, 5))])[0]) == 0


def test_predict_by_name_takes_the_downloaded_weights(rcnn, tmp_path, monkeypatch):
    expected, folder = rcnn
    download = Mock(return_value=torch.load(folder / "weights.pth"))
    monkeypatch.setattr(type(keypoint_rcnn.WEIGHTS), "get_state_dict", download)
    write_image(tmp_path / "photo.png", IMAGE)
    predict(
        "keypoint-rcnn", tmp_path / "photo.png", tmp_path / "poses.json", input_size=64, min_score=0
    )
    results = json.loads((tmp_path / "poses.json").read_text())
    assert results[0]["score"] == pytest.approx(expected["scores"][0], abs=1e-3)
    assert len(results[0]["keypoints"]) == 3 * len(COCO)


def test_a_failed_download_says_how_to_go_on(monkeypatch):
    offline = Mock(side_effect=URLError("no route"))
    monkeypatch.setattr(type(keypoint_rcnn.WEIGHTS), "get_state_dict", offline)
    monkeypatch.setattr(transformers.VitPoseForPoseEstimation, "from_pretrained", offline)
    with pytest.raises(InputError, match=r"no route.*\.pth elsewhere.*keypoint-rcnn:FILE"):
        load_estimator("keypoint-rcnn")
    with pytest.raises(InputError, match=r"no route.*hf download usyd-community/vitpose-base"):
        load_estimator("vitpose")


def test_wrong_weights_are_named(tmp_path):
    with pytest.raises(InputError, match=r"holds 0 \.pth"):
        load_estimator(f"keypoint-rcnn:{tmp_path}")
    (tmp_path / "a.pth").write_text("not weights")
    with pytest.raises(InputError, match=r"a\.pth is damaged"):
        load_estimator(f"keypoint-rcnn:{tmp_path}")


def test_a_run_of_the_same_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vitpose").mkdir()
    assert is_pretrained("vitpose") and not is_pretrained("runs/vitpose")
    (tmp_path / "vitpose" / "model.ckpt").touch()
    assert not is_pretrained("vitpose")


def saved_vitpose(folder, experts=1):
    torch.manual_seed(0)
    trunk = transformers.VitPoseBackboneConfig(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, out_indices=[1],
        num_experts=experts, part_features=8,
    )  # fmt: skip
    # As the published configs spell them: `Nose`, `L_Eye`, `R_Eye`.
    names = [joint.replace("left", "l").replace("right", "r").title() for joint in COCO.joints]
    config = transformers.VitPoseConfig(backbone_config=trunk, id2label=dict(enumerate(names)))
    model = transformers.VitPoseForPoseEstimation(config).eval()
    processor = transformers.VitPoseImageProcessor(image_mean=[0.4, 0.5, 0.6])
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("experts", [1, 3])
@torch.inference_mode()
def test_vitpose_gives_the_librarys_heatmaps(tmp_path, experts):
    model, processor = saved_vitpose(tmp_path, experts)
    estimator = load_estimator(f"vitpose:{tmp_path}", precision="32", device="cpu")
    assert estimator.skeleton == COCO
    crop = np.random.default_rng(0).integers(0, 256, (256, 192, 3), np.uint8)
    inputs = processor(crop, [[[0, 0, 1, 1]]], do_affine_transform=False, return_tensors="pt")
    expected = model(**inputs, dataset_index=torch.tensor([0])).heatmaps
    assert torch.allclose(
        estimator.run_network(torch.tensor(crop[None]), None), expected, atol=1e-4
    )
    (poses,) = estimator([IMAGE], [np.array([[5, 5, 50, 70, 0.9]])])
    assert len(poses) == 1 and poses.present.all()


def test_vitpose_puts_joints_where_the_librarys_processor_does(tmp_path):
    """A perfect network stands in: its heatmaps are the crop's red, on ViTPose's grid."""

    def perfect(pixel_values, **_):
        red = pixel_values[:, :1] * processor.image_std[0] + processor.image_mean[0]
        maps = torch.nn.functional.interpolate(red, (64, 48), mode="bilinear", align_corners=True)
        return SimpleNamespace(heatmaps=maps.repeat(1, len(COCO), 1, 1))

    _, processor = saved_vitpose(tmp_path)
    estimator = load_estimator(f"vitpose:{tmp_path}", precision="32", device="cpu")
    estimator.network.model.forward = perfect
    rows, columns = np.mgrid[:400, :420]
    for x, y in (83.3, 66.6), (321.0, 349.2):  # Near the corners, where a wrong grid errs most.
        spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 12**2))
        image = np.dstack([spot, 0 * spot, 0 * spot]).round().astype(np.uint8)
        boxes = [[[80, 60, 245, 295]]]
        maps = perfect(**processor(image, boxes, return_tensors="pt"))
        expected = processor.post_process_pose_estimation(maps, boxes)[0][0]
        (poses,) = estimator([image], [np.array([[80, 60, 325, 355, 1]])])
        assert poses.joints[0] == pytest.approx(expected["keypoints"].numpy(), abs=0.3)
        assert poses.joints[0, 0] == pytest.approx([x, y], abs=0.3)
        assert poses.joint_scores[0] == pytest.approx(expected["scores"].numpy(), abs=0.1)
