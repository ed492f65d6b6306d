"""Training crops: one affine warp for each, applied to the picture and its labels alike."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from posearena.datamodules.cache import PictureCache
from posearena.datamodules.cutout import cut_out
from posearena.datamodules.labels import labelled_crop
from posearena.errors import InputError, require_positive
from posearena.formats.images import Reduced
from posearena.formats.listed import listed_size, prepare_videos, read_listed_reduced
from posearena.formats.regions import heights
from posearena.structures import Annotations, People
from posearena.structures.geometry import Affine, halved
from posearena.structures.sides import mirror_obstacle
from posearena.targets import Batch

HALVINGS = 8  # A picture is kept at one or more of this many sizes.
PEOPLE_PER_EMPTY = 9  # At least. Nearly half of the images of COCO's train2017 have nobody.


@dataclass(frozen=True)
class Augmentation:
    """How crops vary.

    Args:
        zoom: The least and the most, relative to the scale at which the image would be tested.
        person_height: If set, `zoom` is instead relative to the scale at which the chosen person is
            this many crop sides tall: by MPII's measure if they have a head box, else by their box.
        degrees: The largest turn.
        turned: The share of the crops that are turned.
        shift: How far the chosen person may be from the middle, in crop sides.
        mirror: Mirror half of the crops, swapping left and right joints. By default, if the labels
            show which those are.
        colour: The largest relative change of brightness, and half that of each channel.
        cutouts: The most joints of a crop that are hidden under a patch from elsewhere in it.
    """

    zoom: tuple[float, float] = (0.7, 1.4)
    degrees: float = 25.0
    shift: float = 0.3
    mirror: bool | None = None
    colour: float = 0.2
    turned: float = 0.5
    person_height: float | None = None
    cutouts: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.zoom[0] <= self.zoom[1]:
            raise InputError(f"augmentation.zoom must rise from above 0, unlike {self.zoom}")
        if self.cutouts < 0:
            raise InputError("augmentation.cutouts must not be negative")
        if self.person_height is not None:
            require_positive(person_height=self.person_height)

    def settled(self, datasets: Iterable[Annotations]) -> Self:
        """With `mirror` decided, for training on these."""
        if self.mirror is not None:
            return self
        return replace(self, mirror=not any(map(mirror_obstacle, datasets)))

    def draw_zoom(self, rng: np.random.Generator) -> float:
        return math.exp(rng.uniform(math.log(self.zoom[0]), math.log(self.zoom[1])))

    def draw_degrees(self, rng: np.random.Generator) -> float:
        return rng.uniform(-self.degrees, self.degrees) * (rng.random() < self.turned)


class Draw(NamedTuple):
    """Which subject of which source to crop, and the seed of that crop's augmentation."""

    source: int
    subject: int
    seed: tuple[int, ...]


