"""Runs and checkpoints of format 1, and changing `testing` on a finished run."""

import json
import sys
from contextlib import suppress

import pytest
import torch

import posearena
from posearena import migration
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError
from posearena.lightning_modules import GPN
from posearena.settings import flatten, nested
from posearena.training.folder import RunFolder

RECIPE = {
    "model": {"class_path": "posearena.lightning_modules.GPN"},
    "trunk": {"name": "test_resnet", "width": 16, "pretrained": False},
    "data": {"dataset": "coco", "input_size": 64, "crop_size": 64, "batch_size": 2, "workers": 0},
    "budget": {"steps": 3},
    "save_seconds": 0,
}
# Every setting that format 1 stored for GPN, where it is not among RECIPE's.
DECODER = {"threshold": 0.15, "max_people": 64, "cut": 1.0, "cut_pixels": 6.0}
TARGETS = {"sigma": 0.06, "min_sigma": 0.8, "max_sigma": 2.0}
MODEL = {"stacks": 1, "offset_weight": 0.5, "targets": TARGETS, "decoder": DECODER}
OTHERS = {
    *(f"optimizer.{key}" for key in ("learning_rate", "weight_decay", "warm_up", "decay")),
    *(f"data.augmentation.{key}" for key in ("zoom", "degrees", "shift", "mirror", "colour")),
}
OLD_KEYS = OTHERS | dict(flatten(RECIPE | {"model": RECIPE["model"] | {"init_args": MODEL}})).keys()


@pytest.fixture
def fit(datasets, tmp_path):
    (recipe := tmp_path / "recipe.json").write_text(json.dumps(RECIPE))

    def run(**overrides):
        overrides = {key.replace("__", "."): value for key, value in overrides.items()}
        overrides["data.curve_images"] = 1
        return posearena.fit(recipe, tmp_path / "run", datasets["coco"], overrides)

    return run


def as_format_1(folder):
    """Take out of a run's files all that was added since."""
    record = json.loads((folder / "run.json").read_text())
    kept = OLD_KEYS | {"data.curve_images"}
    recipe = nested({key: value for key, value in flatten(record["recipe"]) if key in kept})
    (folder / "run.json").write_text(json.dumps(record | {"recipe": recipe, "format_version": 1}))
    for path in folder.glob("*.ckpt"):
        content = torch.load(path) | {"format_version": 1, "model": recipe["model"]}
        del content["testing"]
        torch.save(content, path)


def test_an_old_run_is_left_alone_and_unmirrored_until_asked(fit):
    model = fit()
    assert posearena.load_estimator(model).testing.mirror
    as_format_1(model.parent)
    stored = model.read_bytes()
    assert fit().read_bytes() == stored and not posearena.load_estimator(model).testing.mirror
    torch.testing.assert_close(
        GPN.load_from_checkpoint(model).state_dict(), Checkpoint.load(model).state_dict
    )
    with pytest.raises(InputError, match=r"optimizer\.name was adamw and is now sgd"):
        fit(optimizer__name="sgd")

    weights = Checkpoint.load(model).state_dict
    fit(testing__mirror=True, testing__scales=[1, 2])
    testing = posearena.load_estimator(model).testing
    assert testing.mirror and testing.scales == (1, 2)
    torch.testing.assert_close(Checkpoint.load(model).state_dict, weights, rtol=0, atol=0)
    with pytest.raises(InputError, match=r"testing\.stage is 5"):
        fit(testing__stage=5)
    assert posearena.load_estimator(model).testing == testing


def test_an_old_run_resumes_with_the_old_value_of_a_newer_setting(
    fit, tmp_path, monkeypatch, capfd
):
    losses = GPN.losses

    def interrupted(module, batch):
        if module.global_step == 2:
            raise InterruptedError
        return losses(module, batch)

    with monkeypatch.context() as patch, suppress(InterruptedError):
        patch.setattr(GPN, "losses", interrupted)
        fit(optimizer__name="adamw")
    as_format_1(folder := tmp_path / "run")
    monkeypatch.setitem(migration.ADDED, "data.augmentation.turned", 0.25)
    monkeypatch.setitem(migration.ADDED_TO_MODELS, "GPN", {"decoder.inference": "none"})
    assert posearena.load_estimator(folder / "resume-train.ckpt").decoder.inference == "none"
    decoder = GPN.load_from_checkpoint(folder / "resume-train.ckpt").decoder
    assert (decoder.inference, decoder.max_people) == ("none", None)

    model = fit()

    assert "Resuming" in capfd.readouterr().err and RunFolder(folder).read().steps == 3
    assert posearena.load_estimator(model).decoder.inference == "none"
    assert RunFolder(folder).read().full_recipe()["data"]["augmentation"]["turned"] == 0.25
    assert fit() == model


def test_old_values_reach_every_stage_and_no_plugin_of_the_same_name():
    ours = {"model": {"class_path": "posearena.lightning_modules.MaskRCNN"}, "stages": [{}]}
    old = {"name": "adamw", "transformer_rate": 1, "layer_decay": 1, "wide_rate": 1}
    assert migration.upgraded(ours, 1)["stages"] == [{"optimizer": old}]
    assert migration.upgraded(ours, 1)["model"]["init_args"] == {"max_oks": 1}
    theirs = {"class_path": "theirs.MaskRCNN"}
    assert migration.upgraded({"model": theirs}, 1)["model"] == theirs


def test_reading_a_runs_record_imports_nothing_that_it_names(fit):
    folder = RunFolder(fit().parent)
    record = folder.read()
    assert record.full_recipe() == record.recipe
    record.recipe["trunk"]["options"] = {"layer": {"class_path": "tabnanny.Whitespace"}}
    assert record.full_recipe()["trunk"] == record.recipe["trunk"]
    assert "tabnanny" not in sys.modules


def test_a_model_that_never_saw_a_mirrored_picture_is_not_mirrored(fit):
    assert not posearena.load_estimator(fit(data__augmentation__mirror=False)).testing.mirror
