"""Whether a comparison's runs take turns on all devices (DDP), or each has one to itself."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

import psutil
import torch

from posearena.errors import InputError
from posearena.inference.hardware import describe, listed_devices
from posearena.processes import own_cores
from posearena.recipes.run import Run
from posearena.training.job_queue import Slot, rounds
from posearena.training.record import Record

MODES = ("auto", "jobs", "ddp")
DDP_EFFICIENCY = 2 / 3  # A little above what small models have reached on CPU ranks.
BYTES_PER_PIXEL = 8000  # A generous guess at what training holds for each pixel of a batch.


def run_devices(run: Run) -> list[torch.device]:
    return listed_devices(run.trainer.get("accelerator"), run.trainer.get("devices", 1))


def is_one_on_each(
    mode: str, runs: Collection[Run], needs: Mapping[str, set[str]], begun: Collection[Record]
) -> bool:
    """Whether each run gets one device.

    Args:
        needs: For each unfinished run, the others that it must wait for.
        begun: The records of the runs that have trained already, in part or in full.
    """
    if mode == "ddp" or not needs:
        return False
    devices, *others = {tuple(run_devices(run)) for run in runs}
    if others or any(run.trainer.get("num_nodes", 1) != 1 for run in runs):
        if mode == "jobs":
            raise InputError("--parallel jobs needs one node, and the same devices for every model")
        return False
    if mode == "jobs" or len(devices) == 1:
        return len(devices) > 1
    if begun:  # The rest get the terms that these had.
        return all(record.devices == 1 for record in begun)
    if any("strategy" in run.trainer for run in runs) or len(set(map(describe, devices))) > 1:
        return False
    pixels = max(run.data.batch_size * run.data.crop_size**2 for run in runs)
    busy = len(needs) / (len(devices) * rounds(needs, len(devices)))
    return busy >= DDP_EFFICIENCY and pixels * BYTES_PER_PIXEL <= _memory_of_each(devices)


def _memory_of_each(devices: Collection[torch.device]) -> float:
    if all(device.type == "cpu" for device in devices):
        return psutil.virtual_memory().total / len(devices)
    return min(torch.cuda.get_device_properties(device).total_memory for device in devices)


def slots_on(devices: list[torch.device]) -> list[Slot]:
    """A slot on each device, with equal shares of the CPU, however many of them are in use."""
    cores = sorted(own_cores() or [], key=_physical_core)
    share = max(1, (len(cores) or os.cpu_count() or 1) // len(devices))
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = str(min(share, int(asked)) if asked.isdecimal() and int(asked) else share)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    slots = []
    for number, device in enumerate(devices):
        environment = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        if device.type == "cuda":  # Each job sees its own GPU alone, so their recipes are alike.
            gpu = visible.split(",")[device.index].strip() if visible else str(device.index)
            environment["CUDA_VISIBLE_DEVICES"] = gpu
        first = number * share % len(cores) if cores else 0
        slots.append(Slot(environment, cores[first : first + share]))
    return slots


def _physical_core(core: int) -> int:
    """Sorted by this, hyperthreads stay together, so that one job's load does not slow another."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    return int(siblings.read_text().replace("-", ",").split(",")[0]) if siblings.exists() else core
