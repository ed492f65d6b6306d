"""From images to poses in three steps: prepare inputs, launch the network, collect its poses."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat, starmap
from typing import Any, NamedTuple

import numpy as np

from posearena.errors import InputError, checked_threshold
from posearena.gaps import without_gaps
from posearena.inference.arrays import Array
from posearena.inference.batching import Batching, ahead
from posearena.inference.inputs import (
    MAX_INPUT_SIZE,
    SIZE_MULTIPLE,
    Job,
    Pixels,
    Request,
    View,
    padded,
    require_rgb,
)
from posearena.inference.runtime import Runtime
from posearena.inference.testing import Testing
from posearena.structures import Candidates, Poses, Skeleton
from posearena.structures.geometry import Affine
from posearena.structures.poses import USUAL_THRESHOLD

MAX_GROWTH = 4  # Input sizes that a wide group may take, to keep its people's height.
USUAL_STRIDE = 4  # Input pixels: a cell of most maps.
BATCHES_AHEAD = 1  # Of the warping over the network, and of that over the decoding.
STEPS = ("prepare", "network", "decode", "detect", "refine")


class Detection(NamedTuple):
    """One image's poses, a bottom-up model's candidates, and any (N, 5) boxes that were used."""

    poses: Poses
    candidates: Candidates | None = None
    boxes: np.ndarray | None = None


@dataclass(eq=False)
class Estimator(ABC):
    """Turns (H, W, 3) uint8 RGB images of any size into poses in those images' own pixels.

    A paradigm supplies `run_network` and `decode`. The flip test, scales, a detector and a refiner
    each come from a `wrappers.Wrapper` around it.

    Attributes:
        network: An `nn.Module` in evaluation mode, on the device to run on. Any other callable
            brings its `runtime`.
        input_size: An image's longer side is scaled to this many pixels.
        precision: `auto`, or one of Lightning's names.
        batch_size: The most images in one pass of the network. 0 chooses to suit the device. At 1,
            no image is taken before the one before it has its result.
        testing: The settings that `wrappers.tested` gave it.
        operating_threshold: The lowest score of a pose that is taken for real. All poses are
            returned, and `poses.above(estimator.operating_threshold)` keeps those.
        only_real: The caller wants no other poses, so work on them may be spared.
        category: What the bodies that it finds are called.
        timed: Run one step at a time and wait for a GPU after each, so that `seconds` has the
            GPU's time and not only the host's.
    """

    takes_boxes = True
    """Whether person boxes go to the network. If not, they filter its poses."""
    needs_boxes = False
    finds_joints = True

    network: Any
    skeleton: Skeleton
    input_size: int
    precision: str = "auto"
    batch_size: int = 0
    testing: Testing = field(default=Testing(mirror=False), kw_only=True)
    operating_threshold: float = field(default=USUAL_THRESHOLD, kw_only=True)
    only_real: bool = field(default=False, kw_only=True)
    category: str = field(default="person", kw_only=True)
    timed: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if not SIZE_MULTIPLE <= self.input_size <= MAX_INPUT_SIZE:
            raise InputError(f"the input size must be from {SIZE_MULTIPLE} to {MAX_INPUT_SIZE}")
        self.runtime = _runtime_of(self.network, self.precision)
        self.device, self.precision = self.runtime.device, self.runtime.precision
        self.seconds: dict[str, float] = defaultdict(float)
        """The time spent in each of the `STEPS` so far."""

    # What callers use.

    def __call__(
        self, images: Iterable[np.ndarray], boxes: Iterable[np.ndarray] | None = None
    ) -> list[Poses]:
        return [found.poses for found in self.stream(images, boxes)]

    def stream(
        self, images: Iterable[np.ndarray], boxes: Iterable[np.ndarray] | None = None
    ) -> Iterator[Detection]:
        """Yield each image's detection in turn. It takes images ahead, to fill its batches.

        Args:
            boxes: Each image's (N, 5) person boxes and scores, to use in place of a detector.
        """
        requests = map(Request, images, repeat(None) if boxes is None else boxes)
        return without_gaps(self.run(requests))

    def run(self, requests: Iterable[Request | InputError]) -> Iterator[Detection | InputError]:
        """`stream`, for images of which some could not be read. Those gaps keep their places."""
        found = self.run_with([], requests)
        return (each if isinstance(each, InputError) else each[0] for each in found)

    def run_with(
        self, others: Sequence["Estimator"], requests: Iterable[Request | InputError]
    ) -> Iterator[tuple[Detection, ...] | InputError]:
        """Its own detection, and then those of `others`, from one run of its network.

        They must differ from it only in what follows that run: decoding, and any refiner.
        """
        work = partial(self._run_batches, [self, *others])
        return self.batching.map(work, requests, self._batch_key)

    def operate_at(self, min_score: float | None) -> None:
        """Make this the `operating_threshold`. None changes nothing."""
        if (checked := checked_threshold(min_score)) is not None:
            self.operating_threshold = checked

    @property
    def least_wanted(self) -> float:
        """The score below which a pose may be left out. Where scales are merged, each counts."""
        return self.operating_threshold * (self.only_real and len(self.testing.scales) == 1)

    @property
    def batching(self) -> Batching:
        size = self.batch_size or self.runtime.usual_batch_size(self.input_side)
        return Batching(size, self.runtime.on_cpu)

    # What a paradigm supplies, or may change.

    @abstractmethod
    def run_network(self, images: Array, boxes: list[Array] | None) -> Iterable[Any]:
        """One output for each of (B, H, W, 3) images, given (N, 5) boxes and scores or not."""

    @abstractmethod
    def decode(self, output: Any) -> Detection:
        """One image's output to poses, in input pixels."""

    def decode_batch(self, outputs: list[Any]) -> list[Detection]:
        """`decode` for each. A paradigm can do better on a GPU, where each copy is a wait."""
        return list(map(self.decode, outputs))

    def run_view(self, view: View) -> Any:
        """The `outputs` of a view."""
        (images,) = view.images()
        return list(self.run_network(images, view.sent_boxes()))

    def averaged(self, job: Job) -> list[View]:
        """Its views, with those joined whose outputs can be averaged. Others' poses are merged."""
        return job.views

    def framing(self, region: np.ndarray) -> tuple[Affine, tuple[int, int]]:
        """The warp that scales a request's region to the input, and the input's padded size."""
        extent = region[2:4] - region[:2]
        scale = self.input_size / extent.max()
        if self.testing.person_height and len(region) > 4:
            scale = min(self.testing.person_height / region[4], MAX_GROWTH * scale)
        to_corner = Affine(np.column_stack([np.eye(2), -region[:2]]))
        return to_corner.then(Affine.zoom(scale, scale)), padded(*scale * extent)

    def sharpness(self, request: Request, boxes: np.ndarray) -> np.ndarray:
        """(N,) one over the width of a joint's target, in pixels, for bodies in (N, 4) boxes."""
        return np.full(len(boxes), self.framing(request.region)[0].scale / USUAL_STRIDE)

    def following(self, testing: Testing) -> "Estimator":
        """A copy with these settings, but for their views. Its module chooses among decoders."""
        self.check(testing)
        other = copy(self)
        other.testing = testing
        other.input_size = self.input_size if testing.input_size is None else testing.input_size
        other.__post_init__()
        return other

    def check(self, testing: Testing) -> None:
        """Refuse the settings that mean nothing to this paradigm."""
        testing.refuse("stage", "decoding", "multicut")

    # What a wrapper may change.

    @property
    def core(self) -> "Estimator":
        """The paradigm's own estimator, within any wrappers."""
        return self

    @property
    def networks(self) -> list[Any]:
        """All that it runs in this process."""
        return [self.network]

    @property
    def input_side(self) -> float:
        """About the longer side of the largest input."""
        return self.input_size * (MAX_GROWTH**0.5 if self.testing.person_height else 1)

    @property
    def useful_size(self) -> float:
        """The longer side beyond which a whole image's further pixels change next to nothing."""
        return self.input_size

    def input_shape(self, request: Request) -> Hashable:
        """What the requests of a batch have in common."""
        return self.framing(request.region)[1]

    def prepare(self, requests: list[Request], scale: float = 1) -> Job:
        """Begin to warp requests of one `input_shape`, to `scale` times the input's size."""
        with self.step("prepare"):
            framings, zoom = [self.framing(r.region) for r in requests], Affine.zoom(scale, scale)
            warps, size = [warp.then(zoom) for warp, _ in framings], framings[0][1]
            size = size if scale == 1 else padded(*np.multiply(size, scale))
            sources = [(warp, each.image) for warp, each in zip(warps, requests, strict=True)]
            pixels = Pixels(sources, size, max(self.batching.size, len(sources)), self.runtime)
            boxes = [each.boxes for each in requests if each.boxes is not None and self.takes_boxes]
            return Job(requests, [View([pixels], warps, boxes, scale)])

    def launch(self, job: Job) -> None:
        """Queue the network's work on each view, and do not wait for it."""
        for view in job.views:
            with self.step("prepare"):
                view.send()
            with self.step("network"):
                view.outputs = self.run_view(view)

    def collect(self, job: Job) -> list[Detection]:
        """Each request's detection in its own pixels, from a job of one view."""
        (view,), found = job.views, []
        with self.step("decode"):
            decoded = self.decode_batch(view.outputs[: len(job.requests)])
            for request, warp, each in zip(job.requests, view.warps, decoded, strict=True):
                back = warp.inverse()
                poses = back.poses(each.poses)
                if request.boxes is not None and not self.takes_boxes:
                    from posearena.tracking.boxes import supported  # The tracker loads SciPy.

                    poses = supported(poses, request.boxes)
                candidates = None if each.candidates is None else back.candidates(each.candidates)
                found.append(Detection(poses, candidates, request.boxes))
        return found

    def revise(self, job: Job, found: list[Detection]) -> list[Detection]:
        """A last look at what was collected. Unlike `collect`, it may run another network."""
        return found

    # How the steps are run.

    @contextmanager
    def step(self, name: str, reduced: bool = False) -> Iterator[None]:
        """Run and time one of the `STEPS`. The network's is always in `reduced` precision."""
        start = time.perf_counter()
        with self.runtime.computing(reduced or name == "network"):
            yield
        if self.timed:
            self.runtime.synchronize()
        self.seconds[name] += time.perf_counter() - start

    def _batch_key(self, request: Request) -> Hashable:
        require_rgb(request.image)
        if request.boxes is None and self.needs_boxes:
            raise InputError("a two-stage model needs person boxes: give --detector or --boxes")
        return self.input_shape(request), request.boxes is None

    def _run_batches(
        self, readers: list["Estimator"], batches: Iterator[list[Request]]
    ) -> Iterator[list[tuple[Detection, ...]]]:
        """While the network runs one batch, the one before is decoded and the one after warped."""
        in_step = not self.runtime.overlaps or self.timed or self.batching.size == 1
        lead, queue = 0 if in_step else BATCHES_AHEAD, self.runtime.queue()

        def launched(job: Job) -> tuple[Job, Any]:
            return job, queue(partial(self.launch, job))

        def collected(job: Job, after_network: Any) -> list[tuple[Detection, ...]]:
            with after_network:
                found = [(each, each.collect(job)) for each in readers]
            return list(zip(*(each.revise(job, own) for each, own in found), strict=True))

        jobs = ahead(map(self.prepare, batches), lead)
        return starmap(collected, ahead(map(launched, jobs), lead))


def chosen_stack[Output](stacks: Sequence[Output], testing: Testing) -> Output:
    if (number := testing.stage or len(stacks)) > len(stacks):
        raise InputError(f"testing.stage is {number}, but the network has only {len(stacks)}")
    return stacks[number - 1]


def _runtime_of(network: Any, precision: str) -> Runtime:
    if isinstance(own := getattr(network, "runtime", None), Runtime):
        return own
    from posearena.inference.torch_runtime import TorchRuntime

    return TorchRuntime(network, precision)
