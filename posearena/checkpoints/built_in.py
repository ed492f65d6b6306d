"""The estimators of posearena's own modules, made without them: Lightning takes seconds to import.

Each function takes its module's arguments of the same names. A test holds the two equal.
"""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from typing import Any, NamedTuple, get_type_hints

import torch
from torch import nn

from posearena.decoders import PAFDecoder, PartitionDecoder
from posearena.decoders.one_stage import OneStageDecoder
from posearena.decoders.paf import field_limbs
from posearena.inference import BottomUpEstimator, Estimator
from posearena.inference.detectors.rcnn import BoxEstimator
from posearena.inference.one_stage import OneStageEstimator
from posearena.inference.rcnn import RCNNEstimator
from posearena.inference.top_down import TopDownEstimator
from posearena.inference.two_stage import TwoStageEstimator, checked_size
from posearena.networks.cells import CellNetwork
from posearena.networks.faster_rcnn import BoxHeads, BoxRCNN
from posearena.networks.gpn import GPNNetwork
from posearena.networks.mspaf import MSPAFNetwork
from posearena.networks.paf import PAFNetwork
from posearena.networks.rcnn import KeypointRCNN, RCNNHeads
from posearena.networks.single_person import SinglePersonNetwork
from posearena.networks.trunks import Trunk
from posearena.settings import settings_of
from posearena.structures import Skeleton


class _Parts(NamedTuple):
    """`estimator` takes the arguments that every `Estimator` has."""

    paradigm: str
    network: nn.Module
    estimator: Callable[..., Estimator]


class Predictor(nn.Module):
    """As much of a `PoseModule` as predicting takes, with the same state."""

    def __init__(self, parts: _Parts, skeleton: Skeleton) -> None:
        super().__init__()
        self.paradigm, self.skeleton, self._estimator = parts.paradigm, skeleton, parts.estimator
        self.network = parts.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def estimator(self, input_size: int, precision: str = "auto") -> Estimator:
        return self._estimator(self.network, self.skeleton, input_size, precision)


def _gpn(skeleton: Skeleton, trunk: Trunk, stacks: int, decoder: PartitionDecoder) -> _Parts:
    network = GPNNetwork(len(skeleton), trunk, stacks)
    return _Parts("partition", network, partial(BottomUpEstimator, decoder=decoder))


def _mspaf(
    skeleton: Skeleton, trunk: Trunk, stages: int, blocks: int, decoder: PAFDecoder
) -> _Parts:
    network = MSPAFNetwork(trunk, _paf_channels(skeleton), stages, blocks)
    return _Parts("bottom-up", network, partial(BottomUpEstimator, decoder=decoder))


def _paf(
    skeleton: Skeleton,
    trunk: Trunk,
    stages: int,
    layers: int,
    batch_norm: bool,
    decoder: PAFDecoder,
) -> _Parts:
    network = PAFNetwork(trunk, _paf_channels(skeleton), stages, layers, batch_norm)
    return _Parts("bottom-up", network, partial(BottomUpEstimator, decoder=decoder))


def _paf_channels(skeleton: Skeleton) -> tuple[int, int]:
    return len(skeleton), field_limbs(skeleton).size


def _one_stage(skeleton: Skeleton, trunk: Trunk, decoder: OneStageDecoder) -> _Parts:
    network = CellNetwork(len(skeleton), trunk, regressed=True)
    return _Parts("one-stage", network, partial(OneStageEstimator, decoder=decoder))


def _two_stage(
    skeleton: Skeleton,
    trunk: Trunk,
    stacks: int,
    prm: bool,
    size: tuple[int, int],
    sigma: float,
    min_score: float,
    max_oks: float,
) -> _Parts:
    network = SinglePersonNetwork(len(skeleton), trunk, stacks, prm)
    estimator = partial(
        TwoStageEstimator,
        size=checked_size(size),
        sigma=sigma,
        min_score=min_score,
        max_oks=max_oks,
    )
    return _Parts("top-down", network, estimator)


def _top_down(
    skeleton: Skeleton,
    trunk: Trunk,
    size: tuple[int, int],
    sigma: float,
    threshold: float,
    min_score: float,
    max_oks: float,
) -> _Parts:
    estimator = partial(
        TopDownEstimator,
        size=checked_size(size),
        sigma=sigma,
        threshold=threshold,
        min_score=min_score,
        max_oks=max_oks,
    )
    return _Parts("top-down", CellNetwork(len(skeleton), trunk, regressed=False), estimator)


def _faster_rcnn(skeleton: Skeleton, trunk: Trunk, heads: BoxHeads) -> _Parts:
    return _Parts("top-down", BoxRCNN(trunk, heads), BoxEstimator)


def _mask_rcnn(
    skeleton: Skeleton, trunk: Trunk, heads: RCNNHeads, sigma: float, max_oks: float
) -> _Parts:
    estimator = partial(RCNNEstimator, sigma=sigma * heads.keypoint_cells, max_oks=max_oks)
    return _Parts("top-down", KeypointRCNN(len(skeleton), trunk, heads), estimator)


BUILT_IN: dict[str, Callable[..., _Parts]] = {
    "GPN": _gpn,
    "MSPAF": _mspaf,
    "PAF": _paf,
    "OneStage": _one_stage,
    "TwoStage": _two_stage,
    "TopDown": _top_down,
    "FasterRCNN": _faster_rcnn,
    "MaskRCNN": _mask_rcnn,
}


def predictor_of(
    class_path: str, arguments: Mapping[str, Any], skeleton: Skeleton, trunk: Trunk
) -> Predictor | None:
    """None if only the class knows: it is not listed, or an argument is left to its default."""
    home, _, name = class_path.rpartition(".")
    if not f"{home}.".startswith("posearena.lightning_modules.") or name not in BUILT_IN:
        return None
    assemble = BUILT_IN[name]
    _, _, *keys = signature(assemble).parameters
    if not arguments.keys() >= set(keys):
        return None
    types = get_type_hints(assemble)
    typed = {key: settings_of(types[key], arguments[key], f"model.init_args.{key}") for key in keys}
    return Predictor(assemble(skeleton, trunk, **typed), skeleton)
