import csv
import errno
import json
import os
import signal
from pathlib import Path

import pytest
import torch

import posearena
from posearena.errors import InputError
from posearena.lightning_modules import GPN
from posearena.recipes.reading import read_recipe
from posearena.training.folder import RunFolder
from tests.builders import SMALL_RCNN
from tests.jobs import kill_once, start, wandb_sessions, weights


def test_a_killed_run_ends_with_the_same_weights_in_the_same_wandb_run(
    cli, curriculum, datasets, data_options, tmp_path
):
    # Mask R-CNN, because it also draws random numbers in its steps.
    changes = {"model": SMALL_RCNN, "save_seconds": 0.1}
    recipe, out = tmp_path / "rcnn.json", tmp_path / "killed"
    recipe.write_text(json.dumps(read_recipe(curriculum) | changes))
    posearena.fit(recipe, tmp_path / "whole", datasets)

    command = "fit", recipe, *data_options, "--out", out, "--wandb"
    kill_once(out / "resume-video.ckpt", start(*command))
    assert not (out / "model.ckpt").exists()
    log = cli(*command).stderr

    assert "Resuming rcnn (video)" in log and "(coco)" not in log
    torch.testing.assert_close(weights(out), weights(tmp_path / "whole"), rtol=0, atol=0)
    assert not list(out.glob("resume-*"))
    run_id = RunFolder(out).read().wandb_id
    assert [path.stem for path in out.glob("wandb/*-run-*/*.wandb")] == [f"run-{run_id}"] * 2
    resumed = wandb_sessions(out)[-1]
    assert {record.run.run_id for record in resumed if record.HasField("run")} == {run_id}
    steps = [
        json.loads(item.value_json)
        for record in resumed
        for item in record.history.item
        if item.nested_key == ["trainer/global_step"]
    ]
    assert min(steps) > 10 and max(steps) == 40

    rows = [
        row
        for path in out.glob("logs/*/metrics.csv")
        for row in csv.DictReader(path.read_text().splitlines())
    ]
    assert all(row["stage"] == ("coco" if int(row["step"]) <= 10 else "video") for row in rows)
    for series, stage in ("val/coco/ap", "coco"), ("val/ap", "video"):
        assert {row["stage"] for row in rows if row.get(series)} == {stage}


def test_a_stopped_comparison_goes_on_with_the_model_it_was_training(
    curriculum, datasets, data_options, tmp_path, capfd
):
    recipe, out = tmp_path / "two.json", tmp_path / "out"
    content = read_recipe(curriculum) | {"models": {"a": {}, "b": {}}, "save_seconds": 0.05}
    recipe.write_text(json.dumps(content))
    posearena.fit(recipe, out / "a", datasets, model="a")
    kill_once(out / "b/resume-video.ckpt", start("compare", recipe, *data_options, "--out", out))
    capfd.readouterr()

    comparison = posearena.compare(recipe, out, datasets)

    log = capfd.readouterr().err
    assert "Resuming b (video)" in log and "Training" not in log
    assert [model.steps for model in comparison.models] == [40, 40]
    assert list(comparison.models[0].curves) == ["coco", "posetrack"]
    assert "a, on posetrack" in (out / "report.html").read_text()
    torch.testing.assert_close(weights(out / "a"), weights(out / "b"), rtol=0, atol=0)


@pytest.fixture
def at_step(monkeypatch):
    """Have something happen to GPN's losses from its 5th step on."""

    def arrange(event):
        losses = GPN.losses

        def eventful(module, batch):
            found = losses(module, batch)
            return event(found) or found if module.global_step >= 5 else found

        monkeypatch.setattr(GPN, "losses", eventful)

    return arrange


def assert_last_good_state_remains(out):
    state = torch.load(out / "resume-coco.ckpt", weights_only=True)
    assert state["global_step"] == 5
    assert all(tensor.isfinite().all() for tensor in state["state_dict"].values())
    assert [path.name for path in out.glob("*.ckpt")] == ["resume-coco.ckpt"]
    assert len(posearena.load_estimator(out / "resume-coco.ckpt").skeleton) == 17


OFTEN = {"save_seconds": 0, "stages.coco.budget.steps": 100}


def test_a_lasting_nan_stops_the_run(at_step, curriculum, datasets, tmp_path):
    at_step(lambda losses: {"loss": sum(losses.values()) * torch.nan})
    with pytest.raises(InputError, match="not been a number"):
        posearena.fit(curriculum, tmp_path, datasets, OFTEN)
    assert_last_good_state_remains(tmp_path)


def test_a_full_disk_stops_the_run(at_step, curriculum, datasets, tmp_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    at_step(lambda _: monkeypatch.setattr(Path, "write_bytes", write_half))
    with pytest.raises(OSError, match=r"No space left.*resume-coco\.ckpt"):
        posearena.fit(curriculum, tmp_path, datasets, OFTEN)
    assert_last_good_state_remains(tmp_path)


def test_pre_emption_is_not_reported_as_success(at_step, curriculum, datasets, tmp_path):
    at_step(lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        posearena.fit(curriculum, tmp_path, datasets, OFTEN)


def test_a_finished_run_is_kept_and_other_work_in_its_folder_is_refused(
    curriculum, datasets, tmp_path
):
    model = posearena.fit(curriculum, tmp_path, datasets, {"budget.minutes": 0.01})
    written = model.stat().st_mtime_ns
    assert RunFolder(tmp_path).read().train_seconds >= 0.6
    posearena.fit(curriculum, tmp_path, datasets, {"budget.minutes": 0.01, "data.workers": 1})
    with pytest.raises(InputError, match=r"budget\.minutes was 0\.01 and is now 2"):
        posearena.fit(curriculum, tmp_path, datasets, {"budget.minutes": 2})
    with pytest.raises(InputError, match="labels of coco have changed"):
        other = datasets | {"coco": datasets["posetrack"]}
        posearena.fit(curriculum, tmp_path, other, {"budget.minutes": 0.01})
    assert model.stat().st_mtime_ns == written
