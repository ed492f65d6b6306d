"""Where a run's figures go: always to local files, and to Weights & Biases on request."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, Trainer
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.formats.listed import read_listed_image
from posearena.inference.annotated import true_boxes_for
from posearena.progress import say

OVERLAYS = 4
UPLOAD_SECONDS = 900
TABLE_ROWS = 200_000


def group_of(out: Path) -> str:
    """The W&B group of the comparison in this folder."""
    digest = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:6]
    return os.environ.get("WANDB_RUN_GROUP") or f"{out.resolve().name}-{digest}"


class StageLogger(Logger):
    """Gives each row its curriculum stage, and each validation dataset a series of its own.

    Attributes:
        series: What stands for `val/` in the names of this stage's scores.
    """

    stage: str | None = None
    series = "val/"

    def begin_stage(self, stage: str, other_dataset: str | None) -> None:
        """`val/ap` is kept for the dataset that the finished run is judged on."""
        self.stage, self.series = stage, f"val/{other_dataset}/" if other_dataset else "val/"

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        row = {re.sub("^val/", self.series, key): value for key, value in metrics.items()}
        row |= {"stage": self.stage} if self.stage else {}
        super().log_metrics(row, step)  # type: ignore[safe-super]


class FileLogger(StageLogger, CSVLogger):
    """Writes `metrics.csv`."""


class GuardedLogger(StageLogger, WandbLogger):
    """Lightning's logger, but a failure of W&B is said once and stops nothing."""

    has_failed = False

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The client raises built-in types too.
            if not self.has_failed:
                _say_failure(error)
            self.has_failed = True

    def log_hyperparams(self, *arguments: Any, **options: Any) -> None:
        with self.guard():
            super().log_hyperparams(*arguments, **options)

    def log_metrics(self, *arguments: Any, **options: Any) -> None:
        with self.guard():
            super().log_metrics(*arguments, **options)

    def log_file(self, path: Path, kind: str) -> None:
        with self.guard():
            self.experiment.log_artifact(path, f"{kind}-{self.version}", kind)

    def finish(self, exit_code: int) -> None:
        import wandb

        with self.guard():
            return self.experiment.finish(exit_code=exit_code)
        # Its service may have died, which would fail the next run too, and again at exit.
        with suppress(Exception, SystemExit):
            wandb.teardown()


def _say_failure(error: Exception) -> None:
    cause = " ".join(str(error).split()) or type(error).__name__
    say(f"Warning: W&B failed, and the work goes on with its local files: {cause}")


@contextmanager
def wandb_run(
    name: str, folder: Path, known_id: str | None, insist: bool, **options: Any
) -> Iterator[GuardedLogger | None]:
    """The logger of a run, which is finished when the block ends. None if none can be started.

    Args:
        known_id: Of the run to go on with. The logger's `version` is the id that it has got.
        insist: Whether a missing client or login is an error.
    """
    try:
        logger = _start(name, folder, known_id, options)
    except Exception as error:
        if insist and isinstance(error, InputError):
            raise
        _say_failure(error)
        logger = None
    failed = 1
    try:
        yield logger
        failed = 0
    finally:
        if logger:
            logger.finish(failed)


def _start(name: str, folder: Path, known_id: str | None, options: dict[str, Any]) -> GuardedLogger:
    if not find_spec("wandb"):
        raise InputError("--wandb needs the W&B client: pip install wandb")
    import wandb

    # Unless it is told otherwise, the client waits for ever for a server that has gone.
    os.environ.setdefault("WANDB_FINISH_TIMEOUT", str(UPLOAD_SECONDS))
    project = os.environ.get("WANDB_PROJECT", "posearena")
    logger = GuardedLogger(name, folder, id=known_id or _new_id(), project=project, **options)
    try:
        _ = logger.experiment
    except wandb.Error as error:
        if isinstance(error, wandb.errors.UsageError) and re.search("(?i)api.key", str(error)):
            advice = "Run `wandb login`, or set WANDB_MODE=offline."
            raise InputError(f"W&B: {error} {advice}") from error
        if not known_id:
            raise
        # The id of a deleted run is refused for good, and often with a mere timeout.
        logger = _start(name, folder, None, options)
        say(f"W&B refused run {known_id}, which may be deleted. The new run is {logger.version}.")
    return logger


def _new_id() -> str:
    """A sweep's agent names the run; otherwise any new id will do."""
    return os.environ["WANDB_RUN_ID"] if "WANDB_SWEEP_ID" in os.environ else uuid.uuid4().hex[:12]


def log_comparison(out: Path, rows: list[dict[str, Any]], bodies: Mapping[str, np.ndarray]) -> None:
    """Add a run to the group of the comparison in `out`, with its tables and its report.

    `bodies` has the columns of the per-body table.
    """
    group = group_of(out)
    run_id = hashlib.sha256(group.encode()).hexdigest()[:12]  # A second report joins the first.
    with wandb_run("report", out, run_id, insist=False, group=group, job_type="report") as logger:
        if logger:
            with logger.guard():
                cells = [list(map(row.get, rows[0])) for row in rows]
                logger.log_table("comparison", list(rows[0]), cells)
                _log_bodies(logger, bodies)
            logger.log_file(out / "report.html", "report")


def _log_bodies(logger: GuardedLogger, columns: Mapping[str, np.ndarray]) -> None:
    """W&B takes only so many rows in a table, so the rest go on in `bodies-2` and so on."""
    cells = np.column_stack([column.astype(object) for column in columns.values()])
    cells[cells != cells] = None  # NaN.
    for number, start in enumerate(range(0, len(cells), TABLE_ROWS), 1):
        name = f"bodies-{number}" if start else "bodies"
        logger.log_table(name, list(columns), cells[start : start + TABLE_ROWS].tolist())


class Overlays(Callback):
    """Sends a few validation images, with the model's skeletons, to W&B at each validation."""

    def __init__(self, logger: GuardedLogger) -> None:
        self.logger = logger

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            with self.logger.guard():
                self._send(trainer, module)

    def _send(self, trainer: Trainer, module: Any) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        shown = data.curve.subset(data.curve.spread(OVERLAYS))
        images = [read_listed_image(shown, row) for row in range(len(shown))]
        estimator = module.estimator(data.settings.input_size, trainer.precision)
        found = estimator(images, true_boxes_for(estimator, shown))
        drawn = [draw_poses(*pair, module.skeleton) for pair in zip(images, found, strict=True)]
        self.logger.log_image("val/skeletons", drawn)
