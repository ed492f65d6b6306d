"""A learning rate that follows how far a Trainer has come, whatever limits it."""

import math
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch.callbacks import Timer
from torch.optim.lr_scheduler import LRScheduler

from posearena.lightning_modules.budget import BudgetClock

# A Trainer's limit may be only a formality, such as its default of 1,000 epochs.
MOST_WARM_UP_STEPS = 1000


def share_spent(trainer: Any, warm_up: float) -> float:
    """From 0 to 1: of a `BudgetClock`'s budget, or else of the nearest of the Trainer's limits.

    Under those, the share `warm_up` is reached after `MOST_WARM_UP_STEPS` at the latest.
    """
    step, timed = trainer.global_step, []
    for callback in trainer.callbacks:
        if isinstance(callback, BudgetClock):
            return callback.spent_at(step)
        if isinstance(callback, Timer) and (left := callback.time_remaining()) is not None:
            gone = callback.time_elapsed()
            # Ranks' clocks differ, but their learning rates must not.
            timed.append(trainer.strategy.broadcast(gone / max(gone + left, 1e-9)))
    steps = trainer.estimated_stepping_batches
    counted = step / (steps if steps > 0 else math.inf)
    return max(counted, *timed, warm_up * min(1, step / MOST_WARM_UP_STEPS))


class Schedule(LRScheduler):
    """Gives each group its `factor` times `rate()`. It has no state, since that follows the run."""

    def __init__(self, optimizer: torch.optim.Optimizer, rate: Callable[[], float]) -> None:
        self._rate = rate
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        rate = self._rate()
        return [rate * group.get("factor", 1) for group in self.optimizer.param_groups]

    def catch_up(self) -> None:
        """Set the rates without a step, as after a run has been restored."""
        for group, rate in zip(self.optimizer.param_groups, self.get_lr(), strict=True):
            group["lr"] = rate

    def state_dict(self) -> dict[str, Any]:
        return {}
