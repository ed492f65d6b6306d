"""The processes of one `fit` or `predict`: one for each device, on one node or several."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

import torch
from lightning import Fabric
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from posearena.errors import InputError
from posearena.inference.hardware import device_for
from posearena.progress import say

Item = TypeVar("Item")
Result = TypeVar("Result")

ITEMS_PER_TURN = 8


def cluster() -> ClusterEnvironment:
    """Who starts the ranks. Within a one-task SLURM job, Lightning itself does."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1:
        # Its requeueing saves a checkpoint that every later stage would resume from.
        return SLURMEnvironment(auto_requeue=False)
    return LightningEnvironment()


def _check_size(started: int, fabric: Fabric, nodes: int) -> None:
    wanted = nodes * len(getattr(fabric.strategy, "parallel_devices", [None]))
    if started != wanted:
        raise InputError(
            f"{started} processes were started, but --devices times --trainer.num_nodes is {wanted}"
        )


class Ranks:
    """Starts the other ranks, or joins those that torchrun or SLURM started.

    Trainers that are made afterwards use the same processes.

    Args:
        settings: Lightning's `accelerator`, `devices` and `num_nodes`; other keys are ignored.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = {
            "accelerator": device_for(settings.get("accelerator")).type,
            "devices": settings.get("devices", 1),
            "num_nodes": settings.get("num_nodes", 1),
        }
        with quiet_lightning():
            try:
                self._fabric = Fabric(**self.settings, plugins=cluster())
            except Exception as error:  # Lightning refuses with four unrelated types.
                raise InputError(f"cannot use {self.settings}: {error}") from error
            if isinstance(launcher := cluster(), TorchElasticEnvironment | SLURMEnvironment):
                _check_size(launcher.world_size(), self._fabric, self.settings["num_nodes"])
            self._fabric.launch()
        self.rank, self.count = self._fabric.global_rank, self._fabric.world_size
        self.device, self.leads = self._fabric.device, self._fabric.is_global_zero
        self.barrier, self.leader_first = self._fabric.barrier, self._fabric.rank_zero_first

    def say(self, message: str) -> None:
        if self.leads:
            say(message)

    def share(
        self, items: Iterable[Item], work: Callable[[list[Item]], Iterable[Result]]
    ) -> Iterator[tuple[Item, Result]]:
        """Each item with its result, in order, on every rank. One rank did the work for it.

        `work` gets the same lists on any number of ranks, so its results do not depend on that.
        """
        remaining = iter(items)
        while turn := list(islice(remaining, ITEMS_PER_TURN * self.count)):
            mine = turn[ITEMS_PER_TURN * self.rank :][:ITEMS_PER_TURN]
            results = [list(work(mine))] * self.count
            if self.count > 1:
                torch.distributed.all_gather_object(results, results[0])
            yield from zip(turn, chain(*results), strict=True)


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
