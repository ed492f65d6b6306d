"""The processes of one `fit` or `predict`: one for each device, on one node or several."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Self

from posearena.distributed.launchers import cluster, launcher, start_ranks
from posearena.distributed.lifeline import Lifeline
from posearena.errors import InputError
from posearena.importing import uncollected
from posearena.processes import follow_parent
from posearena.progress import say


class Ranks:
    """Starts the other ranks, or joins those that torchrun or SLURM started.

    Trainers that are made afterwards use the same processes. Within a `with` block, a failure of
    any rank ends them all, and the first rank raises its cause.

    Args:
        settings: Lightning's `accelerator`, `devices` and `num_nodes`; other keys are ignored.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._accelerator = settings.get("accelerator") or "auto"
        self._devices, self._nodes = settings.get("devices", 1), settings.get("num_nodes", 1)
        self.rank, self.count, self.leads = 0, 1, True
        self.barrier: Callable[[], None] = lambda: None
        self.leader_first: Callable[[], AbstractContextManager[Any]] = nullcontext
        self.agreed: Callable[[Any], Any] = lambda value: value
        """The first rank's value, on every rank."""
        self._lifeline: Lifeline | None = None
        self._launched = (self._devices, self._nodes) != (1, 1) or bool(launcher())
        if self._launched:
            self._launch()

    @cached_property
    def settings(self) -> dict[str, Any]:
        """For Lightning."""
        from posearena.inference.hardware import device_type

        kind = device_type(self._accelerator)
        return {"accelerator": kind, "devices": self._devices, "num_nodes": self._nodes}

    @cached_property
    def device(self) -> Any:
        """This rank's `torch.device`."""
        from posearena.inference.hardware import device_for

        return device_for(self._accelerator, self._devices)

    @property
    def asked_device(self) -> Any:
        """`device`, or None if the model may choose. An exported one does so without torch."""
        if self._launched or self._accelerator not in ("auto", "cpu"):
            return self.device
        return "cpu" if self._accelerator == "cpu" else None

    def _launch(self) -> None:
        follow_parent()  # The user's own script may be what was started again.
        with uncollected():  # It takes seconds, and an exported model has no other use for it.
            from lightning import Fabric

            from posearena.inference.hardware import require_kernels

        with quiet_lightning():
            settings = self.settings
            try:
                fabric = Fabric(**settings, plugins=(environment := cluster()))
            except Exception as error:  # Lightning refuses with four unrelated types.
                raise InputError(f"cannot use {self.settings}: {error}") from error
            devices = getattr(fabric.strategy, "parallel_devices", [fabric.device])
            wanted = self.settings["num_nodes"] * len(devices)
            if launcher() and (started := environment.world_size()) != wanted:
                raise InputError(
                    f"{started} processes were started, but --devices times --trainer.num_nodes "
                    f"is {wanted}"
                )
            for device in devices:
                require_kernels(device)
            # In a notebook there is no command to run again, which Lightning goes on to say.
            starter = fabric.strategy.launcher
            if wanted > 1 and starter and not starter.is_interactive_compatible:
                rank = environment.node_rank() * len(devices) + environment.local_rank()
                self._lifeline = Lifeline(rank, start_ranks(environment, len(devices)))
            with self.ending_all():
                fabric.launch()  # This also makes the rank's GPU torch's current one.
                if self._lifeline:
                    self._lifeline.connect(wanted, environment.main_address, fabric.broadcast)
        self.rank, self.count = fabric.global_rank, fabric.world_size
        self.device, self.leads = fabric.device, fabric.is_global_zero
        self.barrier, self.leader_first = fabric.barrier, fabric.rank_zero_first
        self.agreed = fabric.broadcast

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error:
            self._fail(error)
        elif self._lifeline:
            self._lifeline.close()

    @contextmanager
    def ending_all(self) -> Iterator[None]:
        """Have a failure in this block end the other ranks now, before any slow clean-up."""
        try:
            yield
        except BaseException as error:
            self._fail(error)
            raise

    def _fail(self, error: BaseException) -> None:
        if self._lifeline and (first := self._lifeline.fail(error)) is not error:
            raise first from None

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
