"""The estimator of networks that output whole-image maps, such as GPN and MSPAF."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from posearena.decoders import BottomUpDecoder, PAFDecoder, PartitionDecoder
from posearena.inference.arrays import Array, as_numpy, float32, library, on_host
from posearena.inference.averaging import averaged_maps
from posearena.inference.estimator import Detection, Estimator, chosen_stack
from posearena.inference.inputs import Job, View
from posearena.inference.scan import find_peaks
from posearena.inference.testing import Testing
from posearena.settings import settings_of
from posearena.structures.maps import Maps

BUILT_IN = PartitionDecoder, PAFDecoder


@dataclass(eq=False)
class BottomUpEstimator(Estimator):
    """Decodes one stack's maps, whose cells are `network.stride` pixels wide."""

    takes_boxes = False

    decoder: BottomUpDecoder = field(kw_only=True)

    @property
    def _source(self) -> Any:
        """The decoder that reads the fields."""
        return getattr(self.decoder, "source", self.decoder)

    def __post_init__(self) -> None:
        super().__post_init__()
        if changes := self.testing.decoding:
            source = self._source
            self.decoder = settings_of(type(source), vars(source) | changes, "testing.decoding")
        if self.testing.multicut:
            from posearena.tracking.decoder import MulticutDecoder  # The tracker loads SciPy.

            source = self._source
            self.decoder = MulticutDecoder(source.threshold, source.max_people, source=source)

    def check(self, testing: Testing) -> None:
        if self._source.field_kind is None:  # Its candidates have neither votes nor links.
            testing.refuse("multicut")

    def run_network(self, images: Array, boxes: list[Array] | None) -> Iterable[Maps]:
        return map(Maps, *map(float32, chosen_stack(self.network(images), self.testing)))

    def averaged(self, job: Job) -> list[View]:
        plain = all(view.scale == 1 and view.original is None for view in job.views)
        if plain or self._source.field_kind is None:
            return job.views
        # A coarser grid would lose what the larger scales add.
        finest, count = max(job.views, key=lambda view: view.scale), len(job.requests)
        size, cell = self.framing(job.requests[0].region)[1], self.network.stride / finest.scale
        columns, rows = (round(side / cell) for side in size)  # Without that view's own padding.
        # One view's batch at a time, for the memory's sake.
        views = (
            (replace(view, scale=view.scale / finest.scale), _stacked(view.outputs[:count]))
            for view in job.views
        )
        maps = averaged_maps(views, (rows, columns), self._source, self.skeleton)
        return [View([], (finest.original or finest).warps, outputs=list(map(Maps, *maps)))]

    def decode(self, output: Maps) -> Detection:
        decoder, fields = self.decoder, as_numpy(output.fields)
        peaks = find_peaks(output.logits, decoder.threshold, decoder.max_people, are_logits=True)
        if not isinstance(self._source, BUILT_IN):  # Those read any memory order.
            fields = np.ascontiguousarray(fields)
        candidates = decoder.candidates(peaks, fields, self.network.stride, self.skeleton)
        return Detection(decoder.group(candidates, self.skeleton), candidates)

    def decode_batch(self, outputs: list[Maps]) -> list[Detection]:
        # A plugin's decoding reads its fields on the host.
        built_in = type(self._source) in BUILT_IN and type(self) is BottomUpEstimator
        if on_host(outputs[0].logits) or not built_in:
            return super().decode_batch(outputs)
        from posearena.inference.device_scan import candidates_on_device

        maps, stride = _stacked(outputs), self.network.stride
        found = candidates_on_device(maps, self._source, stride, self.skeleton)
        return [Detection(self.decoder.group(each, self.skeleton), each) for each in found]


def _stacked(outputs: list[Maps]) -> Maps:
    return Maps(*map(library(outputs[0].logits).stack, zip(*outputs, strict=True)))
