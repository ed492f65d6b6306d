"""Ceilings on what a step asks of a device, counted on a pretended one."""

from dataclasses import replace

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy

from posearena.checkpoints.model import build_module
from posearena.datamodules import DataSettings, PoseDataModule
from posearena.inference import Testing
from posearena.inference.wrappers import tested
from posearena.lightning_modules.budget import Budget
from posearena.recipes.reading import load_recipe
from posearena.structures import COCO
from posearena.targets import Batch
from posearena.training import callbacks, stage
from tests.builders import PARADIGMS, paradigm
from tests.pretend_device import DEVICE, PretendDevice


def shipped(recipe, name):
    run = load_recipe(recipe)[name]
    return build_module(run.model, COCO, replace(run.trunk, pretrained=False), run.optimizer)


def second_step(module, scenes, crops=2, mixed=False):
    """The device after a step that follows another, and how many operators the optimiser took."""
    data = PoseDataModule.from_folder(scenes, DataSettings(crop_size=64, batch_size=crops))
    data.cut_with(module.crops)
    batch = next(iter(data.train_dataloader()))
    with PretendDevice() as device:
        optimizer = module.to(DEVICE).configure_optimizers()["optimizer"]
        batch = Batch(*(part.to(DEVICE) for part in batch))
        for _ in range(2):
            device.reset()
            optimizer.zero_grad()
            with torch.autocast("cpu", enabled=mixed):
                loss = sum(module.losses(batch).values())
            loss.backward()
            before = device.operators.total()
            optimizer.step()
    return device, device.operators.total() - before


def test_the_pretended_device_sees_each_kind_of_fault():
    with PretendDevice() as device:
        values = torch.arange(4.0, device=DEVICE, requires_grad=True)
        assert values.device == DEVICE and not values.is_cpu and values.cpu().is_cpu
        with pytest.raises(RuntimeError, match="mixes"):
            values + torch.ones(4)
        with pytest.raises(TypeError, match="copied to the host"):
            values.detach().numpy()
        device.reset()
        values.view(2, 2).T.sin()
        assert device.operators.total() == 1
        with torch.inference_mode():
            values.sum().item(), values.nonzero(), values[values > 1], values.cpu(), values.tolist()
        values.new_tensor([1]), values[[0, 2]], torch.ones(2).to(DEVICE)
        torch.ones(2).to(DEVICE, non_blocking=True)
    assert (device.read_backs.total(), device.uploads.total()) == (5, 3)


@pytest.mark.parametrize("crops", [2, 5])
@pytest.mark.parametrize("name", PARADIGMS)
def test_no_training_step_waits_for_the_device(scenes, name, crops):
    device, _ = second_step(paradigm(name), scenes, crops)
    assert not device.read_backs and not device.uploads


@pytest.mark.parametrize("count", [2, 7])
@pytest.mark.parametrize("name", PARADIGMS)
def test_a_batch_is_predicted_with_few_waits_and_as_on_the_cpu(name, count):
    module, noise = paradigm(name).eval(), np.random.default_rng(0).integers
    if hasattr(module, "decoder"):  # Untrained confidences are low.
        module.decoder = replace(module.decoder, threshold=0.001, max_people=2)
    images = [noise(256, size=(64, 64, 3), dtype=np.uint8) for _ in range(count)]
    boxes = [np.array([[5, 5, 40, 60, 1.0]])] * count if name == "two-stage" else None
    if "rcnn" in name:  # Or they might take a second search.
        module.network.heads = replace(module.network.heads, max_people=3)
    wanted = tested(module.estimator(64, "32"), Testing())(images, boxes)
    with PretendDevice() as device:
        estimator = tested(module.to(DEVICE).estimator(64, "32"), Testing())
        for _ in range(2):
            device.reset()
            found = estimator(images, boxes)
    assert 0 < device.read_backs.total() <= 5 and not device.uploads
    assert list(map(len, found)) == list(map(len, wanted)) and all(map(len, found))
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(one.scores, other.scores, rtol=1e-3)


def test_the_callbacks_around_a_step_wait_only_now_and_then(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(callbacks, "LOSS_POINTS", 1)
    monkeypatch.setattr(callbacks, "READ_SECONDS", 1000)
    waits = []

    class Counting(lightning.Callback):
        def on_train_batch_start(self, *_):
            waits.append(device.read_backs.total() + device.uploads.total())

    class Pretended(SingleDeviceStrategy):
        def setup(self, trainer):
            super().setup(trainer)
            trainer.lightning_module.to(DEVICE)

        def batch_to_device(self, batch, *_, **__):
            return Batch(*(part.to(DEVICE, non_blocking=True) for part in batch))

    def trainer(given, ours, loggers):
        settings = stage.TRAINER_DEFAULTS | given | {"strategy": Pretended(), "logger": False}
        return lightning.Trainer(**settings, callbacks=[*ours, Counting()])

    monkeypatch.setattr(stage, "_trainer", trainer)
    data = PoseDataModule.from_folder(scenes, DataSettings(crop_size=64, batch_size=2))
    settings = {"accelerator": "cpu", "limit_val_batches": 0}
    saving = callbacks.Saving(tmp_path / "state.ckpt", 1000, None)
    arguments = Budget(steps=25), settings, [], callbacks.Point(0, 0, 0), saving
    with PretendDevice() as device:
        stage.train_stage("", paradigm("gpn"), data, *arguments)
    # The losses are read at each fifth of the budget.
    assert np.flatnonzero(np.diff(waits[1:])).tolist() == [3, 8, 13, 18]


def test_a_step_of_gpn_small_takes_few_operators(scenes):
    device, optimiser = second_step(shipped("coco-small", "gpn"), scenes, mixed=True)
    assert 300 < device.operators.total() <= 550 and optimiser <= 150


def test_the_optimiser_takes_few_operators_for_a_thousand_tensors(scenes):
    module = shipped("compare-coco", "mspaf")
    assert len(list(module.parameters())) > 1000
    with PretendDevice() as device:
        optimizer = module.to(DEVICE).configure_optimizers()["optimizer"]
        for weights in module.parameters():
            weights.grad = torch.ones_like(weights)
        device.reset()
        optimizer.step()
    for allocation in "zeros", "zeros_like", "new_empty", "new_zeros":  # Of the first step alone.
        del device.operators[f"aten.{allocation}"]
    assert 100 < device.operators.total() <= 400 and not device.read_backs
