"""Choosing devices, with GPUs that are only pretended."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

import posearena
from posearena import compare
from posearena.checkpoints.opening import Opener
from posearena.distributed.ranks import Ranks
from posearena.errors import InputError
from posearena.inference import hardware
from posearena.inference.hardware import device_for
from posearena.recipes.reading import load_recipe
from posearena.structures import COCO
from posearena.training import jobs
from posearena.training.curriculum import Curriculum
from posearena.training.folder import RunFolder
from posearena.training.placement import is_one_on_each, run_devices, slots_on
from posearena.training.record import Record
from posearena.training.scaling import devices_of

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def gpus(monkeypatch):
    """Four of them."""
    state = SimpleNamespace(capability=(9, 0), built=CUDA_13, current=None, total_memory=16e9)
    for name, fake in {
        "is_available": lambda: True,
        "device_count": lambda: 4,
        "get_device_name": lambda _: "Tesla",
        "get_device_capability": lambda _: state.capability,
        "get_device_properties": lambda _: state,
        "get_arch_list": lambda: state.built,
        "set_device": lambda device: setattr(state, "current", device.index),
    }.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    return state


@pytest.fixture(scope="module")
def run():
    return load_recipe("demo")["gpn"]


def on(run, devices, **trainer):
    return replace(run, trainer={"devices": devices, **trainer})


@pytest.mark.parametrize(("devices", "first"), [([2, 3], 2), ("3,1", 3), (2, 0), ("auto", 0)])
def test_a_jobs_first_gpu_becomes_the_current_one(gpus, devices, first):
    assert device_for("auto", devices) == torch.device("cuda", first) and gpus.current == first


@pytest.mark.parametrize("devices", [0, [], [1, 1], [-1], [4], "two", 1.5, ["a"]])
def test_devices_that_cannot_be_are_refused(gpus, devices):
    with pytest.raises(InputError, match=r"--devices is a number|no GPU 4"):
        device_for("auto", devices)


def test_a_comparison_scores_and_scales_on_its_own_gpus(gpus, run, scenes, monkeypatch, tmp_path):
    asked, model = [], Opener.model

    def on_the_cpu(opener, *arguments):
        asked.append(str(opener.device))
        return model(replace(opener, device="cpu", precision="32"), *arguments)

    monkeypatch.setattr(Opener, "model", on_the_cpu)
    planned = run.checkpoint(COCO)
    replace(planned, state_dict=planned.module(False).state_dict()).save(tmp_path / "a.ckpt")
    entered = {"a": tmp_path / "a.ckpt"}
    compare(None, tmp_path, scenes, {"trainer.devices": [2, 3]}, checkpoints=entered)
    assert asked == ["cpu", "cuda:2"]  # The dry run takes no GPU from the training.
    assert [devices_of(on(run, [2, 3]), count) for count in (1, 2)] == [[2], [2, 3]]
    with pytest.raises(InputError, match="--scaling 4 needs more"):
        devices_of(on(run, [2, 3]), 4)


def test_a_finished_run_gets_its_threshold_on_its_own_gpu(
    run, datasets, monkeypatch, tmp_path, request
):
    chosen = []
    monkeypatch.setattr(RunFolder, "finish", lambda *arguments: chosen.append(arguments[-1]))
    overrides = {"budget.steps": 1, "data.batch_size": 2, "data.curve_images": 1}
    posearena.fit("demo", tmp_path / "a", datasets["coco"], overrides, "gpn")
    runs = {"a": on(load_recipe("demo", overrides)["gpn"], [2, 3], sync_batchnorm=True)}
    request.getfixturevalue("gpus")
    jobs.train_all(runs, datasets["coco"], tmp_path)
    assert chosen[-1] == torch.device("cuda", 2)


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


@pytest.mark.parametrize(
    ("count", "asked", "expected"),
    [(2, None, False), (3, None, True), (2, True, True), (3, False, False), (1, True, False)],
)
def test_batch_norm_is_synchronised_for_small_shares_or_on_request(
    run, datasets, tmp_path, count, asked, expected
):
    ranks = Ranks({"accelerator": "cpu"})
    ranks.count, ranks.device = count, torch.device("cuda")
    run = on(run, count, sync_batchnorm=asked, precision="32")  # The batch has 16 crops.
    curriculum = Curriculum("a", run, datasets["coco"], RunFolder(tmp_path), ranks)
    (labels,) = curriculum.labels.values()
    layers = curriculum._module(0, labels.skeleton, resuming=False).modules()
    assert any(isinstance(layer, torch.nn.SyncBatchNorm) for layer in layers) == expected


def free(count):
    return {str(number): set() for number in range(count)}


@pytest.mark.parametrize(
    ("mode", "needs", "begun", "trainer", "expected"),
    [
        ("auto", free(4), [], {}, True),
        ("auto", free(3), [], {}, True),
        ("auto", free(2), [], {}, False),
        ("auto", free(5), [], {}, False),
        ("auto", free(3) | {"two-stage": {"0"}}, [], {}, False),
        ("auto", free(4), [], {"num_nodes": 2}, False),
        ("auto", free(4), [], {"strategy": "ddp"}, False),
        ("auto", free(1), [1, 1, 1], {}, True),
        ("auto", free(4), [4], {}, False),
        ("auto", free(4), [None], {}, False),
        ("jobs", free(2), [4], {}, True),
        ("ddp", free(4), [1], {}, False),
    ],
)
def test_when_each_model_gets_one_of_four_gpus(gpus, run, mode, needs, begun, trainer, expected):
    records = [Record({}, devices=count) for count in begun]
    assert is_one_on_each(mode, [on(run, 4, **trainer)], needs, records) == expected


def test_a_large_batch_or_unlike_devices_are_shared(gpus, run):
    large = replace(on(run, 4), data=replace(run.data, batch_size=32, crop_size=512))
    assert not is_one_on_each("auto", [large], free(4), [])
    with pytest.raises(InputError, match="the same devices"):
        is_one_on_each("jobs", [on(run, 4), on(run, 2)], free(4), [])


def test_each_slot_has_its_own_gpu_and_an_equal_share_of_the_cores(gpus, run, monkeypatch):
    monkeypatch.setattr("posearena.training.placement.own_cores", lambda: list(range(9000, 9007)))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    slots = slots_on(run_devices(on(run, [3, 1])))
    assert [slot.environment["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["7", "5"]
    assert [slot.environment["OMP_NUM_THREADS"] for slot in slots] == ["3", "3"]
    assert [slot.cores for slot in slots] == [[9000, 9001, 9002], [9003, 9004, 9005]]
