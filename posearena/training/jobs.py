"""Training several runs from one plain process, each in a child job.

Lightning's DDP runs the command line again in every rank, so that must be a plain `fit`.
"""

import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats import read_split
from posearena.structures import COCO, Annotations
from posearena.training.checkpoints import build_module
from posearena.training.data import DataFolders, find_data, labels_hash
from posearena.training.folder import RunFolder
from posearena.training.loggers import group_of
from posearena.training.proposals import check_proposals
from posearena.training.settings import Run


def validation_split(run: Run, data: DataFolders, out: Path) -> Annotations:
    """What the finished run is judged on: the first dataset of its last stage."""
    return read_split(find_data(run, data, out)[run.curriculum[-1].validated_on], "val")


def train_all(runs: Mapping[str, Run], data: DataFolders, out: Path, wandb: bool = False) -> None:
    """Train each unfinished run into `out / name`. Mistakes surface before any training."""
    datasets = {name: find_data(run, data, out) for name, run in runs.items()}
    hash_of = cache(lambda folder: labels_hash(read_split(folder, "train")))
    for number, (name, run) in enumerate(runs.items()):
        folder = RunFolder(out / name)
        check_proposals(run, folder, list(runs)[:number])
        run = folder.admit(run, {key: hash_of(path) for key, path in datasets[name].items()})
        if folder.model.exists():
            folder.retest(run)
        build_module(run.model, COCO, replace(run.trunk, pretrained=False), run.optimizer)
    for name, run in runs.items():
        if not RunFolder(out / name).model.exists():
            options = fit_arguments(name, run, datasets[name], out / name) + ["--wandb"] * wandb
            command = [sys.executable, "-m", "posearena", "fit", *options]
            environment = os.environ | {"WANDB_RUN_GROUP": group_of(out)}
            environment.pop("WANDB_SERVICE", None)  # Or a killed job's run stays open in it.
            if subprocess.run(command, stdout=subprocess.DEVNULL, env=environment).returncode:
                raise InputError(f"training {name} stopped; the same command goes on from there")


def fit_arguments(name: str, run: Run, datasets: Mapping[str, Path], out: Path) -> list[str]:
    """Save the run as a recipe in `out`, and return the arguments with which `fit` trains it."""
    recipe = out.absolute() / "recipe.json"
    write_json(recipe, {"models": {name: run.plain()}}, indent=1)
    return [str(recipe), f"--out={out}", *(f"--data={k}={path}" for k, path in datasets.items())]
