"""Training several runs from one plain process, each in a child job.

Lightning's DDP runs the command line again in every rank, so that must be a plain `fit`.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.detectors import open_detector
from posearena.checkpoints.opening import Opener
from posearena.errors import FinishedError, InputError, naming
from posearena.files import write_json
from posearena.formats.label_sets import read_sets
from posearena.inference.hardware import device_for, require_kernels
from posearena.outputs import Kind, claim, opens_with
from posearena.processes import ending
from posearena.progress import say
from posearena.recipes.run import Run
from posearena.structures import Annotations
from posearena.training.data import Data, Datasets, find_data, read_splits, usable_split
from posearena.training.detectors import check_proposals
from posearena.training.dry_run import dry_run
from posearena.training.folder import RunFolder
from posearena.training.job_queue import Slot, run_jobs
from posearena.training.loggers import group_of
from posearena.training.placement import MODES, is_one_on_each, run_devices, slots_on
from posearena.training.record import RECORD, Record

_RECIPE = Kind(
    "a job's recipe", (".json",), opens_with(rb'\{\n "models": \{.*\n   "save_seconds": ')
)
_RETESTED = Kind("a checkpoint", (".ckpt",), Path.exists)  # Its run has been admitted.
_Finished = tuple[Run, Record, dict[str, Annotations]]  # With its training labels.


def last_split(run: Run, data: Data, out: Path, split: str) -> Annotations:
    """Of the dataset that the finished run is judged on: the first of its last stage."""
    sets = find_data(run, data, out)[run.curriculum[-1].validated_on]
    return read_sets(sets, split, run.data.category)


def train_all(
    runs: Mapping[str, Run],
    data: Data,
    out: Path,
    wandb: bool = False,
    entered: Iterable[Path] = (),
    parallel: str = "auto",
    check: Callable[[dict[str, Checkpoint]], None] = lambda planned: None,
) -> None:
    """Train each unfinished run into `out / name`. Mistakes surface before any training.

    `entered` are the checkpoints, or their folders, that the comparison also takes as they are.
    `parallel` is as in `compare`. `check` may refuse what the dry runs say will be saved.
    """
    if parallel not in MODES:
        raise InputError(f"--parallel is one of {', '.join(MODES)}, not {parallel}")
    datasets = {name: find_data(run, data, out) for name, run in runs.items()}
    try:
        planned, begun, finished = _checked(runs, datasets, out, entered)
    except FinishedError as error:
        raise _for_all(error, runs, out) from None
    check(planned)
    unfinished = {name: run for name, run in runs.items() if name not in finished}
    _train(unfinished, begun, datasets, out, wandb, parallel)
    # Only now does this process take a GPU, which a job may have needed whole.
    for name, (run, record, labels) in finished.items():
        device = device_for(run.trainer.get("accelerator"), run.trainer.get("devices", 1))
        with (folder := RunFolder(out / name)).locked():
            folder.finish(run, record, labels, device)


def _for_all(error: FinishedError, runs: Mapping[str, Run], out: Path) -> InputError:
    """Have each model go on from its own weights. A later seed has no settings of its own."""
    one_seed = len({run.seed for run in runs.values()}) == 1
    if not (one_seed and all(RunFolder(out / name).model.exists() for name in runs)):
        return InputError(f"{error.reason}. Choose another --out, or delete that folder.")
    starts = {f"models.{name}.init": str(out / name) for name in runs}
    budget = {key: value for key, value in error.overrides.items() if key != "init"}
    return FinishedError(error.reason, {**starts, **budget})


def _checked(
    runs: Mapping[str, Run],
    datasets: Mapping[str, Datasets],
    out: Path,
    entered: Iterable[Path],
) -> tuple[dict[str, Checkpoint], list[Record], dict[str, _Finished]]:
    """What each run will save, the records of those that have begun, and the finished ones.

    No other run's labels outlive this, since the jobs need the memory.
    """
    inputs = [path / "model.ckpt" if path.is_dir() else path for path in entered]
    read, planned, finished, begun = cache(usable_split), dict[str, Checkpoint](), {}, []
    for number, (name, run) in enumerate(runs.items()):
        folder = RunFolder(out / name)
        check_proposals(run, folder, list(runs)[:number])
        claim([(out / name / "recipe.json", _RECIPE), (out / name / "run.json", RECORD)])
        splits = read_splits(run, datasets[name], read)
        if folder.begun:
            run, record = folder.admit(run, splits.train)
            begun.append(record)
            if folder.model.exists():
                finished[name] = run, record, splits.train
                if Checkpoint.load(folder.model).testing != run.final_testing:
                    claim([(folder.model, _RETESTED)], inputs)
        with naming(name):
            awaited = _needed(replace(run, proposals=None), out, list(planned))
            planned[name] = dry_run(run, splits, None if folder.begun or awaited else run.init)
            if run.proposals and run.proposals.source in planned:
                open_detector(run.proposals.source, Opener("32", "cpu", planned))
    return planned, begun, finished


def _train(
    runs: Mapping[str, Run],
    begun: list[Record],
    datasets: Mapping[str, Datasets],
    out: Path,
    wandb: bool,
    parallel: str,
) -> None:
    for device in dict.fromkeys(device for run in runs.values() for device in run_devices(run)):
        require_kernels(device)
    needs = {name: _needed(runs[name], out, list(runs)[:n]) for n, name in enumerate(runs)}
    slots, advice = [Slot()], ""
    if is_one_on_each(parallel, runs.values(), needs, begun):
        slots = slots_on(run_devices(next(iter(runs.values()))))
        runs = {k: replace(run, trainer=run.trainer | {"devices": 1}) for k, run in runs.items()}
        say(f"Each model gets one of the {len(slots)} devices. --parallel ddp gives each all.")
        advice = ". If one device's memory is too little, add --parallel ddp"
    commands = {
        name: ["-m", "posearena", "fit", *fit_arguments(name, run, datasets[name], out / name)]
        + ["--wandb"] * wandb
        for name, run in runs.items()
    }
    environment = os.environ | {"WANDB_RUN_GROUP": group_of(out)}
    environment.pop("WANDB_SERVICE", None)  # Or a killed job's run stays open in it.
    if failed := run_jobs(commands, needs, slots, environment):
        # A job that was killed has not said why itself.
        what = [f"{n} {ending(code) if code < 0 else 'stopped'}" for n, code in failed.items()]
        raise InputError(
            f"training {' and '.join(what)}; the same command goes on from there{advice}"
        )


def _needed(run: Run, out: Path, earlier: list[str]) -> set[str]:
    """Those of the `earlier` runs whose weights this one starts from, or takes proposals from."""
    paths = [Path(run.init)] if run.init else []
    if run.proposals:
        paths += [out / run.proposals.source, Path(run.proposals.source)]
    return {n for n in earlier for p in paths if p.resolve().is_relative_to((out / n).resolve())}


def fit_arguments(name: str, run: Run, datasets: Datasets, out: Path) -> list[str]:
    """Save the run as a recipe in `out`, and return the arguments with which `fit` trains it."""
    recipe = out.absolute() / "recipe.json"
    write_json(recipe, {"models": {name: run.plain()}}, indent=1)
    data = [f"--data={key}={path}" for key, sets in datasets.items() for path in sets]
    return [str(recipe), f"--out={out}", *data, "--no-score"]  # `compare` scores it itself.
