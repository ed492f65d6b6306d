"""The estimator of the one-stage model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from posearena.decoders.one_stage import OneStageDecoder
from posearena.inference.arrays import (
    Array,
    as_numpy,
    constant,
    flip,
    float32,
    library,
    on_host,
    sigmoid,
    take,
)
from posearena.inference.averaging import unmirrored
from posearena.inference.estimator import Detection, Estimator, chosen_stack
from posearena.inference.inputs import Job, View
from posearena.inference.testing import Testing
from posearena.settings import settings_of
from posearena.structures.cells import BOX_CHANNELS, Cells

Output = tuple[Array, ...]  # Joints' logits, and the channels of `Cells`.


@dataclass(eq=False)
class OneStageEstimator(Estimator):
    """Reads whole poses from a `CellNetwork`."""

    takes_boxes = False

    decoder: OneStageDecoder = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if changes := self.testing.decoding:
            changed = vars(self.decoder) | changes
            self.decoder = settings_of(OneStageDecoder, changed, "testing.decoding")

    def check(self, testing: Testing) -> None:
        testing.refuse("multicut")

    def run_network(self, images: Array, boxes: list[Array] | None) -> Iterable[Output]:
        return zip(*map(float32, chosen_stack(self.network(images), self.testing)), strict=True)

    def averaged(self, job: Job) -> list[View]:
        """A view and its mirror image have the same cells. Other scales do not."""
        return job.paired(partial(map, self._mean))

    def _mean(self, plain: Output, mirrored: Output) -> Output:
        (logits, channels), twins = plain, self.skeleton.mirror
        order, signs = np.arange(len(channels)), np.ones(len(channels))
        offsets, spreads = Cells.of(order)[3:]
        order[BOX_CHANNELS:] = np.concatenate([offsets[twins].ravel(), spreads[twins]])
        sign = Cells.of(signs)
        sign.shifts[0] = sign.offsets[:, 0] = -1
        other = flip(take(mirrored[1], order, 0), 2) * constant(signs[:, None, None], channels)
        # A cell is trained only where it answers for a body, so its score weights it.
        shares = sigmoid(other[:1] - channels[:1])
        score = (channels[:1] + other[:1]) / 2
        means = library(channels).concatenate([score, (channels + (other - channels) * shares)[1:]])
        return (logits + unmirrored(mirrored[0][None], self.skeleton)[0]) / 2, means

    def decode(self, output: Output) -> Detection:
        logits, channels = map(as_numpy, output)
        return Detection(self.decoder(logits, channels, self.network.stride, self.skeleton))

    def decode_batch(self, outputs: list[Output]) -> list[Detection]:
        if on_host(outputs[0][0]):
            return super().decode_batch(outputs)
        stacked = (as_numpy(library(each[0]).stack(each)) for each in zip(*outputs, strict=True))
        return super().decode_batch(list(zip(*stacked, strict=True)))
