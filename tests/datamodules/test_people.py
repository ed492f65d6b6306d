"""The crops of a single-person network."""

from dataclasses import replace

import numpy as np
import pytest

from posearena.datamodules.crops import Augmentation, Draw
from posearena.datamodules.people import PersonCrops
from posearena.formats import read_split


def test_a_crop_frames_a_proposal_or_else_the_true_box(datasets):
    labels, still = read_split(datasets["coco"], "train"), Augmentation((1, 1), 0, mirror=False)
    boxes = np.full((len(labels.people), 3, 4), np.nan)
    boxes[0, 0] = np.tile(labels.people.joints[0, 0], 2) + np.repeat([-90, 90], 2)
    proposed = replace(labels, people=replace(labels.people, proposals=boxes))
    plain, crops = (PersonCrops(table, (64, 64), still) for table in (labels, proposed))
    assert crops[Draw(0, 0, (0,))].joints[0, 0].tolist() == pytest.approx([31.5, 31.5])
    assert crops[Draw(0, 1, (0,))].images.equal(plain[Draw(0, 1, (0,))].images)
