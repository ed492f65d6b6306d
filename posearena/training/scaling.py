"""Training and inference throughput on different numbers of devices.

Each count is measured by a job of its own, which runs this module.
"""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from posearena.checkpoints.loading import load_estimator
from posearena.distributed.ranks import Ranks
from posearena.distributed.sharing import share
from posearena.errors import InputError
from posearena.files import write_json
from posearena.formats.jsonfiles import read_json
from posearena.inference.annotated import predict_rows, true_boxes_for
from posearena.inference.hardware import Devices, device_type, listed_devices
from posearena.lightning_modules.budget import Budget
from posearena.processes import follow_parent, run_job
from posearena.recipes.run import Run
from posearena.training.callbacks import Point
from posearena.training.curriculum import Curriculum
from posearena.training.data import Data, find_data
from posearena.training.folder import RunFolder

TRAINING_MINUTES = 0.2
TURNS = 2


@dataclass(frozen=True)
class Throughput:
    """Crops trained on and images predicted each second, loading included, by all devices.

    An efficiency is the throughput of each device over that at the first count that was measured.
    """

    devices: int
    training: float
    inference: float
    training_efficiency: float
    inference_efficiency: float


@dataclass(frozen=True)
class Job:
    run: Run
    datasets: dict[str, list[str]]
    model: str


def devices_of(run: Run, count: int) -> Devices:
    """`count` devices to measure on. A run that names its GPUs is kept to them."""
    given = run.trainer.get("devices", 1)
    if not (isinstance(given, list) or "," in str(given)):
        return count
    named = listed_devices(run.trainer.get("accelerator"), given)
    if count > len(named):
        raise InputError(f"--scaling {count} needs more devices than {given}")
    return count if named[0].type == "cpu" else [device.index for device in named[:count]]


def measure_scaling(
    run: Run, model: Path, data: Data, out: Path, counts: Sequence[int]
) -> Iterator[Throughput]:
    """Briefly train on from the finished `model`, and predict with it, on each count of devices.

    The batch stays the same over all devices together. On a CPU, a device is one core.
    """
    datasets = {name: [*map(str, sets)] for name, sets in find_data(run, data, out).items()}
    stage = replace(run.curriculum[-1], relabel=None, easy_first=False)
    brief = replace(run, stages=[stage], budget=Budget(minutes=TRAINING_MINUTES), init=str(model))
    brief = replace(brief, proposals=None)  # They take long to make, and change no step's cost.
    on_cpu = device_type(run.trainer.get("accelerator")) == "cpu"
    environment = os.environ | ({"OMP_NUM_THREADS": "1"} if on_cpu else {})
    first = None
    for count in counts:
        job = Job(
            replace(
                brief, trainer=run.trainer | {"devices": devices_of(run, count), "num_nodes": 1}
            ),
            datasets,
            str(model),
        )
        with TemporaryDirectory() as scratch:
            write_json(Path(scratch, "job.json"), job)
            if not run_job(__name__, [scratch], environment):
                raise InputError(f"measuring throughput on {count} devices failed")
            training, inference = read_json(Path(scratch, "rates.json"))
        first = first or (training / count, inference / count)
        efficiencies = training / count / first[0], inference / count / first[1]
        yield Throughput(count, training, inference, *efficiencies)


def _main(scratch: Path) -> None:
    follow_parent()
    job = read_json(scratch / "job.json", Job)
    import_module(job.run.model.class_path.rpartition(".")[0])  # The recipe's own paradigm.
    with Ranks(job.run.trainer) as ranks:
        _work(job, scratch, ranks)


def _work(job: Job, scratch: Path, ranks: Ranks) -> None:
    curriculum = Curriculum("for throughput", job.run, job.datasets, RunFolder(scratch), ranks)
    curriculum.train(wandb=False)
    record = curriculum.record
    warm = [Point(0, 0, 0), *record.history][len(record.history) // 2]
    steps, seconds = record.steps - warm.step, record.train_seconds - warm.seconds
    training = steps / seconds * record.samples / record.steps

    (truth,) = curriculum.truths.values()
    estimator = load_estimator(job.model, None, curriculum.precision, ranks.device)
    boxes = true_boxes_for(estimator, truth)
    work = partial(predict_rows, estimator, truth, boxes=boxes)
    count = TURNS * estimator.batching.turn
    rows = np.resize(truth.spread(count), count * ranks.count).tolist()
    for _ in "warm-up", "measured":
        start = time.perf_counter()
        list(share(ranks, rows, work, estimator.batching.turn))
        inference = len(rows) / (time.perf_counter() - start)
    if ranks.leads:
        write_json(scratch / "rates.json", [training, inference])


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
