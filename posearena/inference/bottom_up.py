"""The estimator of networks that output whole-image maps: GPN and MSPAF."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from posearena.decoders import BottomUpDecoder
from posearena.errors import InputError
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.scan import find_peaks
from posearena.networks.layers import Maps


@dataclass(eq=False)
class BottomUpEstimator(Estimator):
    """Decodes the last stage's maps, whose cells are `network.stride` pixels wide."""

    decoder: BottomUpDecoder = field(kw_only=True)

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> Iterable[Maps]:
        if boxes is not None:
            raise InputError(
                "only a top-down model takes person boxes; this one finds joints first"
            )
        last = self.network(images)[-1]
        return map(
            Maps, *(m.to(torch.float32, memory_format=torch.contiguous_format) for m in last)
        )

    def decode(self, output: Maps) -> Detection:
        decoder = self.decoder
        peaks = find_peaks(output.logits.sigmoid(), decoder.threshold, decoder.max_people)
        fields = output.fields.cpu().numpy()
        candidates = decoder.candidates(peaks, fields, self.network.stride, self.skeleton)
        return Detection(decoder.group(candidates, self.skeleton), candidates)
