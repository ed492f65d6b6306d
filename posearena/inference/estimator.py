"""The stages that every paradigm goes through: detect, prepare, network, decode and refine."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from posearena.errors import InputError, checked_threshold
from posearena.inference.corrections import refinable, refined, supported
from posearena.inference.hardware import AUTOCAST_TYPES, choose_precision, keep_freed_memory
from posearena.inference.testing import Testing
from posearena.structures import Candidates, Poses, Skeleton
from posearena.structures.geometry import Affine
from posearena.structures.poses import USUAL_THRESHOLD

if TYPE_CHECKING:
    from posearena.inference.detectors import Detector
    from posearena.inference.two_stage import TwoStageEstimator

SIZE_MULTIPLE = 32  # The coarsest stride of any trunk.
MAX_INPUT_SIZE = 4096
MAX_GROWTH = 4  # Input sizes that a wide group may take, to keep its people's height.
STAGES = ("prepare", "network", "decode", "detect", "refine")


class Detection(NamedTuple):
    """One image's poses, a bottom-up model's candidates, and any (N, 5) boxes that were used."""

    poses: Poses
    candidates: Candidates | None = None
    boxes: np.ndarray | None = None


class Shot(NamedTuple):
    """An (H, W, 3) image, any (N, 5) person boxes and scores, and the view to look at."""

    image: np.ndarray
    boxes: np.ndarray | None
    view: np.ndarray


class Prepared(NamedTuple):
    """A network input: (H, W, 3) pixels, the warp that made it, and any (N, 5) given boxes."""

    pixels: np.ndarray
    warp: Affine
    boxes: np.ndarray | None


def require_rgb(image: np.ndarray) -> None:
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise InputError(f"an image must be (H, W, 3) uint8, not {image.shape} {image.dtype}")


def padded(width: float, height: float) -> tuple[int, int]:
    """The least size that holds this one and that every trunk can take."""
    width, height = np.ceil(np.rint([width, height]).clip(1) / SIZE_MULTIPLE) * SIZE_MULTIPLE
    return int(width), int(height)


@dataclass(eq=False)
class Estimator(ABC):
    """Turns (H, W, 3) uint8 RGB images of any size into poses in those images' own pixels.

    Attributes:
        network: An `nn.Module` in evaluation mode, on the device to run on.
        input_size: An image's longer side is scaled to this many pixels.
        precision: `auto`, or one of Lightning's names.
        batch_size: The most images in one pass of the network.
        testing: By default one plain pass. Change it with `tested`.
        detector: Finds person boxes where none are given.
        refiner: A single-person network that takes a second look at each pose.
        operating_threshold: The lowest score of a pose that is taken for real. All poses are
            returned, and `poses.above(estimator.operating_threshold)` keeps those.
    """

    takes_boxes: ClassVar[bool] = True
    """Whether person boxes go to the network. If not, they filter its poses."""
    needs_boxes: ClassVar[bool] = False
    finds_joints: ClassVar[bool] = True

    network: Any
    skeleton: Skeleton
    input_size: int
    precision: str = "auto"
    batch_size: int = 4
    testing: Testing = field(default=Testing(mirror=False), kw_only=True)
    detector: "Detector | None" = field(default=None, kw_only=True)
    refiner: "TwoStageEstimator | None" = field(default=None, kw_only=True)
    operating_threshold: float = field(default=USUAL_THRESHOLD, kw_only=True)

    def __post_init__(self) -> None:
        if not SIZE_MULTIPLE <= self.input_size <= MAX_INPUT_SIZE:
            raise InputError(f"the input size must be from {SIZE_MULTIPLE} to {MAX_INPUT_SIZE}")
        tensors = chain(self.network.parameters(), self.network.buffers(), [torch.empty(0)])
        self.device = next(tensors).device
        keep_freed_memory()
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
        """Yield each image's detection in turn, holding at most two batches in memory.

        Args:
            boxes: Each image's (N, 5) person boxes and scores, to use in place of a detector.
            views: Each image's (4,) box to look at, in place of the whole image. A fifth number
                is the height of the people there.
        """
        if self.needs_boxes and boxes is None and self.detector is None:
            raise InputError("a two-stage model needs person boxes: give --detector or --boxes")
        given = (repeat(None) if each is None else each for each in (boxes, views))
        shots = map(self._shot, images, *given)
        span = 2 * self.batch_size if self.batch_size > 1 else 1
        while window := list(islice(shots, span)):
            # Padding to a common shape would make an image's poses depend on its neighbours.
            by_shape = defaultdict(list)
            found: dict[int, Detection] = {}
            for number, shot in enumerate(window):
                by_shape[self.framing(shot.view)[1]].append(number)
            for alike in map(iter, by_shape.values()):
                while batch := list(islice(alike, self.batch_size)):
                    found.update(zip(batch, self.estimate([window[n] for n in batch]), strict=True))
            yield from (self._corrected(shot, found[n]) for n, shot in enumerate(window))

    def framing(self, view: np.ndarray) -> tuple[Affine, tuple[int, int]]:
        """The warp that scales a view's box to the input, and the input's padded size."""
        extent = view[2:4] - view[:2]
        scale = self.input_size / extent.max()
        if self.testing.person_height and len(view) > 4:
            scale = min(self.testing.person_height / view[4], MAX_GROWTH * scale)
        to_corner = Affine(np.column_stack([np.eye(2), -view[:2]]))
        return to_corner.then(Affine.zoom(scale, scale)), padded(*scale * extent)

    def prepare(
        self, image: np.ndarray, boxes: np.ndarray | None = None, view: np.ndarray | None = None
    ) -> Prepared:
        warp, size = self.framing(_whole(image) if view is None else view)
        if boxes is not None:
            boxes = np.column_stack([warp.boxes(boxes[:, :4]), boxes[:, 4]])
        return Prepared(warp.image(image, size), warp, boxes)

    @torch.inference_mode()
    def estimate(self, shots: list[Shot]) -> list[Detection]:
        """Prepare, network and decode, for images whose inputs have one shape."""
        with self.stage("prepare"):
            batch = [self.prepare(*shot) for shot in shots]
        outputs, found = self.outputs(shots, batch), []
        with self.stage("decode"):
            for (poses, candidates, _), item in zip(self.decode_batch(outputs), batch, strict=True):
                back = item.warp.inverse()
                candidates = None if candidates is None else back.candidates(candidates)
                found.append(Detection(back.poses(poses), candidates))
        return found

    def outputs(self, shots: list[Shot], batch: list[Prepared]) -> list[Any]:
        """What `decode` takes, for each image."""
        with self.stage("prepare"):
            images = self.on_device(item.pixels for item in batch)
            boxes = [
                torch.tensor(item.boxes, dtype=torch.float32, device=self.device)
                for item in batch
                if item.boxes is not None and self.takes_boxes
            ]
        with self.stage("network"):
            return list(self.run_network(images, boxes or None))

    def on_device(self, images: Iterable[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(list(images))).to(self.device)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time one of the `STAGES`. Only the network's runs in reduced precision."""
        start, dtype = time.perf_counter(), AUTOCAST_TYPES[self.precision]
        with torch.autocast(self.device.type, dtype, name == "network" and dtype is not None):
            yield
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        self.seconds[name] += time.perf_counter() - start

    def _shot(self, image: np.ndarray, boxes: np.ndarray | None, view: np.ndarray | None) -> Shot:
        require_rgb(image)
        if boxes is None and self.detector is not None:
            with self.stage("detect"):
                (boxes,) = self.detector([image])
        return Shot(image, boxes, _whole(image) if view is None else view)

    def _corrected(self, shot: Shot, found: Detection) -> Detection:
        poses, candidates, _ = found
        if shot.boxes is not None and not self.takes_boxes:
            with self.stage("decode"):
                poses = supported(poses, shot.boxes)
        if self.refiner is not None:
            with self.stage("refine"):
                rows, boxes = refinable(poses)
                second = self.refiner.poses_in(shot.image, np.insert(boxes, 4, 1, axis=1))
                second = second.converted(self.refiner.skeleton, self.skeleton)
                # The joints have moved, so a tracker could not find them among the candidates.
                poses, candidates = refined(poses, rows, second, self.skeleton), None
        return Detection(poses, candidates, shot.boxes)


def _whole(image: np.ndarray) -> np.ndarray:
    return np.array([0, 0, *image.shape[1::-1]])
