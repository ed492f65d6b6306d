"""The stages that every paradigm goes through: detect, prepare, network, decode and refine."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain, repeat, starmap
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from posearena.errors import InputError, checked_threshold
from posearena.gaps import without_gaps
from posearena.inference.batching import HOST_BATCH, Batching, ahead, device_batch_size
from posearena.inference.corrections import refinable, refined, supported
from posearena.inference.cuda import Queued, no_autotuning, synchronize
from posearena.inference.hardware import AUTOCAST_TYPES, choose_precision
from posearena.inference.inputs import SIZE_MULTIPLE, Inputs, Pixels, Request, padded, require_rgb
from posearena.inference.testing import Testing
from posearena.structures import Candidates, Poses, Skeleton
from posearena.structures.geometry import Affine
from posearena.structures.poses import USUAL_THRESHOLD

if TYPE_CHECKING:
    from posearena.inference.detectors import Detector
    from posearena.inference.two_stage import TwoStageEstimator

MAX_INPUT_SIZE = 4096
MAX_GROWTH = 4  # Input sizes that a wide group may take, to keep its people's height.
BATCHES_AHEAD = 1  # On a GPU: of the warping over the network, and of that over the decoding.
STAGES = ("prepare", "network", "decode", "detect", "refine")


class Detection(NamedTuple):
    """One image's poses, a bottom-up model's candidates, and any (N, 5) boxes that were used."""

    poses: Poses
    candidates: Candidates | None = None
    boxes: np.ndarray | None = None


class _Launched(NamedTuple):
    """A batch whose `outputs` the device may still be computing."""

    requests: list[Request]
    inputs: Inputs
    outputs: list[Any]
    queued: Queued


@dataclass(eq=False)
class Estimator(ABC):
    """Turns (H, W, 3) uint8 RGB images of any size into poses in those images' own pixels.

    Attributes:
        network: An `nn.Module` in evaluation mode, on the device to run on.
        input_size: An image's longer side is scaled to this many pixels.
        precision: `auto`, or one of Lightning's names.
        batch_size: The most images in one pass of the network. 0 chooses to suit the device. At 1,
            no image is taken before the one before it has its result.
        testing: By default one plain pass. Change it with `tested`.
        detector: Finds person boxes where none are given.
        refiner: A single-person network that takes a second look at each pose.
        operating_threshold: The lowest score of a pose that is taken for real. All poses are
            returned, and `poses.above(estimator.operating_threshold)` keeps those.
        timed: Run one stage at a time and wait for a GPU after each, so that `seconds` has the
            GPU's time and not only the host's. On the CPU it changes nothing.
    """

    takes_boxes: ClassVar[bool] = True
    """Whether person boxes go to the network. If not, they filter its poses."""
    needs_boxes: ClassVar[bool] = False
    finds_joints: ClassVar[bool] = True

    network: Any
    skeleton: Skeleton
    input_size: int
    precision: str = "auto"
    batch_size: int = 0
    testing: Testing = field(default=Testing(mirror=False), kw_only=True)
    detector: "Detector | None" = field(default=None, kw_only=True)
    refiner: "TwoStageEstimator | None" = field(default=None, kw_only=True)
    operating_threshold: float = field(default=USUAL_THRESHOLD, kw_only=True)
    timed: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if not SIZE_MULTIPLE <= self.input_size <= MAX_INPUT_SIZE:
            raise InputError(f"the input size must be from {SIZE_MULTIPLE} to {MAX_INPUT_SIZE}")
        tensors = chain(self.network.parameters(), self.network.buffers(), [torch.empty(0)])
        self.anchor = next(tensors)
        """A tensor on the network's device."""
        self.device = self.anchor.device
        self.batch_size = self.batch_size or self._usual_batch_size()
        self.precision = choose_precision(self.precision, self.device)
        self.seconds: dict[str, float] = defaultdict(float)
        """The time spent in each of the `STAGES` so far."""

    @abstractmethod
    def run_network(self, images: Tensor, boxes: list[Tensor] | None) -> Iterable[Any]:
        """One output for each of (B, H, W, 3) images, given (N, 5) boxes and scores or not."""

    @abstractmethod
    def decode(self, output: Any) -> Detection:
        """One image's output to poses, in input pixels."""

    def decode_batch(self, outputs: list[Any]) -> list[Detection]:
        """`decode` for each. A paradigm can do better on a GPU, where each copy is a wait."""
        return list(map(self.decode, outputs))

    @property
    def batching(self) -> Batching:
        if self.batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {self.batch_size}")
        return Batching(self.batch_size, self.anchor.is_cpu)

    @property
    def useful_size(self) -> float:
        """The longer side beyond which a whole image's further pixels change next to nothing."""
        if self.needs_boxes or self.detector or self.refiner:
            return np.inf
        return self.input_size * max(self.testing.scales)

    @property
    def abilities(self) -> set[str]:
        """The settings of `Testing` that this paradigm follows, besides the image's size."""
        return set()

    @property
    def networks(self) -> nn.ModuleList:
        """All that it runs in this process: its own, its refiner's and its detector's."""
        refiner = [self.refiner.network] if self.refiner else []
        detector = self.detector.networks if self.detector else []
        return nn.ModuleList([self.network, *refiner, *detector])

    def operate_at(self, min_score: float | None) -> None:
        """Make this the `operating_threshold`. None changes nothing."""
        if (checked := checked_threshold(min_score)) is not None:
            self.operating_threshold = checked

    def batch_by(self, size: int) -> None:
        """Make this the `batch_size`, and that of its detector and its refiner."""
        self.batch_size = size
        for part in self.detector, self.refiner:
            if part is not None:
                part.batch_by(size)

    def tested(self, testing: Testing) -> Self:
        """This network under other settings. Its module, not this, chooses among decoders."""
        obstacle = self.skeleton.mirror_obstacle
        # A recipe may ask all its models to mirror, the detectors among them.
        if testing.mirror is None or not self.finds_joints:
            testing = replace(testing, mirror="mirror" in self.abilities and not obstacle)
        general = {"input_size", "person_height", "decoder"}
        if unmet := testing.unusual().keys() - self.abilities - general:
            raise InputError(f"testing.{min(unmet)} does not apply to this kind of model")
        if testing.mirror and obstacle:
            raise InputError(f"poses cannot be mirrored, since {obstacle}; pass --no-mirror")
        other = copy(self)
        other.testing = testing
        other.input_size = self.input_size if testing.input_size is None else testing.input_size
        if self.batch_size == self._usual_batch_size():
            other.batch_size = 0  # Another size of input may need another.
        other.__post_init__()
        return other

    def chosen_stage[Output](self, stages: Sequence[Output]) -> Output:
        if (number := self.testing.stage or len(stages)) > len(stages):
            raise InputError(f"testing.stage is {number}, but the network has only {len(stages)}")
        return stages[number - 1]

    def __call__(
        self, images: Iterable[np.ndarray], boxes: Iterable[np.ndarray] | None = None
    ) -> list[Poses]:
        return [found.poses for found in self.stream(images, boxes)]

    def stream(
        self,
        images: Iterable[np.ndarray],
        boxes: Iterable[np.ndarray] | None = None,
        views: Iterable[np.ndarray] | None = None,
    ) -> Iterator[Detection]:
        """Yield each image's detection in turn. It takes images ahead, to fill its batches.

        Args:
            boxes: Each image's (N, 5) person boxes and scores, to use in place of a detector.
            views: Each image's (4,) box to look at, in place of the whole image. A fifth number
                is the height of the people there.
        """
        given = (repeat(None) if each is None else each for each in (boxes, views))
        return without_gaps(self.run(map(Request, images, *given)))

    def run(self, requests: Iterable[Request | InputError]) -> Iterator[Detection | InputError]:
        """`stream`, for images of which some could not be read. Those gaps keep their places."""
        return self.batching.map(self._run_batches, requests, self._batch_key)

    def framing(self, view: np.ndarray) -> tuple[Affine, tuple[int, int]]:
        """The warp that scales a view's box to the input, and the input's padded size."""
        extent = view[2:4] - view[:2]
        scale = self.input_size / extent.max()
        if self.testing.person_height and len(view) > 4:
            scale = min(self.testing.person_height / view[4], MAX_GROWTH * scale)
        to_corner = Affine(np.column_stack([np.eye(2), -view[:2]]))
        return to_corner.then(Affine.zoom(scale, scale)), padded(*scale * extent)

    def input_shape(self, request: Request) -> Hashable:
        """What the requests of a batch have in common."""
        return self.framing(request.region)[1]

    def prepare(self, requests: list[Request]) -> Inputs:
        """Begin to warp requests of one `input_shape`, for a pass at each of the testing scales."""
        framings = [self.framing(each.region) for each in requests]
        warps, (width, height) = [warp for warp, _ in framings], framings[0][1]
        pairs, passes = list(zip(warps, requests, strict=True)), []
        for scale in self.testing.scales:
            zoom = Affine.zoom(scale, scale)
            size = (width, height) if scale == 1 else padded(scale * width, scale * height)
            sources = [(warp.then(zoom), each.image) for warp, each in pairs]
            passes.append(Pixels(sources, size, max(self.batch_size, len(pairs)), self.anchor))
        boxes = [
            np.column_stack([warp.boxes(each.boxes[:, :4]), each.boxes[:, 4]])
            for warp, each in pairs
            if each.boxes is not None and self.takes_boxes
        ]
        return Inputs(passes, warps, boxes, (width, height))

    def launch(self, inputs: Inputs) -> list[Any]:
        """Queue the network's work, and do not wait for it. Returns what `collect` takes."""
        (pixels,) = inputs.passes
        with self.stage("prepare"):
            images, boxes = pixels.sent(), pixels.sent_boxes(inputs.boxes) if inputs.boxes else None
        with self.stage("network"):
            return list(self.run_network(images, boxes))[: pixels.count]

    def collect(self, inputs: Inputs, outputs: list[Any]) -> list[Detection]:
        """Each request's detection, in its own pixels."""
        found = []
        for each, warp in zip(self.decode_batch(outputs), inputs.warps, strict=True):
            back = warp.inverse()
            candidates = None if each.candidates is None else back.candidates(each.candidates)
            found.append(Detection(back.poses(each.poses), candidates))
        return found

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Run and time one of the `STAGES`. Only the network's is in reduced precision."""
        start, dtype = time.perf_counter(), AUTOCAST_TYPES[self.precision]
        reduced = torch.autocast(self.device.type, dtype, name == "network" and dtype is not None)
        with torch.inference_mode(), no_autotuning(), reduced:
            yield
        if self.timed:
            synchronize(self.device)
        self.seconds[name] += time.perf_counter() - start

    def _usual_batch_size(self) -> int:
        if self.anchor.is_cpu:
            return HOST_BATCH
        growth = MAX_GROWTH**0.5 if self.testing.person_height else 1  # Groups grow one way.
        return device_batch_size(self.input_size * max(self.testing.scales) * growth, self.device)

    def _batch_key(self, request: Request) -> Hashable:
        require_rgb(request.image)
        if request.boxes is not None:
            return self.input_shape(request), "boxes given"
        if self.detector is not None:
            return self.input_shape(request), self.detector.input_shape(request.image)
        if self.needs_boxes:
            raise InputError("a two-stage model needs person boxes: give --detector or --boxes")
        return self.input_shape(request)

    def _run_batches(self, batches: Iterator[list[Request]]) -> Iterator[list[Detection]]:
        """While a GPU runs one batch, the host decodes the one before and warps the one after."""
        in_step = self.anchor.is_cpu or self.timed or self.batch_size == 1
        lead = 0 if in_step else BATCHES_AHEAD
        prepared = ahead(map(self._prepared, batches), lead)
        return map(self._finished, ahead(starmap(self._launched, prepared), lead))

    def _prepared(self, requests: list[Request]) -> tuple[list[Request], Inputs]:
        if self.detector is not None and requests[0].boxes is None:
            with self.stage("detect"):
                found = self.detector([each.image for each in requests])
            requests = [each._replace(boxes=b) for each, b in zip(requests, found, strict=True)]
        with self.stage("prepare"):
            return requests, self.prepare(requests)

    def _launched(self, requests: list[Request], inputs: Inputs) -> _Launched:
        outputs = self.launch(inputs)
        return _Launched(requests, inputs, outputs, Queued(self.device))

    def _finished(self, batch: _Launched) -> list[Detection]:
        with self.stage("decode"), batch.queued.followed():
            found = list(
                map(self._boxed, batch.requests, self.collect(batch.inputs, batch.outputs))
            )
        if self.refiner is None:
            return found
        with self.stage("refine"):
            return self._refined(self.refiner, batch.requests, found)

    def _boxed(self, request: Request, found: Detection) -> Detection:
        if request.boxes is not None and not self.takes_boxes:
            found = found._replace(poses=supported(found.poses, request.boxes))
        return found._replace(boxes=request.boxes)

    def _refined(
        self, refiner: "TwoStageEstimator", requests: list[Request], found: list[Detection]
    ) -> list[Detection]:
        rows, boxes = zip(*(refinable(each.poses) for each in found), strict=True)
        scored = [np.insert(each, 4, 1, axis=1) for each in boxes]
        seconds = refiner.poses_in([each.image for each in requests], scored)
        results = []
        for first, own, second in zip(found, rows, seconds, strict=True):
            second = second.converted(refiner.skeleton, self.skeleton)
            # The joints have moved, so a tracker could not find them among the candidates.
            poses = refined(first.poses, own, second, self.skeleton)
            results.append(Detection(poses, None, first.boxes))
        return results
