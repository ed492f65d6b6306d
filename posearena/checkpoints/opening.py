"""Opening a model of any kind: a checkpoint, an exported file, or a ready-made one."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import nn

from posearena.errors import InputError, naming
from posearena.importing import uncollected
from posearena.inference import Estimator
from posearena.inference.exported import is_exported, load_exported
from posearena.inference.hardware import choose_precision, device_for, keep_freed_memory
from posearena.inference.ready_made import is_ready_made, load_ready_made

if TYPE_CHECKING:
    from posearena.checkpoints.checkpoint import Checkpoint
    from posearena.lightning_modules import PoseModule

_UNFOLDED: WeakKeyDictionary[nn.Module, int] = WeakKeyDictionary()


class Opened(NamedTuple):
    """A model's estimator and paradigm, and any checkpoint and folded module behind them."""

    estimator: Estimator
    paradigm: str
    saved: "Checkpoint | None" = None
    module: "PoseModule | None" = None


def open_model(
    model: Path | str,
    testing: Mapping[str, Any],
    precision: str = "auto",
    device: torch.device | str | None = None,
) -> Opened:
    """`testing` is laid over the model's own."""
    device = torch.device(device or device_for())
    keep_freed_memory()
    if is_ready_made(model):
        estimator = load_ready_made(model, precision, device)
        with naming(model):
            if testing.get("decoder"):
                raise InputError("testing.decoder does not apply to this kind of model")
            return Opened(estimator.tested(estimator.testing.changed(testing)), "top-down")
    if is_exported(model):
        choose_precision(precision, device)  # It runs in float32, but a misspelling is a mistake.
        estimator = load_exported(Path(model), testing, device)
        return Opened(estimator, estimator.network.header.paradigm)
    with uncollected():  # Only a checkpoint needs Lightning and timm, which take seconds.
        from posearena.checkpoints.checkpoint import Checkpoint
    saved = Checkpoint.load(Path(model)).tested(testing)
    with naming(model):
        return open_checkpoint(saved, precision, device)


def open_checkpoint(saved: "Checkpoint", precision: str, device: torch.device) -> Opened:
    from posearena.networks.folding import fold

    module = saved.module()
    count = count_parameters(module)
    fold(module.network)
    estimator = saved.estimator(module.to(device), precision)
    _UNFOLDED[estimator.network] = count
    return Opened(estimator, module.paradigm, saved, module)


def count_parameters(network: nn.Module) -> int:
    """As it was trained: with those of the batch norms that opening it has folded away."""
    return _UNFOLDED.get(network) or sum(weights.numel() for weights in network.parameters())
