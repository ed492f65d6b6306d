"""Choosing devices, with GPUs that are only pretended."""

import pytest
import torch

from posearena.distributed.ranks import Ranks
from posearena.errors import InputError
from posearena.inference import hardware
from posearena.inference.hardware import device_for
from tests.pretend_gpus import CUDA_13


@pytest.mark.parametrize(("devices", "first"), [([2, 3], 2), ("3,1", 3), (2, 0), ("auto", 0)])
def test_a_jobs_first_gpu_becomes_the_current_one(gpus, devices, first):
    assert device_for("auto", devices) == torch.device("cuda", first) and gpus.current == first


@pytest.mark.parametrize("devices", [0, [], [1, 1], [-1], "two", 1.5, ["a"]])
def test_devices_that_cannot_be_are_refused(gpus, devices):
    with pytest.raises(InputError, match="--devices is a number"):
        device_for("auto", devices)


def test_a_gpu_that_is_not_there_is_named(gpus):
    with pytest.raises(InputError, match="no GPU 4: torch sees 4"):
        device_for("auto", [4])


@pytest.mark.parametrize(
    ("capability", "built", "cure"),
    [
        ((7, 0), CUDA_13, "CUDA 12.6"),
        ((8, 9), CUDA_13, None),
        ((13, 0), CUDA_13, None),
        ((8, 0), ["sm_86", "compute_86"], "CUDA 12.6"),
        ((12, 0), ["sm_80", "sm_90"], "a newer CUDA"),
        ((12, 0), ["sm_90a", "compute_90a"], "a newer CUDA"),
        ((10, 3), ["sm_100f"], None),
        ((9, 4), ["gfx90a", "gfx942"], None),
    ],
)
def test_a_gpu_that_torch_has_no_code_for_is_refused_in_one_line(gpus, capability, built, cure):
    gpus.capability, gpus.built = capability, built
    if cure is None:
        assert Ranks({}).device.type == "cuda"
        return
    with pytest.raises(InputError, match=rf"\A.*Tesla.*build of torch for {cure}.*\Z"):
        _ = Ranks({}).device


def test_an_unused_mps_is_mentioned_once(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    hardware._mention_mps.cache_clear()
    assert device_for().type == Ranks({}).device.type == device_for().type == "cpu"
    assert capsys.readouterr().err.count("MPS") == 1
