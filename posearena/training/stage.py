"""One stage of training, on Lightning's Trainer."""

import signal
from collections.abc import Mapping, Sequence
from typing import Any

from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from posearena.datamodules import PoseDataModule
from posearena.distributed.launchers import cluster
from posearena.distributed.ranks import quiet_lightning
from posearena.errors import InputError
from posearena.lightning_modules import PoseModule
from posearena.lightning_modules.budget import Budget, BudgetClock
from posearena.memory import keep_freed_memory
from posearena.progress import Progress
from posearena.recipes.trainer import trainer_arguments
from posearena.training.callbacks import (
    DIVERGED,
    AtomicCheckpoints,
    History,
    Point,
    Resumable,
    Saving,
    is_finite,
)
from posearena.training.loggers import GuardedLogger, Overlays
from posearena.training.speed import speed_ups

# The callbacks decide when to validate, save and stop.
TRAINER_DEFAULTS = {
    "max_epochs": -1,
    "val_check_interval": 1,
    "check_val_every_n_epoch": None,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def train_stage(
    title: str,
    module: PoseModule,
    data: PoseDataModule,
    budget: Budget,
    settings: Mapping[str, Any],
    loggers: Sequence[Logger],
    start: Point,
    saving: Saving,
) -> list[Point]:
    """Train until the budget is spent, and return the learning curve.

    Args:
        settings: Arguments of the Trainer as plain values, and those of `speed_ups`.
        start: Where the earlier stages' curve ended.
        saving: Of the trainer's state. If its file exists, training goes on from it.
    """
    settings = dict(settings)
    keep_freed_memory()
    data.cut_with(module.crops)  # It decides the length of an epoch.
    steps_per_epoch = data.batches_per_epoch / settings.get("accumulate_grad_batches", 1)
    clock, progress = BudgetClock(budget, steps_per_epoch), Progress(f"Training {title}", total=1)
    data.pace = clock.spent_at
    history = History(clock, progress, start)
    callbacks = [clock, history, Resumable(saving, clock, data.seed)]
    wishes = {key: settings.pop(key, None) for key in ("compile", "cuda_graphs")}
    callbacks += speed_ups(module, budget, steps_per_epoch, settings["accelerator"], **wishes)
    callbacks += [Overlays(logger) for logger in loggers if isinstance(logger, GuardedLogger)]
    with quiet_lightning(), progress:
        trainer = _trainer(
            {"default_root_dir": str(saving.path.parent), **settings}, callbacks, loggers
        )
        try:
            saved = saving.path if saving.path.exists() else None
            trainer.fit(module, datamodule=data, ckpt_path=saved, weights_only=True)
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning would report success.
        except InputError as error:
            # A loader's worker wraps the message in its traceback.
            raise InputError(str(error).rpartition("InputError: ")[2].strip()) from error
    if not (history.points and is_finite(module)):
        raise InputError(f"training diverged; {DIVERGED}")
    return history.points


def _trainer(
    given: Mapping[str, Any], callbacks: list[Callback], loggers: Sequence[Logger]
) -> Trainer:
    settings = TRAINER_DEFAULTS | {"benchmark": given["accelerator"] == "cuda", **given}
    arguments = trainer_arguments(settings)
    for key, ours in ("callbacks", callbacks), ("logger", loggers):
        theirs = arguments[key] if isinstance(arguments[key], list) else [arguments[key]]
        arguments[key] = [*ours, *(item for item in theirs if item not in (None, True, False))]
    try:
        return Trainer(**arguments, plugins=[AtomicCheckpoints(), cluster()])
    except (MisconfigurationException, ValueError) as error:
        raise InputError(f"trainer: {error}") from error
