"""A replayed step is the plain step: under real CUDA graphs, and under pretended ones."""

from copy import deepcopy

import pytest
import torch

from posearena.datamodules import DataSettings, PoseDataModule
from posearena.lightning_modules import graphs
from posearena.lightning_modules.graphs import GraphedLosses
from posearena.targets import Batch
from tests.builders import PARADIGMS, paradigm
from tests.pretend_graphs import PretendGraph, pretend_graphs


def batches(scenes, module, count):
    data = PoseDataModule.from_folder(
        scenes, DataSettings(input_size=96, crop_size=64, batch_size=6)
    )
    data.cut_with(module.crops)
    loaded = zip(range(count), data.train_dataloader(), strict=False)
    return [Batch(*(part.to(module.device) for part in batch)) for _, batch in loaded]


def gradient(module, losses, *some):
    module.zero_grad()
    for batch in some:
        sum(losses(batch).values()).backward()
    return torch.cat([weights.grad.flatten() for weights in module.parameters()])


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if request.param == "cpu":
        pretend_graphs(monkeypatch)
    return request.param


@pytest.mark.parametrize("name", [name for name in PARADIGMS if "rcnn" not in name])
def test_graphs_give_the_gradients_and_statistics_of_the_cpu(scenes, name, device, monkeypatch):
    module = paradigm(name)
    plain, graphed = deepcopy(module), GraphedLosses(module.to(device))
    monkeypatch.setattr(graphs, "PEOPLE_MULTIPLE", 1)
    first, *later = batches(scenes, module, 3)
    nearly_empty = Batch(*first[:3], *(part[:1] for part in first[3:]))
    # A fuller batch is captured anew, an emptier one is padded, and two accumulate.
    for some in [nearly_empty], [first], [nearly_empty], later:
        on_host = [Batch(*(part.cpu() for part in batch)) for batch in some]
        wanted, found = gradient(plain, plain.losses, *on_host), gradient(module, graphed, *some)
        assert (found.cpu() - wanted).norm() < 0.02 * wanted.norm()
    assert graphed.capturable
    torch.testing.assert_close(module.cpu().state_dict(), plain.state_dict(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["mask-rcnn", "faster-rcnn"])
def test_a_graph_draws_new_samples_as_the_plain_step_does(scenes, name, device):
    module = paradigm(name).to(device)
    graphed, (batch,) = GraphedLosses(module), batches(scenes, module, 1)
    found, wanted = (
        torch.stack([torch.stack(list(losses(batch).values())).detach() for _ in range(20)])
        for losses in (graphed, module.losses)
    )
    assert graphed.capturable and found[:, 0].std() > 0
    torch.testing.assert_close(found.mean(0), wanted.mean(0), rtol=0.1, atol=0.01)


@pytest.mark.parametrize("fault", ["capture", "replay"])
def test_a_graph_that_goes_wrong_is_not_used(scenes, monkeypatch, capsys, fault):
    def refuse(*_):
        raise RuntimeError("operation not permitted when stream is capturing")

    pretend_graphs(monkeypatch)
    if fault == "capture":
        monkeypatch.setattr(PretendGraph, "pool", refuse)
    else:
        monkeypatch.setattr(PretendGraph, "replay", _spoil)
    module = paradigm("gpn")
    plain, graphed, (batch,) = deepcopy(module), GraphedLosses(module), batches(scenes, module, 1)
    found, wanted = (
        gradient(module, graphed, batch, batch),
        gradient(plain, plain.losses, batch, batch),
    )
    assert torch.equal(found, wanted) and graphed.capturable is False
    torch.testing.assert_close(module.state_dict(), plain.state_dict())
    assert capsys.readouterr().err.count("without CUDA graphs") == 1


def _spoil(graph):
    """As if nothing had been captured, so that its memory was never written."""
    for memory, content in graph.before.items():
        if content is None:
            memory.fill_(0)


@pytest.mark.gpu
def test_losses_that_wait_for_the_device_are_left_as_they_are(scenes):
    module = paradigm("gpn").cuda()
    usual, (batch,) = module.losses, batches(scenes, module, 1)
    module.losses = lambda batch: {"scaled": usual(batch)["centroid"] * int(batch.labelled.sum())}
    graphed = GraphedLosses(module)
    torch.testing.assert_close(graphed(batch), module.losses(batch))
    assert graphed.capturable is False
