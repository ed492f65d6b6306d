"""Training crops for a single-person network: one person each, framed as a detector would."""

import numpy as np

from posearena.datamodules.crops import Augmentation, Crops
from posearena.inference.two_stage import person_regions, region_warp
from posearena.structures import Annotations, People
from posearena.structures.geometry import Affine

BOX_JITTER = 0.06  # How far each edge of a true box strays, as a fraction of the box's side.


class PersonCrops(Crops):
    """A crop of `size` around each labelled person's box, with that person's labels alone."""

    def __init__(
        self, labels: Annotations, size: tuple[int, int], augmentation: Augmentation
    ) -> None:
        super().__init__(labels, size, max(size), augmentation)
        self.images, self.people = self.images[self.people >= 0], self.people[self.people >= 0]

    def _labels(self, subject: int) -> tuple[People, list[np.ndarray]]:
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
