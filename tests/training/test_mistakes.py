"""Ordinary mistakes, and unusual but valid input."""

import json
import shutil

import pytest

import posearena
from posearena.errors import InputError
from posearena.formats import read_split, write_annotations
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
        ({"trunk.name": "vit_tiny_patch16_224", "trunk.neck": "fpn"}, "pictures of any size"),
    ],
)
def test_a_setting_that_cannot_work_is_named(datasets, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        posearena.fit("demo", tmp_path, datasets["coco"], BRIEF | overrides, "gpn")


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


def test_labels_that_share_no_joint_with_the_model_are_refused(model, data, tmp_path):
    content = json.loads((data / VAL).read_text())
    content["categories"][0]["keypoints"] = [f"point {n}" for n in range(17)]
    (data / VAL).write_text(json.dumps(content))
    with pytest.raises(InputError, match="matched by name"):
        posearena.predict(model, data, tmp_path / "out.json")
    with pytest.raises(InputError, match="matched by name"):
        posearena.fit("demo", tmp_path / "run", data, BRIEF, "gpn")