class Crops:
    """A crop around each subject: a labelled person, or any image that has none.

    Args:
        size: The crop's width and height in pixels.
        input_size: The longer side of an image at test time, which sets the crops' scale.
    """

    images_per_draw = 1

    def __init__(
        self,
        labels: Annotations,
        size: tuple[int, int],
        input_size: int,
        augmentation: Augmentation,
    ) -> None:
        self.labels, self.augmentation = labels, augmentation
        self.size, self.input_size = size, input_size
        self.mirror = labels.skeleton.mirror if augmentation.settled([labels]).mirror else None
        people = np.flatnonzero(self._subjects(labels.people))
        # An image whose people all lack joints would be masked, and teach next to nothing.
        self.empty = np.setdiff1d(labels.labelled_images, labels.people.image)
        # Each of these stands for a draw among them all.
        turns = self.empty[: math.ceil(len(people) / PEOPLE_PER_EMPTY)]
        self.images = np.concatenate([labels.people.image[people], turns])
        self.people = np.concatenate([people, np.full(len(turns), -1)])
        self.heights = heights(labels.people)
        self.ever_labelled = labels.people.visibility.any(axis=0)
        self.by_model = np.isin(labels.skeleton.joints, labels.model_labelled)
        self._last: dict[int, Reduced] = {}
        self._cache: PictureCache | None = None

    def keep_pictures(self, capacity: int) -> None:
        """Decode no picture twice, as far as so many bytes go."""
        prepare_videos(self.labels)
        self._cache = PictureCache(HALVINGS * len(self.labels), capacity) if capacity else None

    @property
    def crowding(self) -> np.ndarray:
        """(S,) the number of people in each subject's image."""
        return np.bincount(self.labels.people.image, minlength=len(self.labels))[self.images]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, draw: Draw) -> Batch:
        rng = np.random.default_rng(draw.seed)
        is_empty = self.people[draw.subject] < 0
        index = rng.choice(self.empty) if is_empty else self.images[draw.subject]
        size, mirrored = (
            listed_size(self.labels, index),
            self.mirror is not None and rng.random() < 0.5,
        )
        warp = self._warp(rng, draw.subject, size, mirrored)
        image, factor = self._read(index, max(size), _halvings(warp.scale))
        pixels = warp.image(image, self.size, factor)
        if change := self.augmentation.colour:
            gains = rng.uniform(1 - change, 1 + change) + rng.uniform(-change, change, 3) / 2
            cv2.transform(pixels, np.diag(gains), pixels)
        people, regions = self._labels(draw.subject, index)
        swap = self.mirror if mirrored else None
        # A joint that a model scored too low to label is not therefore background.
        complete = ~self.by_model | people.visibility[people.posed].all(axis=0)
        annotated, boxed = self.ever_labelled & complete, self._boxed(people)
        crop = labelled_crop(pixels, people, regions, warp, swap, annotated, boxed)
        if self.augmentation.cutouts:
            cut_out(crop, int(rng.integers(self.augmentation.cutouts + 1)), rng)
        return crop

    def _read(self, index: int, side: int, halvings: int) -> Reduced:
        """The last picture is always kept, since the next crop is often of it too."""

        def decode() -> Reduced:
            pixels, factor = read_listed_reduced(self.labels, index, side / 2**halvings)
            return Reduced(*halved(pixels, factor, 2**halvings))

        if (key := HALVINGS * index + halvings) not in self._last:
            self._last = {key: self._cache.get(key, decode) if self._cache else decode()}
        return self._last[key]

    def _subjects(self, people: People) -> np.ndarray:
        """(N,) who gets a crop."""
        return people.posed

    def _boxed(self, people: People) -> np.ndarray | None:
        """(N,) who has no joints, but a box to learn from."""
        return None

    def _labels(self, subject: int, index: int) -> tuple[People, list[np.ndarray]]:
        """The people and the ignore regions that a subject's crop of image `index` has."""
        return self.labels.people_in(index), self.labels.ignore_regions_in(index)

    def _warp(
        self, rng: np.random.Generator, subject: int, size: np.ndarray, mirrored: bool
    ) -> Affine:
        settings, person = self.augmentation, self.people[subject]
        scale = self.input_size / max(size.tolist())
        if settings.person_height and person >= 0:
            scale = settings.person_height * self.size[1] / max(self.heights[person], 1)
        scale *= settings.draw_zoom(rng)
        side = np.divide(self.size, scale)
        if person < 0:
            centre = rng.uniform(0, size)
        else:
            people = self.labels.people
            joints = people.joints[person, people.visibility[person] > 0]
            centre = (joints if len(joints) else people.boxes[person].reshape(2, 2)).mean(axis=0)
            centre = centre + side * rng.uniform(-settings.shift, settings.shift, 2)
        # Padding teaches nothing, so the crop stays nearly within the image.
        margin = np.minimum(0.45 * side, size / 2)
        centre = np.minimum(np.maximum(centre, margin), size - margin)
        return Affine.crop(centre, scale, self.size, settings.draw_degrees(rng), mirrored)


def _halvings(scale: float) -> int:
    """How often a picture may be halved before it is warped at `scale`."""
    return min(max(0, math.floor(-math.log2(scale))), HALVINGS - 1)


def warp_sample(
    image: np.ndarray,
    people: People,
    ignore_regions: list[np.ndarray],
    warp: Affine,
    size: tuple[int, int],
) -> Batch:
    """A batch of one crop of `size`, without augmentation."""
    return labelled_crop(warp.image(image, size), people, ignore_regions, warp)
