"""Several label sets as one dataset."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from posearena.datamodules import DataSettings, PoseDataModule
from posearena.errors import InputError
from posearena.formats import read_split, write_annotations
from posearena.formats.images import write_image
from posearena.formats.label_sets import read_sets
from posearena.formats.label_sets.joining import joined, without_places
from posearena.formats.listed import read_listed_image
from posearena.formats.supplement import Supplement
from posearena.structures import COCO, Polygons
from posearena.training.fingerprints import labels_hash


@pytest.fixture
def old(datasets):
    return datasets["coco"]


def exported(folder, labels, shift=0.0, fresh=False, **changes):
    """As a labelling tool saves them: renamed PNG copies, other ids, and the joints reversed."""
    names = np.array([f"frame{row}.png" for row in range(len(labels))])
    for row, name in enumerate(names):
        pixels = read_listed_image(labels, row)
        write_image(folder / name, 255 - pixels if fresh else pixels)
    labels = replace(
        labels,
        images=replace(labels.images, files=names, ids=np.arange(len(labels))),
        people=replace(labels.people, joints=labels.people.joints + shift),
    )
    backwards = labels.skeleton.only(labels.skeleton.joints[::-1])
    write_annotations(path := folder / "labels.json", labels.converted(backwards))
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return path


def by_picture(labels):
    """Each picture's labelled joints, under its pixels."""
    return {
        read_listed_image(labels, row).tobytes(): labels.people_in(row).labelled_joints
        for row in range(len(labels))
    }


def assert_same(labels, expected):
    found = by_picture(labels)
    assert len(labels) == len(expected) and found.keys() == expected.keys()
    for picture, joints in expected.items():
        np.testing.assert_allclose(found[picture], joints, atol=0.01)


def test_a_set_with_no_splits_is_all_trained_on_and_validation_stays(old, tmp_path):
    train, val = (read_split(old, split) for split in ("train", "val"))
    added = exported(tmp_path, some := train.subset(np.arange(12)), fresh=True)
    data = PoseDataModule.from_folder([old, added], DataSettings(crop_size=64, batch_size=40))
    inverted = {(255 - np.frombuffer(k, "u1")).tobytes(): v for k, v in by_picture(some).items()}
    (labels, _), *_ = data.sources
    assert_same(labels, by_picture(train) | inverted)
    assert_same(data.val, by_picture(val))
    assert labels.skeleton == train.skeleton and len(set(labels.images.ids)) == len(labels)
    assert not any("held out" in note for note in labels.notes)
    assert len(next(iter(data.train_dataloader())).images) == 40


def test_the_later_labels_of_a_picture_win_but_never_of_a_validation_picture(old, tmp_path):
    train, val = (read_split(old, split) for split in ("train", "val"))
    again = train.subset(np.array([2, 5, 6]))
    added = exported(tmp_path, joined([again, val.subset(np.arange(4))], train), shift=3)
    corrected = {picture: joints + 3 for picture, joints in by_picture(again).items()}
    labels = read_sets([old, added], "train")
    assert_same(labels, by_picture(train) | corrected)
    assert_same(read_sets([old, added], "val"), by_picture(val))
    notes = "\n".join(labels.notes)
    assert "20 of 23 pictures" in notes and "3 of 7 pictures" in notes and "split has 4" in notes


def test_a_model_labelled_set_is_not_validated_on_while_there_is_another(old, tmp_path):
    train = read_split(old, "train")
    info = {"posearena": Supplement(model_labelled=list(COCO.joints)).plain()}
    added = exported(tmp_path, train.subset(np.arange(10)), fresh=True, info=info)
    assert_same(read_sets([added, old], "val"), by_picture(read_split(old, "val")))
    assert len(read_sets([added, old], "train")) == len(train) + 10
    assert [len(read_sets([added, added], split)) for split in ("train", "val")] == [9, 1]


def test_other_joints_are_refused_by_name(old, datasets):
    with pytest.raises(InputError, match=r"coco has nose, left_eye.*only .*mpii has .*pelvis"):
        read_sets([old, datasets["mpii"]], "train")


def test_an_area_that_all_bodies_share_goes_to_the_added_ones(old, tmp_path):
    train = read_split(old, "train")
    same = replace(train, people=replace(train.people, areas=np.full(len(train.people), 700.0)))
    sets = exported(tmp_path / "a", same), exported(tmp_path / "b", train, fresh=True)
    assert set(read_sets(sets, "train").people.areas) == {700}


def test_moving_one_set_changes_no_hash(old, tmp_path):
    added = exported(tmp_path / "a", read_split(old, "train").subset(np.arange(2)), fresh=True)
    moved = shutil.copytree(added.parent, tmp_path / "far/away") / added.name
    one, other = (without_places(read_sets([old, each], "train")) for each in (added, moved))
    assert labels_hash(one) == labels_hash(other)


def test_joining_keeps_each_pictures_regions_frames_and_labelling(old, datasets):
    plain, video = read_split(old, "val"), read_split(datasets["posetrack"], "val")
    triangle = Polygons(np.array([1]), np.array([0, 3]), np.arange(6.0).reshape(3, 2))
    frames = np.arange(len(video))
    video = replace(video, images=replace(video.images, frames=frames, labelled=frames != 2))
    tables = [replace(each.converted(COCO), ignore_regions=triangle) for each in (plain, video)]
    labels = joined(tables, tables[0])
    assert labels.images.frames.tolist() == [-1] * len(plain) + frames.tolist()
    assert np.setdiff1d(range(len(labels)), labels.labelled_images).tolist() == [len(plain) + 2]
    assert labels.path(len(plain)) == video.path(0) and labels.protocol == "coco"
    for row in range(len(labels)):
        regions = [each.tolist() for each in labels.ignore_regions_in(row)]
        assert regions == [triangle.vertices.tolist()] * (row in (1, len(plain) + 1))
