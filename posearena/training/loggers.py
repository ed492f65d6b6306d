"""Where a run's figures go: always to local files, and to Weights & Biases on request."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger

from posearena.drawing.skeletons import draw_poses
from posearena.errors import InputError
from posearena.formats.images import read_listed_image

OVERLAYS = 4


def group_of(out: Path) -> str:
    """The W&B group of the comparison in this folder."""
    digest = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:6]
    return os.environ.get("WANDB_RUN_GROUP") or f"{out.resolve().name}-{digest}"


def new_run_id() -> str:
    """A sweep's agent names the run; otherwise any new id will do."""
    return os.environ["WANDB_RUN_ID"] if "WANDB_SWEEP_ID" in os.environ else uuid.uuid4().hex[:12]


@contextmanager
def wandb_run(name: str, folder: Path, run_id: str, **options: Any) -> Iterator[WandbLogger]:
    """Lightning's logger for a new or resumed run, which is finished when the block ends."""
    if not find_spec("wandb"):
        raise InputError("--wandb needs the W&B client: pip install wandb")
    import wandb

    project = os.environ.get("WANDB_PROJECT", "posearena")
    logger = WandbLogger(name, folder, id=run_id, project=project, **options)
    try:
        run = logger.experiment
    except wandb.Error as error:
        raise InputError(f"W&B: {error} Run `wandb login`, or set WANDB_MODE=offline.") from error
    failed = 1
    try:
        yield logger
        failed = 0
    finally:
        run.finish(exit_code=failed)


def log_comparison(out: Path, rows: list[dict[str, Any]]) -> None:
    """Add a run to the group of the comparison in `out`, with its table and its report."""
    group = group_of(out)
    run_id = hashlib.sha256(group.encode()).hexdigest()[:12]  # A second report joins the first.
    with wandb_run("report", out, run_id, group=group, job_type="report") as logger:
        logger.log_table("comparison", list(rows[0]), [list(map(row.get, rows[0])) for row in rows])
        logger.experiment.log_artifact(out / "report.html", f"report-{run_id}", "report")


class Overlays(Callback):
    """Sends a few validation images, with the model's skeletons, to W&B at each validation."""

    def __init__(self, logger: WandbLogger) -> None:
        self.logger = logger

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        data = trainer.datamodule  # type: ignore[attr-defined]
        shown = data.curve.subset(data.curve.spread(OVERLAYS))
        images = [read_listed_image(shown, row) for row in range(len(shown))]
        boxes = shown.true_boxes() if module.needs_boxes else None
        found = module.estimator(data.settings.input_size, trainer.precision)(images, boxes)
        drawn = [draw_poses(*pair, module.skeleton) for pair in zip(images, found, strict=True)]
        self.logger.log_image("val/skeletons", drawn)
