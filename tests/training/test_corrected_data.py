"""What `fit` decides from the labels, and what it does when they are corrected."""

import json
import os
import shutil

import numpy as np
import pytest
import torch

import posearena
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError
from posearena.formats.images import read_image, write_image
from posearena.structures import COCO
from tests.builders import GERMAN

RECIPE = {
    "model": {"class_path": "posearena.lightning_modules.GPN"},
    "trunk": {"name": "test_resnet", "width": 16, "pretrained": False},
    "data": {"dataset": "coco", "input_size": 64, "crop_size": 64, "batch_size": 2},
    "budget": {"steps": 2},
}


@pytest.fixture
def data(datasets, tmp_path):
    return shutil.copytree(datasets["coco"], tmp_path / "data")


@pytest.fixture
def fit(data, tmp_path):
    (recipe := tmp_path / "recipe.json").write_text(json.dumps(RECIPE))

    def run(out="run", data=data, **overrides):
        overrides = {key.replace("__", "."): value for key, value in overrides.items()}
        return posearena.fit(recipe, tmp_path / out, data, overrides | {"data.curve_images": 1})

    return run


def edit(data, part, splits=("train",), **changes):
    """Change the first record of a list in the annotation files."""
    for path in (data / f"annotations/person_keypoints_{split}.json" for split in splits):
        content = json.loads(path.read_text())
        content[part][0] |= changes
        path.write_text(json.dumps(content))


def test_each_correction_is_named_and_a_copy_is_none(fit, data, datasets, tmp_path):
    stored = fit().read_bytes()
    picture = min((data / "train").iterdir())

    def repaint():
        status = picture.stat()
        write_image(picture, 255 - read_image(picture))
        os.utime(picture, ns=(status.st_atime_ns, status.st_mtime_ns))

    corrections = {
        "limbs": lambda: edit(data, "categories", skeleton=[[1, 2]]),
        "flip pairs": lambda: edit(data, "categories", flip_pairs=[[1, 2]]),
        "boxes": lambda: edit(data, "annotations", bbox=[1, 1, 100, 90]),
        "areas": lambda: edit(data, "annotations", area=999),
        "crowds": lambda: edit(data, "annotations", iscrowd=1),
        "pictures": repaint,
    }
    for name, correct in corrections.items():
        correct()
        with pytest.raises(InputError, match=f"the training {name} of coco have changed"):
            fit()
        shutil.copytree(datasets["coco"], data, dirs_exist_ok=True)
    assert fit(data=shutil.copytree(data, tmp_path / "elsewhere")).read_bytes() == stored


def test_a_run_of_format_2_knows_its_limbs_and_gets_a_threshold(fit, data, datasets):
    model = fit()
    content, record = (
        torch.load(model),
        json.loads((path := model.with_name("run.json")).read_text()),
    )
    del content["min_score"], content["skeleton"]["flip_pairs"], record["fingerprints"]
    for recipe in content, record["recipe"]:
        recipe["model"]["init_args"]["decoder"]["max_people"] = 64
    torch.save(content | {"format_version": 2}, model)
    path.write_text(json.dumps(record | {"format_version": 2}))

    edit(data, "categories", skeleton=[[1, 2]])
    with pytest.raises(InputError, match="the training limbs have changed"):
        fit()
    upgraded = Checkpoint.load(fit(data=datasets["coco"]))
    assert upgraded.min_score and upgraded.module().decoder.max_people is None
    torch.testing.assert_close(upgraded.state_dict, content["state_dict"], rtol=0, atol=0)


def test_another_checkpoint_under_the_same_name_is_another_start(fit, tmp_path):
    start = shutil.copy(fit("first"), tmp_path / "start.ckpt")
    fit(init=str(start))
    shutil.copy(fit("second", seed=1), start)
    with pytest.raises(InputError, match="the checkpoint of init has other weights"):
        fit(init=str(start))


def test_sides_that_are_not_known_are_never_mirrored(fit, data, capfd):
    edit(data, "categories", ("train", "val"), keypoints=GERMAN)
    model, plain = fit(), fit("plain", data__augmentation__mirror=False)
    assert "Pictures are not mirrored" in capfd.readouterr().err
    torch.testing.assert_close(*(Checkpoint.load(path).state_dict for path in (model, plain)))
    assert not posearena.load_estimator(model).testing.mirror
    with pytest.raises(InputError, match="no joints are known as left and right"):
        posearena.load_estimator(model, mirror=True)
    assert "not mirrored" in posearena.check(data).splits["train"].notes[-1]
    assert posearena.load_estimator(fit("asked", data__augmentation__mirror=True)).testing.mirror


def test_declared_sides_train_as_english_ones_do(fit, data):
    english = fit("english")
    sigmas, order = list(COCO.sigmas), COCO.mirror.tolist()
    edit(data, "categories", ("train", "val"), keypoints=GERMAN, flip_idx=order, sigmas=sigmas)
    german = fit()
    torch.testing.assert_close(*(Checkpoint.load(path).state_dict for path in (english, german)))
    estimator = posearena.load_estimator(german)
    assert estimator.testing.mirror and estimator.skeleton.mirror.tolist() == order


def test_the_threshold_owes_nothing_to_the_validation_split(fit, data):
    settings = {"budget__steps": 40, "data__batch_size": 8, "optimizer__learning_rate": 0.01}
    first = Checkpoint.load(fit(**settings)).min_score
    for picture in (data / "val").iterdir():
        write_image(picture, np.zeros_like(read_image(picture)))
    assert Checkpoint.load(fit("blind", **settings)).min_score == first is not None
