"""Which joints are each other's mirror images."""

from dataclasses import replace

import pytest

from posearena.datamodules import PoseDataModule, Source
from posearena.formats import read_split
from posearena.structures import COCO, Skeleton
from posearena.structures.sides import mirror_obstacle
from tests.builders import GERMAN


@pytest.mark.parametrize(
    "pair", ["leftpaw rightpaw", "lheel rheel", "LF_paw RF_paw", "legL1 legR1", "earleft earright"]
)
def test_sides_are_paired_however_they_are_spelt(pair):
    assert Skeleton.from_names(["tail", *pair.split(), "rear"]).mirror.tolist() == [0, 2, 1, 3]


def test_the_labels_show_sides_that_the_names_hide(datasets):
    labels = read_split(datasets["coco"], "train")

    def renamed(names):
        return replace(labels, skeleton=Skeleton.from_names(names))

    assert mirror_obstacle(renamed(["schnauze", *COCO.joints[1:]])) is None
    partly = renamed([*COCO.joints[:11], *GERMAN[11:]])
    assert "links_hip on one side" in mirror_obstacle(partly)
    for other in partly, renamed(GERMAN):
        mixture = PoseDataModule([Source(labels), Source(other)], labels).mixture
        assert [part.mirror for part in mixture.parts] == [None, None]


@pytest.mark.parametrize("dataset", ["coco", "bees"])
def test_real_labels_with_english_sides_are_mirrored(samples, dataset):
    assert mirror_obstacle(read_split(samples / dataset, "train")) is None
