import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

import posearena
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.formats import read_annotations, read_split, read_splits
from posearena.formats.details import Detail, losses
from posearena.formats.images import write_image
from posearena.formats.label_output import LABEL_FORMATS
from posearena.formats.listed import read_listed_image
from posearena.formats.supplement import is_model_labelled
from tests.formats.animals import HEIGHT, WIDTH, labels
from tests.formats.coco_files import save


@pytest.fixture(scope="module")
def fish(tmp_path_factory):
    """With hidden and unlabelled joints, a picture of background, one area and its own sigmas."""
    folder = tmp_path_factory.mktemp("fish")
    for seed, split in enumerate(("train", "val")):
        truth = labels(bodies=3, pictures=3, seed=seed)
        truth["categories"][0]["sigmas"] = [0.05, 0.1, 0.1, 0.2]
        del truth["annotations"][-3:]
        for body in truth["annotations"]:
            body["area"] = 2500
        truth["annotations"][0]["keypoints"][5] = 1
        truth["annotations"][1]["keypoints"][3:6] = 0, 0, 0
        for shade, image in enumerate(truth["images"]):
            image["file_name"] = f"{split}-{shade}.png"
            pixels = np.full((HEIGHT, WIDTH, 3), 100 * seed + 20 * shade, np.uint8)
            write_image(folder / "images" / image["file_name"], pixels)
        save(folder / f"{split}.json", truth)
    return folder


def by_picture(truth):
    """Each picture's people from left to right, under its shade."""
    people = ((row, truth.people_in(row)) for row in range(len(truth)))
    return {
        round(read_listed_image(truth, row).mean()): own[own.joints[:, 0, 0].argsort()]
        for row, own in people
    }


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_a_round_trip_keeps_every_label_and_all_that_the_format_claims(fish, tmp_path, format):
    notes = posearena.convert(fish, tmp_path / "made", format)
    shutil.move(tmp_path / "made", tmp_path / "moved")
    posearena.convert(tmp_path / "moved", tmp_path / "back", "coco")
    held = LABEL_FORMATS[format].holds
    for split in "train", "val":
        original, back = read_split(fish, split), read_split(tmp_path / "back", split)
        assert back.skeleton.joints == original.skeleton.joints
        assert Detail.SUPPLEMENT not in held or back.skeleton == original.skeleton
        found = by_picture(back)
        for shade, wanted in by_picture(original).items():
            if not len(wanted) and Detail.BACKGROUND not in held:
                continue
            people = found[shade]
            np.testing.assert_allclose(people.labelled_joints, wanted.labelled_joints, atol=1e-3)
            for detail, field in (
                (Detail.HIDDEN, "visibility"),
                (Detail.BOXES, "boxes"),
                (Detail.SUPPLEMENT, "areas"),
            ):
                if detail in held:
                    np.testing.assert_allclose(
                        getattr(people, field), getattr(wanted, field), atol=1e-3
                    )
    assert ("1 joint is hidden" in " ".join(notes)) == (Detail.HIDDEN not in held)


def test_the_command_says_what_is_lost_and_pycocotools_opens_the_rest(cli, tmp_path):
    scenes = Scenes(train=4, val=4, size=(64, 48), frames=4, people=(2, 2))
    generate(tmp_path / "clips", "posetrack18", scenes)
    said = cli("data", "convert", tmp_path / "clips", tmp_path / "coco", "--format", "coco").stderr
    truth = read_split(tmp_path / "clips", "val")
    assert f"val: coco cannot hold {len(truth.people)} head boxes" in said
    opened = COCO(tmp_path / "coco/annotations/person_keypoints_val.json")
    assert len(opened.imgs) == len(truth.labelled_images)
    assert [body["track_id"] for body in opened.anns.values()] == truth.people.track_ids.tolist()


def test_one_file_names_the_pictures_where_they_are(fish, tmp_path):
    posearena.convert(fish / "val.json", tmp_path / "deep/copy.json")
    copy, original = read_annotations(tmp_path / "deep/copy.json"), read_split(fish, "val")
    assert copy.path(2).resolve() == original.path(2).resolve() and copy.noun == "fish"
    assert [path.name for path in tmp_path.rglob("*.*")] == ["copy.json"]


def test_a_folder_with_no_splits_fits_one_file_and_one_with_splits_does_not(fish, tmp_path):
    shutil.copytree(fish / "images", tmp_path / "whole/images")
    shutil.copy(fish / "train.json", tmp_path / "whole/annotations.json")
    posearena.convert(tmp_path / "whole", tmp_path / "all.json")
    joints = read_annotations(tmp_path / "all.json").people.joints
    np.testing.assert_array_equal(joints, read_split(fish, "train").people.joints)
    with pytest.raises(InputError, match="Give a folder for both"):
        posearena.convert(fish, tmp_path / "both.json")


