"""What Lightning's own guides show, on these modules."""

import gc
import json
import re
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.tuner import Tuner

from posearena import load_estimator
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.datamodules import DataSettings, PoseDataModule
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats.images import read_listed_image
from posearena.lightning_modules import GPN, schedule
from posearena.metrics import score
from posearena.networks.trunks import Trunk
from tests.builders import PARADIGMS, paradigm

pytestmark = pytest.mark.filterwarnings("ignore")
SETTINGS = DataSettings(input_size=64, crop_size=64, batch_size=4, curve_images=2)
TRUNK = Trunk("test_resnet", 16, pretrained=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    generate(folder, "coco", Scenes(train=8, val=5, size=(96, 96), people=(1, 1)))
    return folder


@pytest.fixture
def data(folder):
    return PoseDataModule.from_folder(folder, SETTINGS)


@pytest.fixture
def trainer(tmp_path):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    plain = {"accelerator": "cpu", "default_root_dir": tmp_path, "num_sanity_val_steps": 0}
    return lambda **settings: Trainer(**plain | quiet | settings)


class Rates(Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_start(self, trainer, *_):
        self.seen.append(trainer.optimizers[0].param_groups[0]["lr"])


def rates(trainer, module, data, **settings):
    trainer(callbacks=[seen := Rates()], limit_val_batches=0, **settings).fit(module, data)
    return np.array(seen.seen) / module.learning_rate


@pytest.mark.parametrize("name", PARADIGMS)
def test_fit_validate_test_predict_and_checkpoints(name, data, trainer, tmp_path):
    module, best = paradigm(name), ModelCheckpoint(tmp_path, monitor="val/ap", mode="max")
    stopping, monitor = EarlyStopping("val/ap", 101, 1, mode="max"), LearningRateMonitor("step")
    logging = {"logger": CSVLogger(tmp_path), "log_every_n_steps": 1}
    trainer = trainer(max_epochs=9, callbacks=[best, stopping, monitor], **logging)
    trainer.fit(module, data)
    assert trainer.current_epoch == 2
    assert next(iter(monitor.lrs.values()))[1] == module.learning_rate

    (found,) = trainer.predict(module, data, ckpt_path="best")
    assert found.rows == list(range(5))
    rebuilt = type(module).load_from_checkpoint(best.best_model_path).eval()
    assert vars(rebuilt)["_arguments"] == vars(module)["_arguments"]
    images = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    torch.testing.assert_close(rebuilt.state_dict(), module.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(rebuilt(images), module.eval()(images))
    estimator = load_estimator(best.best_model_path, precision="32", mirror=False)
    boxes = data.val.true_boxes()[:1] if estimator.needs_boxes else None
    (poses,) = estimator([read_listed_image(data.val, 0)], boxes)
    np.testing.assert_allclose(poses.scores[:1], found.poses[0].scores[:1], rtol=1e-3)


def test_validate_and_test_score_the_whole_split(compared, scenes, trainer):
    module = GPN.load_from_checkpoint(compared / "gpn/model.ckpt")
    data = PoseDataModule.from_folder(scenes, DataSettings(input_size=96, curve_images=2))
    images = [read_listed_image(data.val, row) for row in range(len(data.val))]
    wanted = score(data.val, Checkpoint.load(compared / "gpn").module().estimator(96, "32")(images))
    assert wanted.metrics["ap"] > 10
    for run, key in (trainer().validate, "val/ap"), (trainer().test, "test/ap"):
        assert run(module, data, verbose=False)[0][key] == pytest.approx(wanted.metrics["ap"])


def test_the_schedule_spans_the_nearest_limit(data, trainer, monkeypatch):
    by_steps = rates(trainer, paradigm("gpn"), data, max_steps=10)
    assert by_steps == pytest.approx([0.02, 1, 1, 1, 1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6])
    assert rates(trainer, paradigm("gpn"), data, max_epochs=5) == pytest.approx(by_steps)

    module = paradigm("gpn")
    monkeypatch.setattr(time, "monotonic", lambda: 6.0 * module.global_step)
    for limits in {}, {"max_epochs": 1000}:
        module.trainer = None
        by_time = rates(trainer, module, data, max_time={"minutes": 1}, **limits)
        assert by_time == pytest.approx(by_steps)


def test_a_far_limit_does_not_draw_out_the_warm_up(data, trainer, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_WARM_UP_STEPS", 2)
    monkeypatch.setattr(
        GPN,
        "on_train_epoch_end",
        lambda self: setattr(self.trainer, "should_stop", self.current_epoch == 1),
    )
    for epochs in -1, 1000:
        assert rates(trainer, paradigm("gpn"), data, max_epochs=epochs) == pytest.approx(
            [0.02, 0.52, 1, 1]
        )


class OwnOptimiser(GPN):
    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), self.learning_rate)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


def test_a_subclasss_optimiser_and_scheduler_are_left_alone(data, trainer):
    module = OwnOptimiser(data.skeleton, TRUNK)
    assert rates(trainer, module, data, max_epochs=2) == pytest.approx([1, 1, 0.5, 0.5])


def test_the_tuner_sets_the_rate_and_the_batch_size(data, trainer):
    module, seen = paradigm("gpn"), Rates()
    trainer = trainer(max_epochs=5, limit_val_batches=0, callbacks=[seen])
    Tuner(trainer).scale_batch_size(
        module, datamodule=data, steps_per_trial=1, init_val=2, max_trials=1
    )
    assert data.settings.batch_size == 2
    finder = Tuner(trainer).lr_find(module, datamodule=data, num_training=15, max_lr=0.01)
    assert module.optimizer.learning_rate == finder.suggestion() != 2e-3
    seen.seen.clear()
    trainer.fit(module, data)
    assert max(seen.seen) == pytest.approx(finder.suggestion())


def test_a_plain_lightning_cli_trains(folder, data, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train"])
    config = {
        "model": {"skeleton": asdict(data.skeleton), "trunk": asdict(TRUNK), "stacks": 2},
        "data": {"folder": str(folder), "settings": {"crop_size": 64, "input_size": 64}},
        "trainer": {"max_steps": 2, "accelerator": "cpu", "default_root_dir": str(tmp_path)},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    LightningCLI(GPN, PoseDataModule.from_folder, args=["fit", f"--config={tmp_path}/config.json"])
    (saved,) = tmp_path.rglob("*.ckpt")
    assert len(GPN.load_from_checkpoint(saved).network.hourglasses) == 2


def test_a_loader_leaves_the_process_as_it_was(folder, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", None)  # The way to the allocator's settings.
    data = PoseDataModule.from_folder(folder, DataSettings(crop_size=64, workers=1))
    frozen = gc.get_freeze_count()
    assert len(next(iter(data.train_dataloader())).images) == 16
    paradigm("gpn").estimator(64)
    assert gc.get_freeze_count() == frozen


def test_the_manuals_script_trains_on_two_devices(folder, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/lightning.md").read_text()
    script = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    for usual, small in {
        '"DIR"': repr(str(folder)),
        "input_size=384, crop_size=192": "input_size=64, crop_size=64, batch_size=4",
        # HRNet's last stage has weights that a pyramid cut short never uses.
        '"resnet18.a1_in1k"': '"hrnet_w18_small", 8, pretrained=False, max_stride=16',
        "max_epochs=10": 'max_epochs=2, devices=2, accelerator="cpu"',
    }.items():
        assert usual in script
        script = script.replace(usual, small)
    (tmp_path / "train.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert not done.returncode, done.stderr
    (saved,) = tmp_path.rglob("*.ckpt")
    assert torch.load(saved)["global_step"] == 4
