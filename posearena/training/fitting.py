"""Training one model."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from jsonargparse import ArgumentError, ArgumentParser
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from posearena.datamodules import PoseDataModule
from posearena.errors import InputError
from posearena.inference.hardware import choose_precision, describe, device_for
from posearena.lightning_modules import PoseModule
from posearena.lightning_modules.budget import BudgetClock
from posearena.progress import Progress, say
from posearena.structures import Skeleton
from posearena.training.callbacks import AtomicCheckpoints, History, Resumable, is_finite
from posearena.training.checkpoints import Checkpoint, build_module
from posearena.training.data import DataFolders, find_data
from posearena.training.folder import Record, RunFolder, labels_hash
from posearena.training.recipes import Run, load_recipe


def fit(
    recipe: str | Path,
    out: str | Path,
    data: DataFolders = None,
    overrides: Mapping[str, Any] | None = None,
    model: str | None = None,
) -> Path:
    """Train one model, or go on with an interrupted run, and return the path of `model.ckpt`.

    Args:
        recipe: A YAML file, or the name of a shipped recipe.
        data: The dataset's folder, or folders by dataset name.
        overrides: Settings under dotted keys, such as `{"budget.minutes": 5}`.
        model: Which one, if the recipe has several.
    """
    runs = load_recipe(recipe, overrides)
    name = next(iter(runs)) if model is None and len(runs) == 1 else model
    if name not in runs:
        raise InputError(f"{recipe}: choose one of {', '.join(runs)} with --model")
    run, folder = runs[name], RunFolder(Path(out))
    datamodule = PoseDataModule(find_data(run.data, data, folder.path), run.data, run.seed)
    record = Record(run.plain(), labels_hash(datamodule.train))
    folder.check(run, record.data_hash)
    if folder.model.exists():
        say(f"{name} is already trained")
    else:
        with _quiet_lightning():
            _train(name, run, datamodule, folder, record)
    return folder.model


def _train(name: str, run: Run, data: PoseDataModule, folder: RunFolder, record: Record) -> None:
    resuming = folder.state.exists()
    module = _initial_module(run, data.skeleton, resuming)
    clock, progress = BudgetClock(run.budget), Progress(f"Training {name}", total=1)
    history = History(clock, progress)
    trainer = _trainer(run, folder, [clock, history, Resumable(folder.state, clock, run.seed)])
    record.hardware = describe(trainer.strategy.root_device)
    record.hardware += f", {trainer.world_size} devices" * (trainer.world_size > 1)
    record.precision = str(trainer.precision)
    record.versions = {package: version(package) for package in ("posearena", "torch", "lightning")}
    if trainer.is_global_zero:
        folder.write(record)
        for note in data.train.notes:
            say(note)
        verb = "Resuming" if resuming else "Training"
        say(f"{verb} {name} for {run.budget} on {record.hardware}, in {record.precision}")
    with progress:
        state = folder.state if resuming else None
        trainer.fit(module, datamodule=data, ckpt_path=state, weights_only=True)
    if not is_finite(module):
        raise InputError("training diverged; lower optimizer.learning_rate")
    if trainer.is_global_zero:
        record.steps, record.train_seconds = trainer.global_step, clock.seconds
        record.samples = record.steps * trainer.accumulate_grad_batches * run.data.batch_size
        record.history = history.points
        folder.write(record)
        weights = module.state_dict()
        Checkpoint(run.model, run.trunk, data.skeleton, run.data.input_size, weights).save(
            folder.model
        )
        folder.state.unlink(missing_ok=True)


def _initial_module(run: Run, skeleton: Skeleton, resuming: bool) -> PoseModule:
    torch.manual_seed(run.seed)
    trunk = replace(run.trunk, pretrained=False) if run.init or resuming else run.trunk
    module = build_module(run.model, skeleton, trunk, run.optimizer)
    if run.init and not resuming:
        start = Checkpoint.load(Path(run.init))
        if start.skeleton.joints != skeleton.joints:
            raise InputError(f"{run.init} was trained on other joints than this dataset has")
        try:
            module.load_state_dict(start.state_dict)
        except RuntimeError as error:
            raise InputError(
                f"{run.init} is another network: {start.model.class_path} on {start.trunk.name}"
            ) from error
    return module


def _trainer(run: Run, folder: RunFolder, callbacks: list[Callback]) -> Trainer:
    if limits := {"max_epochs", "max_steps", "max_time"} & run.trainer.keys():
        raise InputError(
            f"set the budget in place of trainer.{min(limits)}: the schedule follows it"
        )
    device = device_for(run.trainer.get("accelerator"))
    settings = {
        "accelerator": device.type,
        "devices": 1,
        "sync_batchnorm": device.type == "cuda",
        "benchmark": device.type == "cuda",
        "default_root_dir": str(folder.path),
        "max_epochs": -1,
        "val_check_interval": 1,
        "check_val_every_n_epoch": None,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        **run.trainer,
        "precision": choose_precision(run.trainer.get("precision", "auto"), device),
    }
    parser = ArgumentParser(exit_on_error=False)
    parser.add_class_arguments(Trainer, skip={"plugins"}, instantiate=False)
    try:
        arguments = vars(parser.instantiate(parser.parse_object(settings)))
        own = arguments.pop("callbacks") or []
        callbacks += own if isinstance(own, list) else [own]
        return Trainer(**arguments, callbacks=callbacks, plugins=AtomicCheckpoints())
    except (ArgumentError, MisconfigurationException, ValueError) as error:
        raise InputError(f"trainer: {error}") from error


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hold back Lightning's banners, and its advice about choices that were made on purpose."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for advice in "many workers", "ended before the epoch ended", "sync_dist=True", "LeafSpec":
            warnings.filterwarnings("ignore", f".*{advice}")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
