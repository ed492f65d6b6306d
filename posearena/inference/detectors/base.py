"""What every person detector shares: its settings, its call, and the one final suppression."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from posearena.decoders.suppression import OVERLAPS, Suppression, suppress
from posearena.errors import InputError, require_positive
from posearena.gaps import without_gaps
from posearena.inference.batching import Batching
from posearena.inference.inputs import require_rgb


@dataclass(frozen=True)
class DetectorSettings:
    """Which person detector to run, and which of its boxes to keep.

    Args:
        source: A Faster or Mask R-CNN checkpoint or run folder, or several for an ensemble;
            `hf:NAME` or a Hugging Face folder; or an MMDetection config.
        suppression: `nms`, or Soft-NMS as `linear` or `gaussian`. By default, the detector's own:
            `nms` for an R-CNN, the config's for MMDetection, and none for a Hugging Face model.
        min_score: The lowest score of a box that is kept.
        overlap: The IoU above which `nms` (0.5) and `linear` (0.3) act, or the width of
            `gaussian` (0.5).
        max_people: The most boxes in one image. By default there is no limit.
        input_size: The longer side that an R-CNN sees. By default, the one it was trained for.
        proposals: How many each R-CNN makes. By default, as many as the picture needs.
        category: The name of the class to keep, among a Hugging Face or MMDetection model's.
            By default, `person`.
        weights: The checkpoint of an MMDetection config.
        python: The interpreter that has MMDetection. By default, this one.
    """

    source: str | tuple[str, ...]
    suppression: Suppression | None = None
    min_score: float = 0.05
    overlap: float | None = None
    max_people: int | None = None
    input_size: int | None = None
    proposals: int | None = None
    category: str | None = None
    weights: str | None = None
    python: str | None = None

    def __post_init__(self) -> None:
        if not self.source:
            raise InputError("a detector needs a source")
        if self.suppression not in (None, *OVERLAPS):
            raise InputError(f"suppression is one of {', '.join(OVERLAPS)}, not {self.suppression}")
        if not 0 <= self.min_score <= 1:
            raise InputError(f"a detector's min_score is from 0 to 1, not {self.min_score}")
        for name in "overlap", "max_people", "input_size", "proposals":
            if (value := getattr(self, name)) is not None:
                require_positive(**{name: value})

    @property
    def sources(self) -> tuple[str, ...]:
        several = isinstance(self.source, tuple | list)
        return tuple(map(str, self.source)) if several else (str(self.source),)

    def classes_among(self, names: Mapping[int, str]) -> list[int]:
        """The numbers of the classes that are named `category`, in any case."""
        wanted = self.category or "person"
        if found := [n for n, name in names.items() if name.lower() == wanted.lower()]:
            return found
        known = ", ".join([*names.values()][:20]) + ", ..." * (len(names) > 20)
        raise InputError(
            f"has no class named {wanted!r}; name one of {known} with --detector.category"
        )


class Detector(ABC):
    """Finds the people in (H, W, 3) uint8 RGB images. As a context manager, it closes itself."""

    own_suppression: Suppression | None = None
    """What `candidates` need, if the settings name none."""
    networks: Sequence[Any] = ()
    """Those that run in this process."""
    batching = Batching(1, on_cpu=True)

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings

    @abstractmethod
    def candidates(self, image: np.ndarray) -> np.ndarray:
        """(N, 5) boxes and scores in the image's pixels, in any order, before suppression."""

    def batch_candidates(self, images: list[np.ndarray]) -> list[np.ndarray]:
        """`candidates` for each of some images of one `input_shape`."""
        return list(map(self.candidates, images))

    def input_shape(self, image: np.ndarray) -> Hashable:
        """What the images of a batch must have in common."""
        return None

    def batch_by(self, size: int) -> None:  # noqa: B027
        """Run the network on so many images at once, if this kind of detector can."""

    def __call__(self, images: Iterable[np.ndarray]) -> list[np.ndarray]:
        """For each image, (N, 5) x0, y0, x1, y1, score in its own pixels, best first."""
        return list(without_gaps(self.run(images)))

    def run(self, images: Iterable[np.ndarray | InputError]) -> Iterator[np.ndarray | InputError]:
        """The same as a stream, in which a gap keeps its place."""
        return self.batching.map(partial(map, self._detect), images, self._batch_key)

    def _batch_key(self, image: np.ndarray) -> Hashable:
        require_rgb(image)
        return self.input_shape(image)

    def _detect(self, images: list[np.ndarray]) -> list[np.ndarray]:
        return list(map(self._suppressed, images, self.batch_candidates(images)))

    def _suppressed(self, image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        settings, boxes = self.settings, candidates.astype(float)
        boxes[:, :4] = boxes[:, :4].clip(0, image.shape[1::-1] * 2)
        boxes = boxes[(boxes[:, 2:4] > boxes[:, :2]).all(axis=1)]
        method = settings.suppression or self.own_suppression
        # No IoU is above 1, so without a method the boxes are only ranked and cut.
        overlap = settings.overlap or (None if method else 1)
        return suppress(boxes, method or "nms", overlap, settings.min_score, settings.max_people)

    def close(self) -> None:  # noqa: B027
        """End any process that the detector started."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
