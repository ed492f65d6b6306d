"""The processes of one `fit` or `predict`: one for each device, on one node or several."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from posearena.errors import InputError
from posearena.importing import uncollected
from posearena.inference.hardware import device_for
from posearena.progress import say

if TYPE_CHECKING:
    from lightning.fabric.plugins.environments import ClusterEnvironment


def _launcher() -> str | None:
    """What has started this process as a rank. Within a one-task SLURM job, nothing has."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return "torchrun"
    return "slurm" if int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1 else None


def cluster() -> "ClusterEnvironment":
    """Who starts the ranks."""
    from lightning.fabric.plugins import environments

    if _launcher() == "torchrun":
        return environments.TorchElasticEnvironment()
    if _launcher() == "slurm":
        # Its requeueing saves a checkpoint that every later stage would resume from.
        return environments.SLURMEnvironment(auto_requeue=False)
    return environments.LightningEnvironment()


class Ranks:
    """Starts the other ranks, or joins those that torchrun or SLURM started.

    Trainers that are made afterwards use the same processes.

    Args:
        settings: Lightning's `accelerator`, `devices` and `num_nodes`; other keys are ignored.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.device = device_for(settings.get("accelerator"))
        devices, nodes = settings.get("devices", 1), settings.get("num_nodes", 1)
        self.settings = {"accelerator": self.device.type, "devices": devices, "num_nodes": nodes}
        self.rank, self.count, self.leads = 0, 1, True
        self.barrier: Callable[[], None] = lambda: None
        self.leader_first: Callable[[], AbstractContextManager[Any]] = nullcontext
        if (devices, nodes) != (1, 1) or _launcher():
            self._launch()

    def _launch(self) -> None:
        with uncollected():  # It takes seconds, and an exported model has no other use for it.
            from lightning import Fabric

        with quiet_lightning():
            try:
                fabric = Fabric(**self.settings, plugins=cluster())
            except Exception as error:  # Lightning refuses with four unrelated types.
                raise InputError(f"cannot use {self.settings}: {error}") from error
            on_node = len(getattr(fabric.strategy, "parallel_devices", [None]))
            wanted = self.settings["num_nodes"] * on_node
            if _launcher() and (started := cluster().world_size()) != wanted:
                raise InputError(
                    f"{started} processes were started, but --devices times --trainer.num_nodes "
                    f"is {wanted}"
                )
            fabric.launch()
        self.rank, self.count = fabric.global_rank, fabric.world_size
        self.device, self.leads = fabric.device, fabric.is_global_zero
        self.barrier, self.leader_first = fabric.barrier, fabric.rank_zero_first

    def say(self, message: str) -> None:
        if self.leads:
            say(message)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hold back Lightning's banners, and its advice about choices that were made on purpose."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    advice = "many workers|before the epoch ended|sync_dist|LeafSpec|in eval mode|not empty|srun"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({advice})")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
