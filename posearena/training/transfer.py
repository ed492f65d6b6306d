"""Carrying weights over to a module on another skeleton or paradigm, and freezing parts of one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from torch import Size, Tensor

from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError
from posearena.lightning_modules import PoseModule
from posearena.networks.trunks import PAPER, Trunk
from posearena.wording import plural

TRUNK = "trunk"
_MOST_NAMED = 8  # Joints.


class Carried(NamedTuple):
    """The parts of a network that have another's weights, and the joints whose outputs do."""

    parts: list[str]
    fresh_parts: list[str]
    joints: list[str]
    fresh_joints: list[str]


def start_from(checkpoint: Path | str, module: PoseModule, trunk: Trunk) -> str:
    """Give the module, which is built on `trunk`, what fits it. Returns what to tell the user."""
    saved = Checkpoint.load(Path(checkpoint))
    trained = saved.module()
    old, new = (_parts(each.state_dict()) for each in (trained, module))
    theirs, ours = _in_words(saved.trunk, trained), _in_words(trunk, module)
    if old.get(TRUNK) != new.get(TRUNK):
        raise InputError(
            f"cannot start from {checkpoint}: its trunk is {theirs}, and this run's is {ours}. "
            "Give the recipe the same `trunk`, or leave out --init"
        )
    carried = carry_over(trained, module)
    if not carried.parts:
        raise InputError(f"cannot start from {checkpoint}: it is another network")
    kept = [f"the trunk, {theirs}"] * (TRUNK in carried.parts)
    kept += _named("heads", [part for part in carried.parts if part != TRUNK])
    kept += _named("joints", carried.joints)
    fresh = _named("heads", carried.fresh_parts) + _named("joints", carried.fresh_joints)
    return (
        f"Starting from {checkpoint} ({type(trained).__name__}, for {plural(saved.category)}).\n"
        f"  Carried over: {'; '.join(kept)}\n  Starting afresh: {'; '.join(fresh) or 'nothing'}"
    )


def carry_over(source: PoseModule, target: PoseModule) -> Carried:
    """Copy each part of the network that both have in the same shape, such as the trunk.

    The channels of joints and limbs are matched by name. A new joint's outputs keep their initial
    weights. Its inputs to later stacks start at zero, so that it does not disturb what the network
    already knows.
    """
    new, matched = target.state_dict(), _matched_channels(source, target)
    old = source.state_dict() | matched
    theirs, ours = _parts(old), _parts(new)
    parts = [part for part, shapes in ours.items() if theirs.get(part) == shapes]
    target.load_state_dict({key: old[key] if _part(key) in parts else new[key] for key in new})
    known = source.skeleton.joints if any(_part(key) in parts for key in matched) else ()
    return Carried(
        parts,
        [part for part in ours if part not in parts],
        [joint for joint in target.skeleton.joints if joint in known],
        [joint for joint in target.skeleton.joints if joint not in known],
    )


def _matched_channels(source: PoseModule, target: PoseModule) -> dict[str, Tensor]:
    """The target's weights that depend on the skeleton, with the channels that the source knows."""
    new, matched = target.state_dict(), {}
    paths = {layer: path for each in (source, target) for path, layer in each.named_modules()}
    learnt_layers = {(paths[each.layer], each.axis): each for each in source.named_channels()}
    for wanted in target.named_channels():
        if (known := learnt_layers.get((paths[wanted.layer], wanted.axis))) is None:
            continue
        shared = [name for name in wanted.names if name in known.names]
        rows = [[channels.names.index(name) for name in shared] for channels in (known, wanted)]
        for part in ("weight", "bias") if wanted.axis == 0 else ("weight",):
            key = f"{paths[wanted.layer]}.{part}"
            weights = new[key].clone() if wanted.axis == 0 else new[key] * 0
            learnt = getattr(known.layer, part).detach().movedim(wanted.axis, 0)
            if learnt.shape[1:] == weights.movedim(wanted.axis, 0).shape[1:]:
                weights.movedim(wanted.axis, 0)[rows[1]] = learnt[rows[0]]
                matched[key] = weights
    return matched


def _part(key: str) -> str:
    return key.removeprefix("network.").partition(".")[0]


def _parts(state: Mapping[str, Tensor]) -> dict[str, dict[str, Size]]:
    """The shapes of each part's weights."""
    parts = defaultdict[str, dict[str, Size]](dict)
    for key, weights in state.items():
        parts[_part(key)][key] = weights.shape
    return parts


def _in_words(trunk: Trunk, module: PoseModule) -> str:
    name = f"{type(module).__name__}'s own" if trunk.name == PAPER else trunk.name
    settings = {"width": trunk.width} | trunk.options
    settings |= {"max_stride": trunk.max_stride} if trunk.max_stride != Trunk.max_stride else {}
    return f"{name} ({', '.join(f'{key} {value}' for key, value in settings.items())})"


def _named(kind: str, names: Sequence[str]) -> list[str]:
    """A phrase for these, or none if there are none."""
    more = f" and {rest} more" if (rest := len(names) - _MOST_NAMED) > 0 else ""
    return [f"{kind} {', '.join(names[:_MOST_NAMED])}{more}"] if names else []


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
