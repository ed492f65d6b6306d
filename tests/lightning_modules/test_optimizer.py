import copy

import pytest
import torch
from torch import nn

from posearena.errors import InputError
from posearena.lightning_modules import Optimizer, muon
from posearena.lightning_modules.muon import MOMENTUM, Muon, orthogonal
from tests.builders import STAR, small_module


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_an_orthogonalised_matrix_keeps_its_singular_vectors(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(-1.5, 0, 16) @ right * 1e-3
    values = left.T @ orthogonal(matrix[None])[0] @ right.T
    assert (values - torch.eye(16)).abs().max() < 0.4


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-3), (torch.bfloat16, 0.1)])
def test_the_iteration_applies_the_quintic_to_each_singular_value(dtype, error):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(32, 200).double(), full_matrices=False)
    values = torch.logspace(-2.5, 0, 32).double()
    found, values = orthogonal((left * values @ right).to(dtype)[None])[0], values / values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert (found - left * values @ right).norm() < error * values.norm()


def _stepped(weights, build):
    weights = nn.Parameter(weights.clone())
    optimizer, generator = build([weights]), torch.Generator().manual_seed(1)
    for _ in range(3):
        weights.grad = torch.randn(weights.shape, generator=generator)
        optimizer.step()
    return weights.detach()


def test_matrices_move_as_under_torchs_muon_and_the_rest_as_under_adamw():
    rates = {"lr": 0.1, "weight_decay": 0.1}
    theirs = {"momentum": MOMENTUM, "adjust_lr_fn": "match_rms_adamw"}
    matrix = torch.ones(24, 48)
    wanted = _stepped(matrix, lambda p: torch.optim.Muon(p, **rates, **theirs))
    assert _stepped(matrix, lambda p: Muon(p, **rates)) == pytest.approx(wanted, abs=0.005)
    for other in torch.ones(24), torch.ones(2, 48), torch.ones(300, 300):
        wanted = _stepped(other, lambda p: torch.optim.AdamW(p, **rates))
        assert torch.equal(_stepped(other, lambda p: Muon(p, **rates)), wanted)


@pytest.mark.parametrize("overhead", [0, 2**40], ids=["apart", "padded to one stack"])
def test_matrices_move_together_as_each_does_alone(overhead, monkeypatch):
    monkeypatch.setattr(muon, "CPU_OVERHEAD", overhead)
    monkeypatch.setattr(muon, "choose_precision", lambda *_: "32-true")
    torch.manual_seed(0)
    shapes = [(24, 48), (24, 48), (48, 24), (9, 5, 3, 3), (16, 8, 1, 1), (12, 100), (7,)]
    together = [nn.Parameter(torch.randn(shape)) for shape in shapes]
    apart = copy.deepcopy(together)
    optimizers = [Muon(together, 0.1), *(Muon([weights], 0.1) for weights in apart)]
    for step in range(3):
        for number, (one, other) in enumerate(zip(together, apart, strict=True)):
            one.grad = other.grad = None if number == step else torch.randn_like(one) * 10**number
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(together, apart, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["sgd", "adamw", "muon"])
def test_a_step_that_float16_skips_leaves_no_trace(name):
    torch.manual_seed(0)
    first, second = (layer := nn.Linear(16, 16)), copy.deepcopy(layer)
    for layer, factors in (first, [torch.inf, 1, 2]), (second, [1, 2]):
        optimizer, scaler = Optimizer(name=name).build(layer), torch.amp.GradScaler("cpu")
        for factor in factors:
            optimizer.zero_grad()
            scaler.scale(factor * layer(torch.ones(16)).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            assert bool(optimizer.state) == (factor != torch.inf)
    torch.testing.assert_close(first.state_dict(), second.state_dict())


def test_a_convolution_moves_alike_in_either_memory_order():
    weights = torch.ones(16, 8, 3, 3)
    plain, last = (
        _stepped(each, Muon) for each in (weights, weights.to(memory_format=torch.channels_last))
    )
    assert not torch.equal(plain, weights) and torch.allclose(plain, last, atol=1e-5)


def test_muons_state_can_be_saved_and_loaded():
    layer = nn.Linear(16, 16)
    first = Optimizer().build(layer)
    layer(torch.ones(16)).sum().backward()
    first.step()
    second = Optimizer().build(layer)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert torch.equal(*(each.state[layer.weight]["momentum"] for each in (first, second)))


def test_the_trunks_rate_applies_to_timms_layers_alone():
    network = small_module("gpn", STAR).network
    groups = Optimizer(trunk_rate=0.25).build(network).param_groups
    slow = {weights for group in groups if group["factor"] == 0.25 for weights in group["params"]}
    assert slow == set(network.trunk.body.parameters())
    assert sum(len(group["params"]) for group in groups) == len(list(network.parameters()))


def test_a_step_schedule_holds_each_factor_until_the_next():
    optimizer = Optimizer(1, decay=0, drops=((0.8, 0.01), (0.5, 0.1)))
    assert [optimizer.rate(spent) for spent in (0.4, 0.5, 0.79, 1)] == [1, 0.1, 0.1, 0.01]
    with pytest.raises(InputError, match="drops"):
        Optimizer(drops=((150, 0.5),))


def test_the_rate_rises_holds_and_falls_to_zero():
    rate = Optimizer(learning_rate=1, warm_up=0.1, decay=0.5).rate
    assert 0 < rate(0) < rate(0.05) < rate(0.1) == rate(0.5) == 1
    assert (rate(0.75), rate(1), rate(1.1)) == (0.5, 0, 0)
