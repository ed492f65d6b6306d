"""Training several runs from one plain process, each in a child job.

Lightning's DDP runs the command line again in every rank, so that must be a plain `fit`.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats import read_split
from posearena.inference.hardware import device_for
from posearena.outputs import Kind, claim, opens_with
from posearena.processes import run_job
from posearena.structures import COCO, Annotations
from posearena.training.checkpoints import Checkpoint, build_module
from posearena.training.data import DataFolders, find_data, require_usable
from posearena.training.folder import RunFolder
from posearena.training.loggers import group_of
from posearena.training.proposals import check_proposals
from posearena.training.record import RECORD
from posearena.training.settings import Run

_RECIPE = Kind(
    "a job's recipe", (".json",), opens_with(rb'\{\n "models": \{.*\n   "save_seconds": ')
)
_RETESTED = Kind("a checkpoint", (".ckpt",), Path.exists)  # Its run has been admitted.


def validation_split(run: Run, data: DataFolders, out: Path) -> Annotations:
    """What the finished run is judged on: the first dataset of its last stage."""
    return read_split(find_data(run, data, out)[run.curriculum[-1].validated_on], "val")


def train_all(
    runs: Mapping[str, Run],
    data: DataFolders,
    out: Path,
    wandb: bool = False,
    entered: Iterable[Path] = (),
) -> None:
    """Train each unfinished run into `out / name`. Mistakes surface before any training.

    `entered` are the checkpoints, or their folders, that the comparison also takes as they are.
    """
    datasets = {name: find_data(run, data, out) for name, run in runs.items()}
    inputs = [path / "model.ckpt" if path.is_dir() else path for path in entered]

    @cache
    def training_split(folder: Path) -> Annotations:
        require_usable(labels := read_split(folder, "train"), f"{folder}: the training split")
        return labels

    finished = {}
    for number, (name, run) in enumerate(runs.items()):
        folder = RunFolder(out / name)
        check_proposals(run, folder, list(runs)[:number])
        claim([(out / name / "recipe.json", _RECIPE), (out / name / "run.json", RECORD)])
        if folder.begun:
            labels = {key: training_split(path) for key, path in datasets[name].items()}
            run, record = folder.admit(run, labels)
            if folder.model.exists():
                finished[name] = run, record, labels
                if Checkpoint.load(folder.model).testing != run.final_testing:
                    claim([(folder.model, _RETESTED)], inputs)
        build_module(run.model, COCO, replace(run.trunk, pretrained=False), run.optimizer)
    for name, run in runs.items():
        if name in finished:
            (run, record, labels), folder = finished[name], RunFolder(out / name)
            folder.write(record)
            device = device_for(run.trainer.get("accelerator"))
            folder.finish(run, labels, run.trainer.get("precision", "auto"), device)
            continue
        options = fit_arguments(name, run, datasets[name], out / name) + ["--wandb"] * wandb
        environment = os.environ | {"WANDB_RUN_GROUP": group_of(out)}
        environment.pop("WANDB_SERVICE", None)  # Or a killed job's run stays open in it.
        if not run_job("posearena", ["fit", *options], environment):
            raise InputError(f"training {name} stopped; the same command goes on from there")


def fit_arguments(name: str, run: Run, datasets: Mapping[str, Path], out: Path) -> list[str]:
    """Save the run as a recipe in `out`, and return the arguments with which `fit` trains it."""
    recipe = out.absolute() / "recipe.json"
    write_json(recipe, {"models": {name: run.plain()}}, indent=1)
    return [str(recipe), f"--out={out}", *(f"--data={k}={path}" for k, path in datasets.items())]