def test_pictures_of_one_name_stay_apart(tmp_path, capsys):
    truth = labels(pictures=3)
    for shade, name in enumerate(["a/0.png", "b/0.png", "c/a/0.png"]):
        truth["images"][shade]["file_name"] = name
        write_image(tmp_path / name, np.full((HEIGHT, WIDTH, 3), shade, np.uint8))
    posearena.convert(save(tmp_path / "all.json", truth), tmp_path / "out", "coco")
    copy = read_annotations(tmp_path / "out/annotations/person_keypoints_train.json")
    assert [read_listed_image(copy, row).max() for row in range(3)] == [0, 1, 2]
    assert (
        "b/0.png" not in copy.images.files and "3 pictures are renamed" in capsys.readouterr().err
    )


def test_each_body_keeps_its_category(cli, fish, tmp_path):
    truth = json.loads((fish / "val.json").read_text())
    truth["categories"].append(truth["categories"][0] | {"id": 9, "name": "eel"})
    truth["annotations"][4]["category_id"] = 9
    posearena.convert(save(tmp_path / "two.json", truth), tmp_path / "both.json")
    assert [body["category_id"] for body in COCO(tmp_path / "both.json").anns.values()][3:] == [
        1,
        9,
        1,
    ]
    posearena.convert(tmp_path / "two.json", tmp_path / "eels.json", category="Eel")
    eels = read_annotations(tmp_path / "eels.json")
    assert eels.nouns == "eels" and len(eels.people) == 1
    shutil.copytree(fish / "images", tmp_path / "images")
    check = "data", "check", tmp_path / "two.json", "--sheet", tmp_path / "sheet.jpg"
    assert "1 eel with joints" in cli(*check, "--category", "eel").stdout


def test_nothing_is_overwritten_or_left_half_written(fish, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/labels.json").write_text("corrected")
    broken = shutil.copytree(fish, tmp_path / "broken")
    (broken / "images/val-1.png").unlink()
    before = sorted(tmp_path.rglob("*"))
    for source, out, format, message in (
        (fish, "mine", "coco", "new or empty folder"),
        (fish / "val.json", "mine/labels.json", None, "never overwritten"),
        (fish, "new", None, "--format is one of"),
        (fish, "new.txt", "coco", "leave out the ending"),
        (broken, "new", "coco", "val-1.png"),
    ):
        with pytest.raises((InputError, FileNotFoundError), match=message):
            posearena.convert(source, tmp_path / out, format)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_format_that_holds_only_joints_is_said_to_lose_the_rest(fish):
    truth = read_splits(fish)["val"]
    truth = replace(truth, people=replace(truth.people, crowd=np.arange(6) == 5))
    assert losses(truth, Detail(0)) == [
        "that 1 joint is hidden",
        "1 crowd region",
        "the areas, which OKS depends on",
        "the sigmas and flip pairs",
        "1 picture of background",
    ]
    assert losses(truth, ~Detail(0)) == []


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_a_models_labels_stay_marked_as_such(fish, tmp_path, format):
    labels = read_split(fish, "val")
    marked = replace(labels, model_labelled=labels.skeleton.joints)
    LABEL_FORMATS["coco"].write_labels(tmp_path / "marked.json", marked)
    posearena.convert(tmp_path / "marked.json", tmp_path / "out", format)
    assert is_model_labelled(read_annotations(tmp_path / "out"))


def test_only_a_test_split_is_said_to_be_left_behind(fish, tmp_path):
    posearena.convert(fish, source := tmp_path / "yolo", "yolo")
    (source / "images/contest.png").touch()
    assert "not converted" not in posearena.convert(source, tmp_path / "one", "coco")[-1]
    (source / "images/test").mkdir()
    notes = posearena.convert(source / "data.yaml", tmp_path / "two", "coco")
    assert "images/test is not converted" in notes[-1]


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_joints_keep_the_names_that_the_labeller_gave_them(fish, tmp_path, format):
    truth = json.loads((fish / "val.json").read_text())
    truth["categories"][0]["keypoints"] = ["Snout", "finL", "fin <R>", "=tail"]
    for image in truth["images"]:
        image["file_name"] = str(fish / "images" / image["file_name"])
    posearena.convert(source := save(tmp_path / "a.json", truth), tmp_path / "out", format)
    skeleton = read_annotations(tmp_path / "out").skeleton
    assert skeleton == read_annotations(source).skeleton
    assert skeleton.spelled == ("Snout", "finL", "fin <R>", "tail")  # No formula for a spreadsheet.


@pytest.mark.parametrize(("format", "library"), [("sleap", "sleap_io"), ("dlc", "tables")])
def test_a_missing_extra_is_told_before_any_work(tmp_path, monkeypatch, format, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"posearena\[{format}\]"):
        posearena.convert(tmp_path / "unread", tmp_path / "out", format)
