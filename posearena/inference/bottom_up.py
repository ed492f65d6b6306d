"""The estimator of networks that output whole-image maps, such as GPN and MSPAF."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from posearena.decoders import BottomUpDecoder, PAFDecoder, PartitionDecoder
from posearena.inference.estimator import Detection, Estimator
from posearena.inference.inputs import Inputs
from posearena.inference.scan import candidates_on_device, find_peaks
from posearena.inference.views import View, averaged, has_known_fields
from posearena.networks.layers import Maps
from posearena.settings import settings_of
from posearena.tracking.decoder import MulticutDecoder


@dataclass(eq=False)
class BottomUpEstimator(Estimator):
    """Decodes one stage's maps, whose cells are `network.stride` pixels wide."""

    takes_boxes = False

    decoder: BottomUpDecoder = field(kw_only=True)

    @property
    def abilities(self) -> set[str]:
        views = {"scales", "mirror", "multicut"} if has_known_fields(self._source) else set()
        return {"stage", "decoding", *views}

    @property
    def _source(self) -> BottomUpDecoder:
        """The decoder that reads the fields."""
        return getattr(self.decoder, "source", self.decoder)

    def __post_init__(self) -> None:
        super().__post_init__()
        if changes := self.testing.decoding:
            source = self._source
            self.decoder = settings_of(type(source), vars(source) | changes, "testing.decoding")
        if self.testing.multicut:
            source = self._source
            self.decoder = MulticutDecoder(source.threshold, source.max_people, source=source)

    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> Iterable[Maps]:
        return map(Maps, *self._maps(images))

    def _maps(self, images: Tensor) -> Maps:
        maps = self.chosen_stage(self.network(images))
        return Maps(*(each.float() for each in maps))

    def launch(self, inputs: Inputs) -> list[Maps]:
        scales, mirror, views = self.testing.scales, self.testing.mirror, []
        if tuple(scales) == (1,) and not mirror:
            return super().launch(inputs)
        for scale, pixels in zip(scales, inputs.passes, strict=True):
            with self.stage("prepare"):
                images = pixels.sent()
            with self.stage("network"):
                views.append(View(self._maps(images), scale, mirrored=False))
                if mirror:
                    views.append(View(self._maps(images.flip(2)), scale, mirrored=True))
        with self.stage("decode"):
            columns, rows = (side // self.network.stride for side in inputs.size)
            maps = averaged(views, (rows, columns), self._source, self.skeleton)
            return list(map(Maps, *maps))[: pixels.count]

    def decode(self, output: Maps) -> Detection:
        decoder = self.decoder
        peaks = find_peaks(output.logits, decoder.threshold, decoder.max_people, are_logits=True)
        # The built-in decoders read any memory order. A plugin's may not.
        fields = output.fields if has_known_fields(self._source) else output.fields.contiguous()
        candidates = decoder.candidates(
            peaks, fields.cpu().numpy(), self.network.stride, self.skeleton
        )
        return Detection(decoder.group(candidates, self.skeleton), candidates)

    def decode_batch(self, outputs: list[Maps]) -> list[Detection]:
        source: Any = self._source
        # A plugin's decoding reads its fields on the host.
        built_in = type(source) in (PartitionDecoder, PAFDecoder)
        if outputs[0].logits.is_cpu or not (built_in and type(self) is BottomUpEstimator):
            return super().decode_batch(outputs)
        maps = Maps(*map(torch.stack, zip(*outputs, strict=True)))
        found = candidates_on_device(maps, source, self.network.stride, self.skeleton)
        return [Detection(self.decoder.group(each, self.skeleton), each) for each in found]
