"""Dataset folders as they are published, and as labelling tools export them."""

import zlib

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import find_split, read_split
from posearena.formats.probe import Probe
from posearena.formats.results import read_boxes
from tests.formats import animals
from tests.formats.coco_files import random_truth, save


def lay_out(folder, file, pictures, listed_as="{}", images=3, seed=0):
    truth = random_truth(seed, images)
    (folder / pictures).mkdir(parents=True, exist_ok=True)
    for image in truth["images"]:
        name = f"{seed}_{image['file_name']}"
        (folder / pictures / name).touch()
        image["file_name"] = listed_as.format(name)
    save(folder / file, truth)
    return truth


@pytest.mark.parametrize(
    ("file", "pictures", "listed_as", "words"),
    [
        ("annotations/person_keypoints_{}2017.json", "{}2017", "{}", "train val"),
        ("annotations/person_keypoints_{}2017.json", "images/{}2017", "{}", "train val"),
        ("annotations/person_keypoints_{}.json", "images/{}", "{}", "Train Validation"),
        ("{}/annotations/person_keypoints_default.json", "{}/images/default", "{}", "train val"),
        ("{}/_annotations.coco.json", "{}", "{}", "train valid"),
        ("{}/result.json", "{}/images", "images\\{}", "train val"),
        ("{}/result.json", "{}/images", "../../media/upload/1/{}", "train val"),
        ("json/crowdpose_{}.json", "images", "{}", "train val"),
        ("ochuman_coco_format_{}_range_0.00_1.00.json", "images", "{}", "train val"),
        ("{}.json", "images", "{}", "train val"),
    ],
)
def test_each_layout_gives_both_splits_with_their_pictures(
    tmp_path, file, pictures, listed_as, words
):
    for count, word in enumerate([*words.split(), "trainval", "test"], 2):
        lay_out(tmp_path, file.format(word), pictures.format(word), listed_as, count, seed=count)
    if "2017" in file:
        save(tmp_path / "annotations" / "instances_train2017.json", {})
    for count, split in enumerate(["train", "val"], 2):
        truth = read_split(tmp_path, split)
        assert [truth.path(row).is_file() for row in range(len(truth))] == [True] * count


@pytest.mark.parametrize(
    ("file", "pictures"),
    [("annotations/person_keypoints_default.json", "images/default"), ("result.json", "images")],
)
def test_an_export_without_splits_holds_out_a_tenth(tmp_path, file, pictures):
    whole = lay_out(tmp_path, file, pictures, images=30)
    train, val = (read_split(tmp_path, split) for split in ("train", "val"))
    assert (len(train), len(val)) == (27, 3)
    assert {*train.images.ids, *val.images.ids} == {image["id"] for image in whole["images"]}
    assert len(train.people) + len(val.people) == len(whole["annotations"])
    assert "3 of their pictures are held out" in val.notes[-1]


def test_a_missing_split_is_none_and_an_ambiguous_one_is_refused(tmp_path):
    lay_out(tmp_path, "annotations/train_old.json", "images")
    lay_out(tmp_path, "annotations/train_new.json", "images")
    with pytest.raises(InputError, match=r"train_new.json and annotations/train_old.json"):
        find_split(Probe(tmp_path), "train")
    lay_out(tmp_path / "other", "annotations/val.json", "images")
    assert find_split(Probe(tmp_path / "other"), "train") is None


def test_the_real_validation_split(samples):
    truth = read_split(samples / "coco", "val")
    boxes = read_boxes(samples / "coco/results/val_person_boxes.json", truth)
    assert (len(truth), len(truth.people), truth.people.posed.sum()) == (538, 2213, 1354)
    assert (truth.root, truth.notes) == (samples / "coco" / "val", ())
    assert sum(map(len, boxes)) == 17028


def test_frames_of_a_video_are_held_out_together(tmp_path):
    truth = animals.labels(pictures=4)
    clips, truth["annotations"], truth["images"] = truth["annotations"], [], []
    for number in range(200):
        clip, frame = divmod(number, 50)
        truth["images"].append({"id": number, "file_name": f"clip{clip}_{frame}.png"})
        truth["annotations"] += [
            result | {"image_id": number, "area": 3000}
            for result in animals.results({"annotations": clips[6 * clip :][:6]}, off=frame)
        ]
    save(tmp_path / "annotations.json", truth)
    held_out = read_split(tmp_path, "val").images.ids
    assert np.diff(held_out).tolist() == [1] * 19
    truth["images"] += [{"id": 200 + n, "file_name": f"clip3_{50 + n}.png"} for n in range(5)]
    save(tmp_path / "annotations.json", truth)
    assert len(np.intersect1d(read_split(tmp_path, "val").images.ids, held_out)) >= 15


def test_unlike_pictures_are_held_out_by_their_names_alone(tmp_path):
    truth = animals.labels(pictures=30)
    save(tmp_path / "annotations.json", truth)
    names = sorted((image["file_name"].encode() for image in truth["images"]), key=zlib.crc32)
    assert {name.encode() for name in read_split(tmp_path, "val").images.files} == {*names[:3]}


def test_augmented_copies_of_a_picture_are_on_one_side(tmp_path):
    truth = random_truth(0, 40)
    for n, image in enumerate(truth["images"]):
        image["file_name"] = f"ant{n // 3}_jpg.rf.{zlib.crc32(bytes(n)):x}.jpg"
    save(tmp_path / "train/_annotations.coco.json", truth)
    train, val = (
        {name.partition("_")[0] for name in read_split(tmp_path, split).images.files}
        for split in ("train", "val")
    )
    assert (len(train), len(val), len(train | val)) == (12, 2, 14)


@pytest.mark.parametrize("files", [["annotations.json"], ["train.json", "val.json"]])
def test_a_detectors_descriptions_beside_coco_files_are_passed_over(tmp_path, files):
    for file in files:
        lay_out(tmp_path, file, "images")
    for name in "boxes", "masks":
        (tmp_path / f"{name}.yaml").write_text("names: [ant]")
    assert read_split(tmp_path, "val").format == "coco"
