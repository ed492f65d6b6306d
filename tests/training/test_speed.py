"""Compiling and CUDA graphs: when a run takes them, and that compiling changes no result."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch

from posearena import fit
from posearena.errors import InputError
from posearena.lightning_modules import GPN
from posearena.lightning_modules.budget import Budget
from posearena.lightning_modules.compiled import Compiled
from posearena.networks.trunks import Trunk
from posearena.structures import COCO
from posearena.training import speed
from tests.builders import NARROW
from tests.jobs import weights

TRUNK = Trunk("test_resnet", 8, pretrained=False)


class Plugin(GPN):
    pass


@pytest.mark.parametrize(
    ("kind", "budget", "accelerator", "wishes", "wanted"),
    [
        (GPN, Budget(minutes=5), "cuda", {}, ["CudaGraphs"]),
        (GPN, Budget(minutes=120), "cuda", {}, ["Compiled", "CudaGraphs"]),
        (GPN, Budget(epochs=1000), "cuda", {"cuda_graphs": False}, ["Compiled"]),
        (GPN, Budget(steps=100_000), "cuda", {"compile": False}, ["CudaGraphs"]),
        (GPN, Budget(minutes=120), "cpu", {}, []),
        (Plugin, Budget(minutes=120), "cuda", {}, []),
        (Plugin, Budget(steps=1), "cuda", {"cuda_graphs": True}, ["CudaGraphs"]),
    ],
)
def test_what_a_run_takes(monkeypatch, kind, budget, accelerator, wishes, wanted):
    monkeypatch.setattr(speed, "_can_compile", lambda: True)
    chosen = speed.speed_ups(kind(COCO, TRUNK), budget, 100, accelerator, **wishes)
    assert [type(each).__name__ for each in chosen] == wanted


def test_a_wish_is_true_or_false():
    with pytest.raises(InputError, match=r"trainer\.compile is true or false"):
        speed.speed_ups(GPN(COCO, TRUNK), Budget(steps=1), 1, "cpu", compile="max-autotune")


def test_a_compiler_that_fails_stops_nothing(monkeypatch, capsys):
    def backend(graph, inputs):
        raise OSError("no C compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    layer, values = torch.nn.Linear(2, 2), torch.ones(2)
    wanted, module = layer(values), SimpleNamespace(fixed_shape_parts=lambda: [layer])
    Compiled().on_train_start(SimpleNamespace(is_global_zero=False), module)
    assert torch.equal(layer(values), wanted) and torch.equal(layer(values), wanted)
    assert capsys.readouterr().err.count("uncompiled") == 1


def test_a_compiled_run_ends_with_the_same_weights_after_one_compilation(
    datasets, tmp_path, monkeypatch
):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    small = {"budget.steps": 3, "data.input_size": 96, "data.crop_size": 64, "data.batch_size": 2}
    small |= NARROW | {"data.curve_images": 1}
    for wish in False, True:
        fit(
            "demo", tmp_path / str(wish), datasets["coco"], small | {"trainer.compile": wish}, "gpn"
        )
    assert len(graphs) == 1  # Validation compiles nothing, and the network has no graph break.
    torch.testing.assert_close(weights(tmp_path / "True"), weights(tmp_path / "False"))
