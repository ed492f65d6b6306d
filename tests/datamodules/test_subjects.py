"""Who gets a crop, at what scale, and whose boxes it holds."""

from dataclasses import replace

import numpy as np
import pytest

from posearena.datamodules import Augmentation, DataSettings
from posearena.datamodules.boxes import BoxCrops
from posearena.datamodules.crops import Crops, Draw
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split
from posearena.formats.regions import views
from posearena.targets.boxes import judged, match

STILL = Augmentation(zoom=(1, 1), degrees=0, shift=0, mirror=False, colour=0)
WHOLE = DataSettings(input_size=128, crop_size=128, augmentation=STILL)


@pytest.fixture(scope="module")
def labels(scenes):
    return read_split(scenes, "train").subset(np.arange(12))


def without_joints(labels, who):
    visibility = labels.people.visibility * ~who[:, None]
    return replace(labels, people=replace(labels.people, visibility=visibility))


def test_empty_images_take_a_tenth_of_the_crops_and_all_have_their_turn(labels):
    sparse = replace(labels, people=labels.people[labels.people.image == 0][:1])
    crops = Crops(sparse, (32, 32), 64, STILL)
    assert crops.people.tolist() == [0, -1]
    seen = []
    crops._labels = lambda subject, index: seen.append(index) or (sparse.people_in(index), [])
    for seed in range(80):
        crops[Draw(0, 1, (seed,))]
    assert set(seen) == set(range(1, 12))
    some = replace(labels, people=labels.people[labels.people.image < 7])
    assert len(some.people) > 9 and (Crops(some, (32, 32), 64, STILL).people < 0).mean() < 0.17


def test_a_detector_learns_people_without_joints_but_no_crowd(labels):
    image = np.bincount(labels.people.image).argmax()
    here = labels.people.image == image
    bare = without_joints(labels, here)
    assert image not in Crops(bare, (128, 128), 128, STILL).images
    (subject,) = np.flatnonzero((crops := BoxCrops(bare, WHOLE)).images == image)
    crop = crops[Draw(0, subject, (0,))]
    assert len(crop.boxes) == here.sum() and not crop.labelled.any()

    # Their boxes are positive, and a box that misses one is negative, though both are masked.
    beside = crop.boxes + (crop.boxes[:, 2:] - crop.boxes[:, :2]).repeat(1, 2) * 0.3
    for boxes, positive in (crop.boxes, True), (beside, False):
        matches = match(crop.padded(9), boxes)
        assert ((matches.overlaps > 0.99) == positive).all() and judged(crop, boxes, matches).all()
    # A labelled neighbour lifts no mask.
    posed = crop._replace(labelled=~crop.labelled)
    assert not judged(posed, crop.boxes, match(posed, crop.boxes)).any()

    crowded = replace(bare, people=replace(bare.people, crowd=here))
    assert image not in BoxCrops(crowded, WHOLE).images


def test_on_mpii_a_person_has_one_height_in_training_and_in_testing(tmp_path):
    generate(tmp_path, "mpii", Scenes(1, 1, size=(128, 96), people=(2, 2)))
    group = read_split(tmp_path, "val")
    crops = Crops(group, (64, 64), 64, replace(STILL, person_height=0.5))
    scales = [crops._warp(np.random.default_rng(0), n, np.array([128, 96]), False) for n in (0, 1)]
    assert np.mean([32 / warp.scale for warp in scales]) == pytest.approx(views(group)[0, 4])
