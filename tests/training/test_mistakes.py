"""Ordinary mistakes, and unusual but valid input."""

import json
import shutil

import pytest
import torch

import posearena
from posearena.distributed.ranks import Ranks
from posearena.errors import InputError
from posearena.formats import read_split, write_annotations
from posearena.recipes.reading import load_recipe
from posearena.structures import Skeleton
from posearena.training.folder import RunFolder
from tests.builders import MODELS, NARROW, SMALL_RCNN

BRIEF = {"budget.steps": 2, "data.input_size": 64, "data.crop_size": 64, "data.batch_size": 4}
BRIEF |= {"data.curve_images": 1}
VAL = "annotations/person_keypoints_val.json"


@pytest.fixture
def data(datasets, tmp_path):
    return shutil.copytree(datasets["coco"], tmp_path / "data")


@pytest.fixture(scope="module")
def model(datasets, tmp_path_factory):
    return posearena.fit("demo", tmp_path_factory.mktemp("run"), datasets["coco"], BRIEF, "gpn")


@pytest.mark.parametrize(
    "pair", ["leftpaw rightpaw", "lheel rheel", "LF_paw RF_paw", "legL1 legR1", "earleft earright"]
)
def test_sides_are_paired_however_they_are_spelt(pair):
    assert Skeleton.from_names(["tail", *pair.split(), "rear"]).mirror.tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize("name", MODELS)
def test_a_skeleton_of_one_joint_trains_with_clipped_gradients(data, tmp_path, name):
    for split in "train", "val":
        labels = read_split(data, split).converted(Skeleton.from_names(["nose"]))
        write_annotations(data / f"annotations/person_keypoints_{split}.json", labels)
    overrides = BRIEF | {"trainer.gradient_clip_val": 1, "trainer.precision": "bf16-mixed"}
    overrides |= NARROW | ({"model": SMALL_RCNN} if name == "mask-rcnn" else {})
    model = posearena.fit("demo", tmp_path / "run", data, overrides, name)
    assert posearena.load_estimator(model).skeleton.joints == ("nose",)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.init_args.stacks": 0}, "stacks must be above 0"),
        ({"model.init_args.decoder.max_people": -1}, "max_people"),
        ({"trainer.min_epochs": 1}, "set a budget"),
        ({"trainer.accelerator": "tpuu"}, "tpuu"),
        ({"trainer.max_epoch": 1}, "max_epoch"),
        ({"trunk.name": "vit_tiny_patch16_224"}, "dynamic_img_size"),
    ],
)
def test_a_setting_that_cannot_work_is_named(datasets, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        posearena.fit("demo", tmp_path, datasets["coco"], BRIEF | overrides, "gpn")


def test_another_trunk_does_not_inherit_the_recipes_options():
    assert load_recipe("demo", {"trunk.name": "resnet18"})["gpn"].trunk.options == {}


def test_a_missing_validation_picture_is_found_before_training(data, tmp_path):
    max((data / "val").iterdir()).unlink()
    with pytest.raises(InputError, match="validation split lacks 1 of its pictures"):
        posearena.fit("demo", tmp_path / "run", data, BRIEF, "gpn")


def test_a_loader_workers_complaint_comes_without_its_traceback(data, tmp_path):
    for picture in (data / "train").iterdir():
        picture.write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"\A\S+jpg: this is not a picture.*\Z"):
        posearena.fit("demo", tmp_path / "run", data, BRIEF | {"data.workers": 1}, "gpn")


def test_a_second_job_in_one_folder_is_refused(datasets, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(InputError, match="still training"):
        posearena.fit("demo", tmp_path, datasets["coco"], BRIEF, "gpn")


def test_a_launchers_processes_must_match_the_devices(monkeypatch):
    given = {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="2 processes were started"):
        Ranks({"accelerator": "cpu"})


@pytest.mark.parametrize(("name", "labels"), [("coco", VAL), ("posetrack", "annotations/val")])
def test_predicting_on_a_dataset_never_replaces_its_labels(model, datasets, tmp_path, name, labels):
    data = shutil.copytree(datasets[name], tmp_path / "data")
    with pytest.raises(InputError, match="would be overwritten"):
        posearena.predict(model, data, data / labels)
    for _ in range(2):  # Earlier results may be replaced.
        posearena.predict(model, data, tmp_path / "results")


def test_a_dataset_with_its_pictures_beside_the_labels_is_a_dataset(model, data, tmp_path):
    (flat := tmp_path / "flat").mkdir()
    for split in "train", "val":
        shutil.copytree(data / split, flat, dirs_exist_ok=True)
        shutil.copy(data / f"annotations/person_keypoints_{split}.json", flat / f"{split}.json")
    with pytest.raises(InputError, match="drawings go into a folder"):
        posearena.predict(model, flat, tmp_path / "out.json", draw=tmp_path / "drawn.mp4")


def test_labels_that_share_no_joint_with_the_model_are_refused(model, data, tmp_path):
    content = json.loads((data / VAL).read_text())
    content["categories"][0]["keypoints"] = [f"point {n}" for n in range(17)]
    (data / VAL).write_text(json.dumps(content))
    with pytest.raises(InputError, match="matched by name"):
        posearena.predict(model, data, tmp_path / "out.json")
    with pytest.raises(InputError, match="matched by name"):
        posearena.fit("demo", tmp_path / "run", data, BRIEF, "gpn")


def test_a_checkpoint_that_lacks_a_weight_is_named(model, tmp_path):
    content = torch.load(model, weights_only=True)
    content["state_dict"].popitem()
    torch.save(content, tmp_path / "short.ckpt")
    with pytest.raises(InputError, match=r"short\.ckpt: the checkpoint does not fit"):
        posearena.load_estimator(tmp_path / "short.ckpt")
