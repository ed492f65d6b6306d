"""Which devices a run gets, with GPUs that are only pretended."""

from dataclasses import replace

import pytest
import torch

import posearena
from posearena import compare
from posearena.checkpoints.opening import Opener
from posearena.distributed.ranks import Ranks
from posearena.errors import InputError
from posearena.recipes.reading import load_recipe
from posearena.structures import COCO
from posearena.training import jobs
from posearena.training.curriculum import Curriculum
from posearena.training.folder import RunFolder
from posearena.training.placement import is_one_on_each, run_devices, slots_on
from posearena.training.record import Record
from posearena.training.scaling import devices_of


@pytest.fixture(scope="module")
def run():
    return load_recipe("demo")["gpn"]


def on(run, devices, **trainer):
    return replace(run, trainer={"devices": devices, **trainer})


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
