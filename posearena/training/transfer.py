"""Carrying weights over to a module on another skeleton, and freezing parts of one."""

from collections.abc import Sequence
from pathlib import Path

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError, naming
from posearena.lightning_modules import PoseModule


def start_from(checkpoint: Path | str, module: PoseModule) -> None:
    trained = Checkpoint.load(Path(checkpoint)).module()
    with naming(f"cannot start from {checkpoint}"):
        carry_over(trained, module)


def carry_over(source: PoseModule, target: PoseModule) -> None:
    """Copy all weights. The channels of joints and limbs are matched by name.

    A new joint's outputs keep their initial weights. Its inputs to later stacks start at zero, so
    that it does not disturb what the network already knows.
    """
    old, new = source.state_dict(), target.state_dict()
    paths = {layer: path for path, layer in target.named_modules()}
    for known, wanted in zip(source.named_channels(), target.named_channels(), strict=False):
        shared = [name for name in wanted.names if name in known.names]
        rows = [[channels.names.index(name) for name in shared] for channels in (known, wanted)]
        for part in ("weight", "bias") if wanted.axis == 0 else ("weight",):
            key = f"{paths[wanted.layer]}.{part}"
            weights = new[key].clone() if wanted.axis == 0 else new[key] * 0
            learnt = getattr(known.layer, part).detach().movedim(wanted.axis, 0)
            if learnt.shape[1:] == weights.movedim(wanted.axis, 0).shape[1:]:
                weights.movedim(wanted.axis, 0)[rows[1]] = learnt[rows[0]]
                old[key] = weights
    shapes = [{key: value.shape for key, value in state.items()} for state in (old, new)]
    if different := shapes[0].items() ^ shapes[1].items():
        raise InputError(f"it is another network: the two differ at {min(different)[0]}")
    target.load_state_dict(old)


def freeze(module: PoseModule, parts: Sequence[str]) -> None:
    """Stop these parts of the network from learning, batch-norm statistics included."""
    layers = dict(module.network.named_modules())
    for part in parts:
        if part not in layers:
            known = [
                name for name in layers if name and name.count(".") <= name.startswith("trunk")
            ]
            raise InputError(f"cannot freeze {part!r}; the network's parts are {', '.join(known)}")
        layers[part].requires_grad_(False).eval()
    if not any(weights.requires_grad for weights in module.parameters()):
        raise InputError("every part of the network is frozen, so there is nothing to train")
