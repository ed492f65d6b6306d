"""What happens around the steps: progress, the learning curve, and saving a run's state."""

import math
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from posearena.errors import InputError
from posearena.lightning_modules.budget import BudgetClock
from posearena.progress import Progress
from posearena.training.checkpoints import save_torch

CURVE_POINTS = 5
LOSS_POINTS = 50
LASTING_NAN = 20  # Steps. float16 overflows now and then, and its scaler recovers.
SECONDS_BETWEEN_SAVES = 60


@dataclass
class Point:
    """The mean loss since the previous point and, if it was measured here, validation AP."""

    step: int
    seconds: float
    loss: float
    ap: float | None = None


class History(Callback):
    """Records the learning curve at even shares of the budget, and shows progress."""

    def __init__(self, clock: BudgetClock, progress: Progress) -> None:
        self.clock, self.progress = clock, progress
        self.points: list[Point] = []
        self.bad_steps = 0
        self._losses: list[float] = []
        self._spent = 0.0

    def on_train_start(self, *_: object) -> None:
        self._spent = self.clock.spent

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: object) -> None:
        loss = float(trainer.strategy.reduce(outputs["loss"].clone()))
        self.bad_steps = 0 if math.isfinite(loss) else self.bad_steps + 1
        if self.bad_steps >= LASTING_NAN:
            raise InputError(
                f"the loss has not been a number for {LASTING_NAN} steps; "
                "lower optimizer.learning_rate, or train with --precision 32-true"
            )
        self._losses.append(loss)
        if self._passed_one_of(LOSS_POINTS):
            mean = sum(self._losses) / len(self._losses)
            self.points.append(Point(trainer.global_step, self.clock.seconds, mean))
            self._losses = []
        # Lightning validates whenever the batch count is a multiple of this.
        trainer.val_check_batch = 1 if self._passed_one_of(CURVE_POINTS) else sys.maxsize
        self._spent = self.clock.spent
        if trainer.is_global_zero:
            scores = [f", AP {point.ap:.1f}" for point in self.points if point.ap is not None]
            note = f"step {trainer.global_step}, loss {loss:.3f}" + "".join(scores[-1:])
            self.progress.update(min(self._spent, 1), note)

    def on_validation_end(self, trainer: Trainer, *_: object) -> None:
        if self.points and "val/ap" in trainer.callback_metrics:
            self.points[-1].ap = float(trainer.callback_metrics["val/ap"])

    def _passed_one_of(self, marks: int) -> bool:
        return int(self.clock.spent * marks) > int(self._spent * marks)

    def state_dict(self) -> dict[str, Any]:
        return {"points": [asdict(point) for point in self.points]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.points = [Point(**point) for point in state["points"]]


class Resumable(Callback):
    """Saves the trainer's whole state every minute, so that a killed run can go on."""

    def __init__(self, path: Path, clock: BudgetClock, seed: int) -> None:
        self.path, self.clock, self.seed = path, clock, seed
        self._saved = time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        # Seeding each step makes random sampling the same after a restart.
        seed = hash((self.seed, trainer.global_step, trainer.global_rank)) % 2**32
        torch.default_generator.manual_seed(seed)
        if module.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        due = time.monotonic() - self._saved > SECONDS_BETWEEN_SAVES and not trainer.should_stop
        if trainer.strategy.broadcast(due and is_finite(module)):
            trainer.save_checkpoint(self.path, weights_only=False)
            self._saved = time.monotonic()
            self.clock.restart()


def is_finite(module: LightningModule) -> bool:
    return all(bool(weights.isfinite().all()) for weights in module.parameters())


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        save_torch(Path(path), checkpoint)
