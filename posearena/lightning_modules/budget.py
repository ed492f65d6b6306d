"""A training budget, and the clock that spends it."""

import time
from dataclasses import dataclass
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from posearena.errors import InputError


@dataclass(frozen=True)
class Budget:
    """Exactly one of three limits. The learning-rate schedule spans whichever is given.

    Args:
        minutes: Of training, loading included. Validation and checkpoints are not counted, nor the
            first step, in which workers start and libraries tune or compile their kernels.
        steps: Of the optimiser.
        epochs: Passes that each take one crop for every labelled person.
    """

    minutes: float | None = None
    steps: int | None = None
    epochs: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in vars(self).values() if limit is not None]
        if len(limits) != 1 or not 0 < limits[0] < float("inf"):
            raise InputError("a budget is exactly one of minutes, steps and epochs, above 0")

    @property
    def unit(self) -> str:
        return next(unit for unit, limit in vars(self).items() if limit)

    @property
    def amount(self) -> float:
        return getattr(self, self.unit)

    def share(self, fraction: float) -> "Budget":
        amount: Any = fraction * self.amount
        return Budget(**{self.unit: max(1, round(amount)) if self.steps else amount})

    def less(self, seconds: float) -> "Budget":
        """Without time that other work has taken, down to a tenth. Steps and epochs stay."""
        if self.minutes is None:
            return self
        return Budget(minutes=max(round(self.minutes - seconds / 60, 3), self.minutes / 10))

    def __str__(self) -> str:
        return f"{self.amount:g} {self.unit.removesuffix('s' * (self.amount == 1))}"


class BudgetClock(Callback):
    """Keeps `spent`, the share of the budget that is gone, and stops the trainer at 1."""

    def __init__(self, budget: Budget, steps_per_epoch: float) -> None:
        self.budget, self.steps_per_epoch = budget, steps_per_epoch
        self.seconds = self.spent = self.last_restart = 0.0
        self._first_step, self._started = 0, False
        self._queued: torch.cuda.Event | None = None

    def spent_at(self, step: int) -> float:
        """The share that is gone at this step. Time cannot be foreseen, so then it is today's."""
        if self.budget.minutes:
            return self.seconds / (60 * self.budget.minutes)
        return step / (self.budget.steps or self.budget.amount * self.steps_per_epoch)

    def restart(self) -> None:
        """Leave the time since the last step out of the budget."""
        self.last_restart = time.perf_counter()

    def on_train_start(self, trainer: Trainer, *_: object) -> None:
        self._first_step, self._started = trainer.global_step, False

    def on_validation_end(self, *_: object) -> None:
        self.restart()

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        if module.device.type == "cuda":
            # One step may be queued, so that the GPU is never idle and the clock never far ahead.
            earlier, self._queued = self._queued, torch.cuda.current_stream().record_event()
            (earlier if earlier and self._started else self._queued).synchronize()
        seconds = self.seconds + self._started * (time.perf_counter() - self.last_restart)
        self._started = trainer.global_step > self._first_step
        self.restart()
        # Ranks' clocks differ, but their learning rates and last steps must not.
        self.seconds = trainer.strategy.broadcast(seconds)
        self.spent = self.spent_at(trainer.global_step)
        trainer.should_stop |= self.spent >= 1

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "spent": self.spent}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.seconds, self.spent = state["seconds"], state["spent"]
