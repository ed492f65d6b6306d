"""What happens around the steps: progress, the learning curve, and saving a run's state."""

import math
import multiprocessing
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from posearena.checkpoints.checkpoint import Checkpoint, save_torch
from posearena.errors import InputError
from posearena.lightning_modules.budget import BudgetClock
from posearena.metrics import PROTOCOLS
from posearena.progress import Progress
from posearena.training.load import CpuMeter

CURVE_POINTS = 5
LOSS_POINTS = 50
READ_SECONDS = 0.5  # Between readings of the losses, each of which waits for the device.
LASTING_NAN = 20  # Steps. float16 overflows now and then, and its scaler recovers.
DIVERGED = "go on with --precision 32-true, or lower optimizer.learning_rate in another --out"


@dataclass
class Point:
    """The mean loss since the previous point and, if it was measured here, the validation score.

    `step` and `seconds` count from the start of the first stage. `ap` is PCKh for single people.
    `cpu_share` is how much of the processor time asked for since the previous point it got.
    """

    step: int
    seconds: float
    loss: float
    ap: float | None = None
    stage: str = "train"
    cpu_share: float | None = None


class History(Callback):
    """Records a stage's learning curve at even shares of its budget, and shows progress.

    Args:
        start: Where the earlier stages ended, under this stage's name.
    """

    def __init__(self, clock: BudgetClock, progress: Progress, start: Point) -> None:
        self.clock, self.progress, self.start = clock, progress, start
        self.points: list[Point] = []
        self._losses: list[float] = []
        self._unread: list[torch.Tensor] = []
        self._bad_steps, self._latest = 0, math.nan
        self._spent = self._waited = self._idle_since = 0.0
        self._read_at = -math.inf

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._spent, self._idle_since = self.clock.spent, time.perf_counter()
        trainer.val_check_batch = sys.maxsize
        # With a GPU or other ranks to wait for, it may rightly sleep.
        self._meter = CpuMeter(least=module.device.type == "cpu" and trainer.world_size == 1)

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        self._waited += time.perf_counter() - max(self._idle_since, self.clock.last_restart)
        module.log("seconds_waiting_for_data", torch.tensor(self._waited))
        module.log("step", torch.tensor(self.start.step + trainer.global_step + 1.0))

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: object) -> None:
        self._unread.append(outputs["loss"])
        marked = self._passed_one_of(LOSS_POINTS) or self._passed_one_of(CURVE_POINTS)
        if marked or self.clock.seconds - self._read_at >= READ_SECONDS:
            self._read_losses(trainer)
        step = self.start.step + trainer.global_step
        if self._passed_one_of(LOSS_POINTS) and self._losses:
            seconds, mean = self.start.seconds + self.clock.seconds, fmean(self._losses)
            share = self._meter.share(worker.pid for worker in multiprocessing.active_children())
            self.points.append(Point(step, seconds, mean, None, self.start.stage, share))
            self._losses = []
        # Lightning validates whenever the batch count is a multiple of this.
        due = self._passed_one_of(CURVE_POINTS) and not self._bad_steps
        trainer.val_check_batch = 1 if due else sys.maxsize
        self._spent = self.clock.spent
        scores = [f", AP {point.ap:.1f}" for point in self.points if point.ap is not None]
        self.progress.update(
            min(self._spent, 1), f"step {step}, loss {self._latest:.3f}{''.join(scores[-1:])}"
        )
        self._idle_since = time.perf_counter()

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        module.log("step", float(self.start.step + trainer.global_step))

    def on_validation_end(self, trainer: Trainer, *_: object) -> None:
        scores, keys = trainer.callback_metrics, (f"val/{p.metric}" for p in PROTOCOLS.values())
        score = next((float(scores[key]) for key in keys if key in scores), math.nan)
        if self.points and math.isfinite(score):
            self.points[-1].ap = score

    def _read_losses(self, trainer: Trainer) -> None:
        losses = trainer.strategy.reduce(torch.stack(self._unread)).tolist()
        self._unread, self._read_at, self._latest = [], self.clock.seconds, losses[-1]
        for loss in losses:
            self._bad_steps = 0 if math.isfinite(loss) else self._bad_steps + 1
            self._losses += [] if self._bad_steps else [loss]
        if self._bad_steps >= LASTING_NAN:
            raise InputError(f"the loss has not been a number for {LASTING_NAN} steps; {DIVERGED}")

    def _passed_one_of(self, marks: int) -> bool:
        return int(self.clock.spent * marks) > int(self._spent * marks)

    def state_dict(self) -> dict[str, Any]:
        return {"points": [asdict(point) for point in self.points], "waited": self._waited}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.points, self._waited = [Point(**point) for point in state["points"]], state["waited"]


class Saving(NamedTuple):
    """Where the state goes, every how many `seconds`, and what makes it a model checkpoint too."""

    path: Path
    seconds: float
    model: Checkpoint


class Resumable(Callback):
    """Saves the trainer's whole state, so that a killed run can go on."""

    def __init__(self, saving: Saving, clock: BudgetClock, seed: int) -> None:
        (self.path, self.seconds, self.model), self.clock, self.seed = saving, clock, seed
        self._saved = 0.0

    def on_save_checkpoint(self, trainer: Trainer, module: Any, state: dict[str, Any]) -> None:
        state.update(self.model.header())

    def on_train_start(self, *_: object) -> None:
        self._saved = self.clock.seconds

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, *_: object) -> None:
        # Seeding each step makes random sampling the same after a restart.
        seed = hash((self.seed, trainer.global_step, trainer.global_rank)) % 2**32
        torch.default_generator.manual_seed(seed)
        if module.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, number: int
    ) -> None:
        stepped = (number + 1) % trainer.accumulate_grad_batches == 0
        due = stepped and self.clock.seconds - self._saved >= self.seconds
        if due and not trainer.should_stop and trainer.strategy.broadcast(is_finite(module)):
            trainer.save_checkpoint(self.path, weights_only=False)
            self._saved = self.clock.seconds
            self.clock.restart()


def is_finite(module: LightningModule) -> bool:
    return bool(torch.stack([each.isfinite().all() for each in module.state_dict().values()]).all())


class AtomicCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        save_torch(Path(path), checkpoint)
