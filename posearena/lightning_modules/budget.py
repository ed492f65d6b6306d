"""A training budget, and the clock that spends it."""

import time
from dataclasses import dataclass
from typing import Any

from lightning import Callback, LightningModule, Trainer

from posearena.errors import InputError


@dataclass(frozen=True)
class Budget:
    """Exactly one of three limits. The learning-rate schedule spans whichever is given.

    Args:
        minutes: Of training, loading included. Validation and checkpoints are not counted.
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

    def __str__(self) -> str:
        return next(f"{limit:g} {unit}" for unit, limit in vars(self).items() if limit)


class BudgetClock(Callback):
    """Keeps `spent`, the share of the budget that is gone, and stops the trainer at 1."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.seconds = self.spent = self._mark = 0.0

    def restart(self, *_: object) -> None:
        """Leave the time since the last step out of the budget."""
        self._mark = time.perf_counter()

    on_train_start = on_validation_end = restart

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        self.seconds += time.perf_counter() - self._mark
        self.restart()
        if self.budget.minutes:
            # Ranks' clocks differ, but their learning rates and last steps must not.
            self.spent = trainer.strategy.broadcast(self.seconds) / (60 * self.budget.minutes)
        elif self.budget.steps:
            self.spent = trainer.global_step / self.budget.steps
        elif self.budget.epochs:
            batches = trainer.global_step * trainer.accumulate_grad_batches
            self.spent = batches / (self.budget.epochs * trainer.num_training_batches)
        trainer.should_stop |= self.spent >= 1

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "spent": self.spent}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.seconds, self.spent = state["seconds"], state["spent"]
