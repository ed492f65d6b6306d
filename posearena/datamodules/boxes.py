"""Training crops for a detector, to which a person with no labelled joint is still a person."""

import numpy as np

from posearena.datamodules import DataSettings
from posearena.datamodules.crops import Crops
from posearena.structures import Annotations, People


class BoxCrops(Crops):
    """Scenes that also have the boxes of people without joints: two in five of COCO's."""

    def __init__(self, labels: Annotations, settings: DataSettings) -> None:
        size = settings.crop_size, settings.crop_size
        super().__init__(labels, size, settings.input_size, settings.augmentation)

    def _subjects(self, people: People) -> np.ndarray:
        """One of them stands for an image in which nobody has joints."""
        alone = np.flatnonzero(
            self._boxed(people) & ~np.isin(people.image, people.image[people.posed])
        )
        subjects = people.posed
        subjects[alone[np.unique(people.image[alone], return_index=True)[1]]] = True
        return subjects

    def _boxed(self, people: People) -> np.ndarray:
        has_box = (people.boxes[:, 2:] > people.boxes[:, :2]).all(axis=1)
        return has_box & ~people.crowd & ~people.posed
