"""Rates of work, and the share of that time in which the GPU ran a kernel."""

import subprocess
import time
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

import torch
from lightning import Callback, Trainer

SAMPLE_MILLISECONDS = 100
SETTLING_SAMPLES = 3  # The driver's figure is a mean over the recent past.
WARM_UP_STEPS = 3


class Rate(NamedTuple):
    """Items a second, and the percentage of the time that a GPU was busy."""

    per_second: float
    busy: float | None


class Meter:
    """Runs from its making to `stop`. The busy share is the driver's, at no cost to the job."""

    def __init__(self) -> None:
        self._sampler = None
        if torch.cuda.is_available():
            torch.cuda.synchronize()
            card = f"--id=GPU-{torch.cuda.get_device_properties().uuid}"
            query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"
            command = ["nvidia-smi", card, *query, f"--loop-ms={SAMPLE_MILLISECONDS}"]
            self._sampler = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self._start = time.perf_counter()

    def stop(self, items: int) -> Rate:
        if not self._sampler:
            return Rate(items / (time.perf_counter() - self._start), None)
        torch.cuda.synchronize()
        seconds = time.perf_counter() - self._start
        self._sampler.terminate()
        samples = [int(word) for word in self._sampler.communicate()[0].split() if word.isdigit()]
        settled = samples[SETTLING_SAMPLES:]
        return Rate(items / seconds, fmean(settled) if settled else None)


class TrainingMeter(Callback):
    """Measures a `fit`'s crops after its first steps. A recipe makes it, hence `last`."""

    last: ClassVar[Rate | None] = None

    def on_train_start(self, *_: object) -> None:
        self._meter, self._crops, TrainingMeter.last = None, 0, None

    def on_train_batch_end(self, trainer: Trainer, module: Any, _: Any, batch: Any, n: int) -> None:
        if self._meter:
            self._crops += len(batch.images)
            if trainer.should_stop:
                TrainingMeter.last = self._meter.stop(self._crops)
        elif trainer.global_step >= WARM_UP_STEPS and not trainer.should_stop:
            self._meter = Meter()
