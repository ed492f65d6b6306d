"""What Lightning's own guides show, on every paradigm."""

import gc
import json
import os
import re
import subprocess
import sys
import time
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
from posearena.formats.listed import read_listed_image
from posearena.lightning_modules import GPN, schedule
from posearena.metrics import score
from posearena.networks.trunks import Trunk
from posearena.settings import plain
from tests.builders import PARADIGMS, paradigm

pytestmark = pytest.mark.filterwarnings("ignore")
ROOT = Path(__file__).parents[2]
SETTINGS = DataSettings(input_size=64, crop_size=64, batch_size=2, curve_images=1)
TRUNK = Trunk("test_resnet", 16, pretrained=False)
FROM_FOLDER = PoseDataModule.from_folder  # A process's CLIs must all be given the same object.
every_paradigm = pytest.mark.parametrize("name", PARADIGMS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    generate(folder, "coco", Scenes(train=4, val=3, size=(96, 96), people=(1, 1)))
    return folder


@pytest.fixture
def data(folder):
    return PoseDataModule.from_folder(folder, SETTINGS)


@pytest.fixture
def trainer(tmp_path):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    usual = {"accelerator": "cpu", "default_root_dir": tmp_path, "num_sanity_val_steps": 0}
    return lambda **settings: Trainer(**usual | quiet | settings)


class Rates(Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_start(self, trainer, *_):
        self.seen.append(trainer.optimizers[0].param_groups[0]["lr"])


class Scored(Callback):
    def on_validation_batch_end(self, trainer, module, outputs, rows, *_):
        self.rows = rows

    on_test_batch_end = on_validation_batch_end


def rates(trainer, module, data, **settings):
    settings |= {"limit_val_batches": 0, "enable_checkpointing": False}
    trainer(callbacks=[seen := Rates()], **settings).fit(module, data)
    return np.array(seen.seen) / module.learning_rate


@every_paradigm
def test_fit_validate_test_predict_and_checkpoints(name, data, trainer, tmp_path):
    module, best = paradigm(name), ModelCheckpoint(tmp_path, monitor="val/ap", mode="max")
    stopping, monitor = EarlyStopping("val/ap", 101, 1, mode="max"), LearningRateMonitor("step")
    logging = {"logger": CSVLogger(tmp_path), "log_every_n_steps": 1}
    trainer = trainer(
        max_epochs=9, callbacks=[best, stopping, monitor, scored := Scored()], **logging
    )
    trainer.fit(module, data)
    assert trainer.current_epoch == 2
    assert next(iter(monitor.lrs.values()))[1] == module.learning_rate
    assert scored.rows == [0]
    for run, key in (trainer.validate, "val/ap"), (trainer.test, "test/ap"):
        del scored.rows
        assert key in run(module, data, verbose=False)[0] and scored.rows == [0, 1, 2]

    (found,) = trainer.predict(module, data, ckpt_path="best")
    assert found.rows == [0, 1, 2]
    rebuilt = type(module).load_from_checkpoint(best.best_model_path).eval()
    assert vars(rebuilt)["_arguments"] == vars(module)["_arguments"]
    images = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    torch.testing.assert_close(rebuilt.state_dict(), module.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(rebuilt(images), module.eval()(images))
    estimator = load_estimator(best.best_model_path, precision="32", mirror=False)
    boxes = data.val.true_boxes()[:1] if estimator.needs_boxes else None
    (poses,) = estimator([read_listed_image(data.val, 0)], boxes)
    np.testing.assert_allclose(poses.scores[:1], found.poses[0].scores[:1], rtol=1e-3)


def test_validate_and_test_give_the_scorers_own_score(compared, scenes, trainer):
    module = GPN.load_from_checkpoint(compared / "gpn/model.ckpt")
    data = PoseDataModule.from_folder(scenes, DataSettings(input_size=96, curve_images=2))
    images = [read_listed_image(data.val, row) for row in range(len(data.val))]
    wanted = score(data.val, Checkpoint.load(compared / "gpn").module().estimator(96, "32")(images))
    assert wanted.metrics["ap"] > 10
    for run, key in (trainer().validate, "val/ap"), (trainer().test, "test/ap"):
        assert run(module, data, verbose=False)[0][key] == pytest.approx(wanted.metrics["ap"])


def test_the_schedule_spans_the_nearest_limit(data, trainer):
    for limits in {"max_steps": 6, "max_epochs": 9}, {"max_steps": 99, "max_epochs": 3}:
        found = rates(trainer, paradigm("gpn"), data, **limits)
        assert found == pytest.approx([0.02, 1, 1, 5 / 6, 5 / 9, 5 / 18])


@pytest.mark.parametrize(("name", "epochs"), [*((name, None) for name in PARADIGMS), ("gpn", 1000)])
def test_the_schedule_spans_a_time_limit(name, epochs, data, trainer, monkeypatch):
    module = paradigm(name)
    monkeypatch.setattr(time, "monotonic", lambda: 20.0 * module.global_step)
    found = rates(trainer, module, data, max_time={"minutes": 1}, max_epochs=epochs)
    assert found == pytest.approx([0.02, 1, 5 / 9])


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


@every_paradigm
def test_a_subclass_keeps_its_own_optimiser_scheduler_and_arguments(name, data, trainer, tmp_path):
    kind, settings = PARADIGMS[name]

    class Own(kind):
        def __init__(self, *shared, factor: float = 1.0, **others):
            super().__init__(*shared, **others)
            self.factor = factor

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters(), self.learning_rate)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, self.factor)]

    module = Own(data.skeleton, TRUNK, factor=0.5, **settings)
    assert rates(trainer, module, data, max_steps=3) == pytest.approx([1, 1, 0.5])
    module.trainer.save_checkpoint(tmp_path / "own.ckpt")
    rebuilt = Own.load_from_checkpoint(tmp_path / "own.ckpt")
    assert rebuilt.factor == 0.5
    torch.testing.assert_close(rebuilt.state_dict(), module.state_dict(), rtol=0, atol=0)


