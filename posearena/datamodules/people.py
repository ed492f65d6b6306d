"""Training crops for a single-person network: one person each, framed as a detector would."""

from dataclasses import replace

import numpy as np

from posearena.datamodules.crops import Augmentation, Crops, Draw
from posearena.inference.two_stage import person_regions, region_warp
from posearena.structures import Annotations, People
from posearena.structures.geometry import Affine
from posearena.targets import Batch

BOX_JITTER = 0.06  # How far each edge of a true box strays, as a fraction of the box's side.
PERSON_ZOOM = 0.6  # The power of a scene's zoom that a person's crop has.


class PersonCrops(Crops):
    """A crop of `size` around each labelled person's box, with that person's labels alone."""

    def __init__(
        self, labels: Annotations, size: tuple[int, int], augmentation: Augmentation
    ) -> None:
        super().__init__(labels, size, max(size), augmentation)
        self.images, self.people = self.images[self.people >= 0], self.people[self.people >= 0]

    def _labels(self, subject: int, index: int) -> tuple[People, list[np.ndarray]]:
        person = self.people[subject]
        return self.labels.people[person : person + 1], []

    def _box(self, rng: np.random.Generator, subject: int) -> np.ndarray:
        """The (4,) box that a detector might give for this subject: a proposal, if it has any."""
        people, person = self.labels.people, self.people[subject]
        if people.proposals is not None:
            proposals = people.proposals[person]
            if count := np.isfinite(proposals[:, 0]).sum():
                return proposals[rng.integers(count)].astype(float)
        box = people.boxes[person]
        return box + (rng.normal(0, BOX_JITTER, (2, 2)) * (box[2:] - box[:2])).ravel()

    def _warp(
        self, rng: np.random.Generator, subject: int, size: np.ndarray, mirrored: bool
    ) -> Affine:
        region = person_regions(self._box(rng, subject)[None], self.size)[0]
        zoom, degrees = self.augmentation.draw_zoom(rng), self.augmentation.draw_degrees(rng)
        return region_warp(region, self.size, zoom, degrees, mirrored)


class PeopleAndScenes(Crops):
    """Two crops of one size for each subject: a person's own, and then the scene around them.

    An image with nobody in it gives two scenes, of which the first teaches nothing.
    """

    images_per_draw = 2

    def __init__(
        self,
        labels: Annotations,
        size: tuple[int, int],
        input_size: int,
        augmentation: Augmentation,
    ) -> None:
        super().__init__(labels, size, input_size, augmentation)
        # A box tells a person's scale far better than a picture does.
        low, high = np.power(augmentation.zoom, PERSON_ZOOM).tolist()
        self.alone = PersonCrops(labels, size, replace(augmentation, zoom=(low, high)))

    def keep_pictures(self, capacity: int) -> None:
        super().keep_pictures(capacity)
        self.alone._cache = self._cache

    def __getitem__(self, draw: Draw) -> Batch:
        scene = super().__getitem__(draw._replace(seed=(*draw.seed, 1)))
        return Batch.collate([self.alone[draw] if draw.subject < len(self.alone) else scene, scene])
