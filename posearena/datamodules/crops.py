"""Training crops: one affine warp for each, applied to the picture and its labels alike."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch

from posearena.errors import InputError, require_positive
from posearena.formats.images import read_listed_image
from posearena.structures import Annotations, People
from posearena.structures.geometry import Affine, box_corners
from posearena.targets import MASK_STRIDE, Batch


@dataclass(frozen=True)
class Augmentation:
    """How crops vary.

    Args:
        zoom: The least and the most, relative to the scale at which the image would be tested.
        person_height: If set, `zoom` is instead relative to the scale at which the chosen person is
            this many crop sides tall.
        degrees: The largest turn.
        turned: The share of the crops that are turned.
        shift: How far the chosen person may be from the middle, in crop sides.
        mirror: Mirror half of the crops, swapping left and right joints by name.
        colour: The largest relative change of brightness, and half that of each channel.
    """

    zoom: tuple[float, float] = (0.7, 1.4)
    degrees: float = 25.0
    shift: float = 0.3
    mirror: bool = True
    colour: float = 0.2
    turned: float = 0.5
    person_height: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.zoom[0] <= self.zoom[1]:
            raise InputError(f"augmentation.zoom must rise from above 0, unlike {self.zoom}")
        if self.person_height is not None:
            require_positive(person_height=self.person_height)

    def draw_zoom(self, rng: np.random.Generator) -> float:
        return np.exp(rng.uniform(*np.log(self.zoom)))

    def draw_degrees(self, rng: np.random.Generator) -> float:
        return rng.uniform(-self.degrees, self.degrees) * (rng.random() < self.turned)


class Draw(NamedTuple):
    """Which subject of which source to crop, and the seed of that crop's augmentation."""

    source: int
    subject: int
    seed: tuple[int, ...]


class Crops:
    """A crop around each subject: a labelled person, or an image that has none.

    Args:
        size: The crop's width and height in pixels.
        input_size: The longer side of an image at test time, which sets the crops' scale.
    """

    def __init__(
        self,
        labels: Annotations,
        size: tuple[int, int],
        input_size: int,
        augmentation: Augmentation,
    ) -> None:
        self.labels, self.augmentation = labels, augmentation
        self.size, self.input_size = size, input_size
        self.mirror = labels.skeleton.mirror if augmentation.mirror else None
        people = np.flatnonzero(labels.people.posed)
        # An image whose people all lack joints would be masked, and teach next to nothing.
        empty = np.setdiff1d(labels.labelled_images, labels.people.image)
        self.images = np.concatenate([labels.people.image[people], empty])
        self.people = np.concatenate([people, np.full(len(empty), -1)])
        self.ever_labelled = labels.people.visibility.any(axis=0)
        self.by_model = np.isin(labels.skeleton.joints, labels.model_labelled)

    @property
    def crowding(self) -> np.ndarray:
        """(S,) the number of people in each subject's image."""
        return np.bincount(self.labels.people.image, minlength=len(self.labels))[self.images]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, draw: Draw) -> Batch:
        rng = np.random.default_rng(draw.seed)
        index = self.images[draw.subject]
        image = read_listed_image(self.labels, index)
        mirrored = self.mirror is not None and rng.random() < 0.5
        warp = self._warp(rng, draw.subject, np.array(image.shape[1::-1]), mirrored)
        people, regions = self._people(draw.subject), self.labels.ignore_regions_in(index)
        swap = self.mirror if mirrored else None
        # Where a model was unsure of someone's joint, a missing label does not mean background.
        complete = ~self.by_model | people.visibility[people.posed].all(axis=0)
        annotated = self.ever_labelled & complete
        crop = warp_sample(image, people, regions, warp, self.size, swap, annotated)
        if change := self.augmentation.colour:
            gains = rng.uniform(1 - change, 1 + change) + rng.uniform(-change, change, 3) / 2
            crop = crop._replace(images=_with_gains(crop.images, gains))
        return crop

    def _people(self, subject: int) -> People:
        """Whose labels a subject's crop has."""
        return self.labels.people_in(self.images[subject])

    def _warp(
        self, rng: np.random.Generator, subject: int, size: np.ndarray, mirrored: bool
    ) -> Affine:
        settings, person = self.augmentation, self.people[subject]
        scale = self.input_size / size.max()
        if settings.person_height and person >= 0:
            _, top, _, bottom = self.labels.people.boxes[person]
            scale = settings.person_height * self.size[1] / max(bottom - top, 1)
        scale *= settings.draw_zoom(rng)
        side = np.divide(self.size, scale)
        if person < 0:
            centre = rng.uniform(0, size)
        else:
            labelled = self.labels.people.visibility[person] > 0
            centre = self.labels.people.joints[person, labelled].mean(axis=0)
            centre = centre + side * rng.uniform(-settings.shift, settings.shift, 2)
        # Padding teaches nothing, so the crop stays nearly within the image.
        margin = np.minimum(0.45 * side, size / 2)
        centre = centre.clip(margin, size - margin)
        return Affine.crop(centre, scale, self.size, settings.draw_degrees(rng), mirrored)


def _with_gains(images: torch.Tensor, gains: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(cv2.transform(images[0].numpy(), np.diag(gains))[None])


def warp_sample(
    image: np.ndarray,
    people: People,
    ignore_regions: list[np.ndarray],
    warp: Affine,
    size: tuple[int, int],
    swap: np.ndarray | None = None,
    annotated: np.ndarray | None = None,
) -> Batch:
    """A batch of one crop of `size`.

    Args:
        swap: (K,) the new order of the joints, for a warp that mirrors.
        annotated: (K,) the joints that this image's annotators looked for. By default, all.
    """
    annotated = np.ones(people.joints.shape[1], bool) if annotated is None else annotated
    order = slice(None) if swap is None else swap
    joints, labelled = warp.points(people.joints[:, order]), people.visibility[:, order] > 0
    in_view = labelled & ((joints > -0.5) & (joints < np.array(size) - 0.5)).all(axis=2)
    boxes = warp.boxes(people.boxes)
    boxes[:, :2] = joints.min(1, where=in_view[..., None], initial=np.inf).clip(None, boxes[:, :2])
    boxes[:, 2:] = joints.max(1, where=in_view[..., None], initial=-np.inf).clip(boxes[:, 2:], None)
    boxes = boxes.clip(0, size * 2)
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 1)
    kept = people.posed & in_view.any(axis=1)

    # Crowds and unlabelled people are masked by their boxes, except where a labelled person is.
    ignored = np.zeros((size[1] // MASK_STRIDE, size[0] // MASK_STRIDE), np.uint8)
    to_cells = warp.then(Affine.zoom(1 / MASK_STRIDE, 1 / MASK_STRIDE))
    if masked := [*box_corners(people.boxes[~people.posed]), *ignore_regions]:
        for value, polygons in (1, masked), (0, box_corners(people.boxes[kept])):
            for polygon in polygons:
                cv2.fillPoly(ignored, [to_cells.points(polygon).round().astype(np.int32)], value)

    return Batch(
        images=torch.from_numpy(warp.image(image, size)[None]),
        ignored=torch.from_numpy(ignored[None] > 0),
        annotated=torch.from_numpy(annotated[None, order]),
        owners=torch.zeros(int(kept.sum()), dtype=torch.long),
        joints=torch.from_numpy((joints * labelled[..., None])[kept]).float(),
        labelled=torch.from_numpy(labelled[kept]),
        boxes=torch.from_numpy(boxes[kept]).float(),
        sizes=torch.from_numpy(warp.scale * np.sqrt(people.areas[kept])).float(),
    )