def test_a_subclass_may_fix_an_argument_or_name_a_type_that_is_not_imported(data, trainer):
    class Deep(GPN):
        def __init__(self, *shared, **others):
            super().__init__(*shared, stacks=2, **others)

    class Annotated(GPN):
        def __init__(self, skeleton: "absent.Skeleton"):  # noqa: F821
            super().__init__(skeleton, TRUNK)

    assert Annotated(data.skeleton).skeleton == data.skeleton
    (fitted := trainer(max_steps=1, limit_val_batches=0)).fit(Deep(data.skeleton, TRUNK), data)
    rebuilt = Deep.load_from_checkpoint(fitted.checkpoint_callback.best_model_path)
    assert len(rebuilt.network.hourglasses) == 2


@every_paradigm
def test_the_tuner_sets_the_rate_and_the_batch_size(name, data, trainer, monkeypatch):
    monkeypatch.setattr(gc, "collect", lambda: 0)  # The Tuner's calls take most of its time.
    module, seen = paradigm(name), Rates()
    trainer = trainer(
        max_steps=2, limit_val_batches=0, callbacks=[seen], enable_checkpointing=False
    )
    data.batch_size = 4
    Tuner(trainer).scale_batch_size(
        module, datamodule=data, steps_per_trial=1, init_val=2, max_trials=1
    )
    assert data.settings.batch_size == 2
    trials = 13 if name == "gpn" else 3  # Lightning takes 13 to suggest a rate, and set it.
    finder = Tuner(trainer).lr_find(module, datamodule=data, num_training=trials, max_lr=0.01)
    assert finder.results["lr"][-1] == pytest.approx(0.01)
    rate = finder.suggestion() if name == "gpn" else 2e-3
    assert module.optimizer.learning_rate == rate
    seen.seen.clear()
    trainer.fit(module, data)
    assert np.divide(seen.seen, rate) == pytest.approx([0.02, 5 / 6])


@every_paradigm
def test_a_plain_lightning_cli_trains(name, folder, data, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train"])
    kind, settings = PARADIGMS[name]
    config = {
        "model": {"skeleton": data.skeleton, "trunk": TRUNK, **settings},
        "data": {"folder": str(folder), "settings": SETTINGS},
        "trainer": {"max_steps": 1, "accelerator": "cpu", "default_root_dir": str(tmp_path)},
    }
    config["trainer"] |= {"num_sanity_val_steps": 0, "enable_progress_bar": False}
    (tmp_path / "config.json").write_text(json.dumps(plain(config)))
    LightningCLI(kind, FROM_FOLDER, args=["fit", f"--config={tmp_path}/config.json"])
    (saved,) = tmp_path.rglob("*.ckpt")
    arguments = vars(kind.load_from_checkpoint(saved))["_arguments"]
    assert {key: arguments[key] for key in settings} == settings


def test_a_loader_leaves_the_process_as_it_was(folder, monkeypatch):
    monkeypatch.setattr("ctypes.CDLL", None)  # The way to the allocator's settings.
    data = PoseDataModule.from_folder(folder, DataSettings(crop_size=64, workers=1))
    frozen = gc.get_freeze_count()
    assert len(next(iter(data.train_dataloader())).images) == 16
    for name in PARADIGMS:
        paradigm(name).estimator(64)
    assert gc.get_freeze_count() == frozen


EVERY_PARADIGM_ON_TWO_DEVICES = """
import torch
from posearena.settings import plain
from tests.builders import PARADIGMS, paradigm

for name in PARADIGMS:
    module = paradigm(name)
    trainer = Trainer(max_epochs=2, devices=2, accelerator="cpu", num_sanity_val_steps=0,
                      logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(module, data)
    ours, theirs = module.all_gather(torch.cat([w.flatten() for w in module.parameters()]))
    module.print(name, trainer.global_step, ours.equal(theirs), sep=": ")
"""


def test_the_manuals_script_and_every_paradigm_train_on_two_devices(folder, tmp_path, monkeypatch):
    manual = (ROOT / "docs/lightning.md").read_text()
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
    (tmp_path / "train.py").write_text(script + EVERY_PARADIGM_ON_TWO_DEVICES)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    done = subprocess.run(
        [sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert not done.returncode, done.stderr
    (saved,) = tmp_path.rglob("*.ckpt")
    assert torch.load(saved)["global_step"] == 2
    assert {f"{name}: 2: True" for name in PARADIGMS} <= set(done.stdout.splitlines())
