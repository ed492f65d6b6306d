"""What only a real GPU can show. `make gpu-check` runs these."""

import json
from copy import deepcopy

import pytest
import torch

from posearena import fit, load_estimator
from posearena.datamodules import DataSettings, PoseDataModule
from posearena.formats import read_split
from posearena.inference.annotated import predict_rows
from posearena.lightning_modules.graphs import GraphedLosses
from posearena.metrics import score
from posearena.targets import Batch
from tests.models.builders import PARADIGMS, paradigm

pytestmark = pytest.mark.gpu


def batches(scenes, module, count):
    data = PoseDataModule.from_folder(scenes, DataSettings(input_size=96, crop_size=64))
    data.cut_with(module.crops)
    loaded = zip(range(count), data.train_dataloader(), strict=False)
    return [Batch(*(part.cuda() for part in batch)) for _, batch in loaded]


def gradient(module, losses, *some):
    module.zero_grad()
    for batch in some:
        sum(losses(batch).values()).backward()
    return torch.cat([weights.grad.flatten() for weights in module.parameters()])


@pytest.fixture
def exact_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("name", [name for name in PARADIGMS if "rcnn" not in name])
def test_graphs_give_the_gradients_and_statistics_of_the_cpu(scenes, name, exact_float32):
    module = paradigm(name)
    plain, graphed = deepcopy(module), GraphedLosses(module.cuda())
    first, *later = batches(scenes, module, 4)
    nearly_empty = Batch(*first[:3], *(part[:1] for part in first[3:]))
    # A fuller batch is captured anew, an emptier one is padded, and two accumulate.
    for some in [nearly_empty], [first], [nearly_empty], later:
        on_host = [Batch(*(part.cpu() for part in batch)) for batch in some]
        wanted, found = gradient(plain, plain.losses, *on_host), gradient(module, graphed, *some)
        assert (found.cpu() - wanted).norm() < 0.02 * wanted.norm()
    assert graphed.capturable
    torch.testing.assert_close(module.cpu().state_dict(), plain.state_dict(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["mask-rcnn", "faster-rcnn"])
def test_a_graph_draws_new_samples_as_the_plain_step_does(scenes, name, exact_float32):
    module = paradigm(name).cuda()
    graphed, (batch,) = GraphedLosses(module), batches(scenes, module, 1)
    found, wanted = (
        torch.stack([torch.stack(list(losses(batch).values())).detach() for _ in range(40)])
        for losses in (graphed, module.losses)
    )
    assert graphed.capturable and found[:, 0].std() > 0
    torch.testing.assert_close(found.mean(0), wanted.mean(0), rtol=0.1, atol=0.01)


def test_losses_that_wait_for_the_device_are_left_as_they_are(scenes):
    module = paradigm("gpn").cuda()
    usual, (batch,) = module.losses, batches(scenes, module, 1)
    module.losses = lambda batch: {"scaled": usual(batch)["centroid"] * int(batch.labelled.sum())}
    graphed = GraphedLosses(module)
    torch.testing.assert_close(graphed(batch), module.losses(batch))
    assert graphed.capturable is False


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpn", {}),
        ("mspaf", {"trainer.gradient_clip_val": 10, "trainer.accumulate_grad_batches": 2}),
        ("mask-rcnn", {}),
        ("gpn", {"trainer.precision": "16-mixed", "trainer.gradient_clip_val": 10}),
        ("gpn", {"trainer.compile": True}),
    ],
    ids=str,
)
def test_a_model_learns_on_the_gpu_and_scores_alike_on_the_cpu(
    scenes, quick_recipe, tmp_path, name, settings
):
    model = fit(quick_recipe, tmp_path, scenes, {"budget.steps": 300} | settings, name)
    assert (
        torch.cuda.get_device_name() in json.loads((tmp_path / "run.json").read_text())["hardware"]
    )
    truth = read_split(scenes, "val")
    on_gpu, on_cpu = (
        score(truth, list(predict_rows(estimator, truth, range(len(truth))))).metrics["ap"]
        for estimator in (load_estimator(model, None, "32", each) for each in ("cuda", "cpu"))
    )
    assert on_gpu > 50 and on_gpu == pytest.approx(on_cpu, abs=1)
