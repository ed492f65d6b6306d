import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import Image

from posearena import InputError
from posearena.formats import read_annotations, read_results, read_split, yolo
from posearena.formats.images import read_image
from posearena.formats.images.header import upright_size
from posearena.formats.origins import Origin, Place
from posearena.metrics import evaluate
from posearena.structures import COCO
from tests.formats.tool_exports import assert_same, picture, varied_labels

LINE = "0 0.3 0.5 0.4 0.6 0.1 0.2 2 0.5 0.8 1 0 0 0"
JOINTS = [[20, 20], [100, 80], [np.nan, np.nan]]
USUAL = {"train": "images/train", "val": "images/val"}


def dataset(folder, keys=USUAL, layout="{kind}/{split}", line=LINE, counts=None):
    """Three pictures for training and two for validation, each with the line."""
    for split, count in (counts or {"train": 3, "val": 2}).items():
        images, labels = (folder / layout.format(kind=k, split=split) for k in ("images", "labels"))
        labels.mkdir(parents=True, exist_ok=True)
        for n in range(count):
            picture(images / f"{split}{n}.png")
            (labels / f"{split}{n}.txt").write_text(line + "\n")
    if keys is not None:
        content = {"kpt_shape": [3, 3], "names": ["ant"]} | keys
        (folder / "data.yaml").write_text(yaml.safe_dump(content))
    return folder


def names(folder, split):
    table = read_split(folder, split)
    return [table.path(row).stem for row in range(len(table))]


@pytest.mark.parametrize(
    ("keys", "layout"),
    [
        (USUAL, "{kind}/{split}"),
        (USUAL | {"path": "/home/other/ants"}, "{kind}/{split}"),
        (USUAL | {"path": "C:\\Users\\other\\ants"}, "ants/{kind}/{split}"),
        ({"train": "../train/images", "val": "../val/images"}, "{split}/{kind}"),
        ({"train": "/content/train/images", "val": "D:\\ants\\val\\images\\"}, "{split}/{kind}"),
        ({"train": ["train"], "validation": ["val"]}, "{split}/{kind}"),
        ({"train": "train", "val": "val"}, "{split}"),
        ({}, "{kind}/{split}"),
        (None, "{split}/{kind}"),
    ],
)
def test_every_layout_gives_the_same_labels(tmp_path, keys, layout):
    dataset(tmp_path, keys, layout)
    assert names(tmp_path, "train") == ["train0", "train1", "train2"]
    val = read_annotations(tmp_path)
    assert (val.format, len(val)) == ("yolo", 2)
    np.testing.assert_array_equal(val.people.labelled_joints, [JOINTS] * 2)
    assert val.people.visibility.tolist() == [[2, 1, 0]] * 2
    assert val.people.boxes.tolist() == [[20, 20, 100, 80]] * 2


def test_cvats_export_has_lists_subsets_and_track_ids(tmp_path):
    keys = {"path": ".", "Train": "Train.txt", "Validation": "Validation.txt"}
    dataset(tmp_path, keys, line=f"{LINE} 7")
    (tmp_path / "Train.txt").write_text("data/images/train/train1.png\n./images/train/train0.png")
    (tmp_path / "Validation.txt").write_text("data/images/val/val1.png\r\n")
    assert names(tmp_path / "data.yaml", "train") == ["train0", "train1"]
    assert names(tmp_path, "val") == ["val1"]
    assert not any("no picture" in note for note in read_annotations(tmp_path).notes)
    (tmp_path / "images/val/val1.png").unlink()
    with pytest.raises(InputError, match=r"Validation\.txt: line 1 lists data/images/val/val1"):
        read_annotations(tmp_path)


def test_label_studios_export_has_no_yaml(tmp_path):
    dataset(tmp_path, None, "{kind}")
    (tmp_path / "classes.txt").write_text("ant\n")
    category = {"id": 0, "name": "ant", "keypoints": ["head", "gaster", "waist"]}
    (tmp_path / "notes.json").write_text(json.dumps({"categories": [category]}))
    train = read_split(tmp_path, "train")
    assert (len(train), train.noun, train.skeleton.joints[1]) == (4, "ant", "gaster")


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({"train": "images/train"}, (2, 1)),
        ({"train": "images/train", "val": "./images/train/"}, (2, 1)),
        ({"train": "images/train", "val": "linked"}, (2, 1)),
        ({"train": "images/train", "val": "images"}, (4, 1)),
        ({"train": "images", "val": "images/val"}, (3, 2)),
        ({"train": "images/train", "val": None, "test": "images/val"}, (3, 2)),
        ({"train": "../images/train", "val": "../valid/images", "roboflow": {}}, (2, 1)),
    ],
)
def test_no_picture_is_in_both_splits(tmp_path, keys, sizes):
    dataset(tmp_path, keys)
    (tmp_path / "linked").symlink_to("images/train")
    train, val = names(tmp_path, "train"), names(tmp_path, "val")
    assert (len(train), len(val)) == sizes
    assert not set(train) & set(val)


def test_background_boxes_and_strays(tmp_path):
    dataset(tmp_path, USUAL | {"names": {0: "ant", 1: "crumb"}}, counts={"val": 4})
    labels = tmp_path / "labels/val"
    (labels / "val0.txt").write_bytes(b"\xef\xbb\xbf0\t.5 .5 .2 .2\r\n\r\n1 .5 .5 .1 .1\r\n")
    (labels / "val1.txt").write_text("")
    (labels / "val2.txt").rename(labels / "lost.txt")
    val = read_annotations(tmp_path)
    assert (len(val), val.people.image.tolist()) == (4, [0, 3])
    assert val.people.posed.tolist() == [False, True]
    assert "lost.txt" in " ".join(val.notes)


def test_two_values_for_a_joint(tmp_path):
    line = "0 0.3 0.5 0.4 0.6 0.1 0.2 0.5 0.8 0 0 -1 -1"
    people = read_annotations(dataset(tmp_path, USUAL | {"kpt_shape": [4, 2]}, line=line)).people
    np.testing.assert_array_equal(people.labelled_joints[0], [*JOINTS, JOINTS[2]])


def test_names_sigmas_and_sides(tmp_path):
    def skeleton(category=None, **keys):
        return read_annotations(dataset(tmp_path, USUAL | keys), category).skeleton

    stated = skeleton(kpt_names={0: ["a", "b", 3]}, kpt_oks_sigmas=[1, 2, 3], flip_idx=[2, 1, 0])
    assert (stated.joints, stated.sigmas) == (("a", "b", "3"), (1, 2, 3))
    assert stated.mirror.tolist() == [2, 1, 0]
    assert skeleton(kpt_names=["a", "b", "c"]).joints == ("a", "b", "c")
    assert skeleton(flip_idx=[0, 1, 2]).mirror_obstacle
    assert skeleton(flip_idx=[1, 2, 0]).mirror_obstacle
    two = {"names": ["ant", "bee"], "kpt_names": {0: ["a", "b"], 1: ["c", "d", "e"]}}
    assert skeleton("ant", **two).joints == ("a", "b")
    with pytest.raises(InputError, match=r"'ant' and 'bee'.*--category"):
        skeleton(**two)


@pytest.mark.parametrize(("name", "is_human"), [("person", True), ("zebra", False)])
def test_seventeen_joints_are_cocos_only_for_people(tmp_path, name, is_human):
    dataset(tmp_path, USUAL | {"kpt_shape": [17, 3], "names": [name]}, line=LINE + " .2 .3 2" * 14)
    assert (read_annotations(tmp_path).skeleton.joints == COCO.joints) == is_human


@pytest.mark.parametrize(
    ("keys", "line", "message"),
    [
        ({}, LINE[:-4], r"val0\.txt: line 1 has 12 numbers, but 3 joints"),
        ({}, f"{LINE}\n{LINE} 1", "line 2 has 15 numbers"),
        ({}, f"{LINE}\n{LINE.replace('.', ',')}", "line 2 has '0,3'"),
        ({}, LINE.replace("0.8", "80"), "fractions"),
        ({}, f"4{LINE[1:]}", "class with no name"),
        ({}, f"0.5{LINE[1:]}", "whole number"),
        ({"val": "images/vall"}, LINE, "found no images/vall"),
        ({"kpt_shape": [3, 4]}, LINE, "kpt_shape"),
        ({"kpt_names": ["a"]}, LINE, "names 1 joint"),
        ({"kpt_shape": None}, "0 .5 .5 .2 .2", "detection dataset"),
        ({"kpt_shape": None}, f"0{' .1' * 6}\n0{' .2' * 10}", "segmentation dataset"),
    ],
)
def test_faults_are_named(tmp_path, keys, line, message):
    with pytest.raises(InputError, match=message):
        read_annotations(dataset(tmp_path, USUAL | keys, line=line))


@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
def test_a_headers_size_is_the_loaders(tmp_path, ending):
    for orientation in range(9):
        exif = Image.Exif()
        exif.update({0x010F: "maker"} | ({0x0112: orientation} if orientation else {}))
        exif.endian = "<>"[orientation % 2]
        path = picture(tmp_path / f"a.{ending}", (40, 24), exif=exif, progressive=orientation > 6)
        assert upright_size(str(path)) == read_image(path).shape[1::-1]


def test_fractions_are_of_the_upright_picture(tmp_path):
    dataset(tmp_path)
    (tmp_path / "images/val/val0.png").unlink()
    (exif := Image.Exif())[0x0112] = 6
    picture(tmp_path / "images/val/val0.JPG", (100, 200), exif=exif)
    np.testing.assert_array_equal(read_annotations(tmp_path).people.labelled_joints, [JOINTS] * 2)


def test_many_files_are_read_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(yolo.lines, "_FILES_AT_ONCE", 2)
    dataset(tmp_path, counts={"val": 5})
    picture(tmp_path / "images/val/val4.png", (400, 100))
    people = read_annotations(tmp_path).people
    assert (people.image.tolist(), people.joints[:, 0, 0].tolist()) == (
        [*range(5)],
        [20] * 4 + [40],
    )


@pytest.mark.parametrize(
    ("joints", "extras", "score", "track"),
    [
        (".1 .2 .9 .5 .8 .7 0 0 .1", "", 0.8, None),
        (".1 .2 .9 .5 .8 .7 0 0 .1", "0.25", 0.25, None),
        (".1 .2 .9 .5 .8 .7 0 0 .1", "4", 0.8, [4]),
        (".1 .2 .9 .5 .8 .7 0 0 .1", "0.25 1", 0.25, [1]),
        (".1 .2 .5 .8 0 0", "0.25", 0.25, None),
    ],
)
def test_saved_text_is_results(tmp_path, joints, extras, score, track):
    truth = read_annotations(dataset(tmp_path / "ants"))
    (tmp_path / "run/labels").mkdir(parents=True)
    assert [len(each) for each in read_results(tmp_path / "run", truth)] == [0, 0]
    (tmp_path / "run/labels/val1.txt").write_text(f"0 .3 .5 .4 .6 {joints} {extras}\n")
    for folder in "run", "run/labels":
        none, found = read_results(tmp_path / folder, truth)
        np.testing.assert_allclose(found.joints, [JOINTS])
        assert (len(none), found.scores.tolist()) == (0, [pytest.approx(score)])
        assert (None if found.track_ids is None else found.track_ids.tolist()) == track


def test_saved_text_counts_a_videos_frames_from_1(tmp_path):
    truth = read_annotations(dataset(tmp_path / "ants"))
    frames = replace(truth.images, files=np.array(["nest.mp4"] * 2), frames=np.array([3, 4]))
    for name in "nest_2", "nest_4":
        (tmp_path / f"{name}.txt").write_text(LINE)
    assert [len(each) for each in read_results(tmp_path, replace(truth, images=frames))] == [1, 0]
    (tmp_path / "nest_2.txt").write_text("0 .5 .5 .2 .2")
    with pytest.raises(InputError, match="a detector"):
        read_results(tmp_path, truth)


def test_a_written_folder_moves_and_keeps_every_label(tmp_path):
    labels = varied_labels(tmp_path / "coco")
    yolo.Yolo().write_dataset(tmp_path / "out", {"train": labels, "val": labels})
    moved = shutil.move(tmp_path / "out", tmp_path / "moved")
    assert_same(read_split(moved, "train"), labels)
    content = yaml.safe_load((moved / "data.yaml").read_text())
    assert (content["flip_idx"], content["kpt_shape"]) == ([0, 2, 1, 3], [4, 3])
    assert evaluate(tmp_path / "coco/labels.json", moved).metrics["ap"] == pytest.approx(100)


def test_written_numbers_are_fractions(tmp_path, capsys):
    labels = read_annotations(dataset(tmp_path / "ants"))
    labels.people.joints[0, 0] = -30, 20
    labels.people.boxes[0] = -300, 0, 100, 90
    yolo.Yolo().write_dataset(tmp_path / "out", {"train": labels})
    numbers = np.loadtxt(tmp_path / "out/labels/train/val0.txt")
    assert numbers.tolist() == [0, 0.25, 0.45, 0.5, 0.9, 0, 0, 0, 0.5, 0.8, 1, 0, 0, 0]
    assert "1 joint outside" in capsys.readouterr().err


def test_the_command_line_takes_a_yaml_of_any_name_and_runs_nothing(cli, tmp_path):
    script = f"open({str(tmp_path / 'ran')!r}, 'w')"
    path = (dataset(tmp_path, USUAL | {"download": script}) / "data.yaml").rename(
        tmp_path / "a.yml"
    )
    splits = json.loads(cli("data", "check", path, "--json").stdout)["splits"]
    assert {name: each["people"] for name, each in splits.items()} == {"train": 3, "val": 2}
    scores = json.loads(cli("evaluate", tmp_path, tmp_path / "labels/val", "--json").stdout)
    assert scores["metrics"]["ap"] == pytest.approx(100)
    shutil.rmtree(tmp_path / "images")
    assert "found no images/" in cli("data", "check", path, fails=True).stderr
    assert not (tmp_path / "ran").exists()


def test_an_empty_yaml_is_not_passed_over(tmp_path):
    (dataset(tmp_path) / "data.yaml").write_text("")
    with pytest.raises(InputError, match=r"data\.yaml"):
        read_annotations(tmp_path)


def test_a_list_of_classes_is_no_label_file_unless_a_picture_has_its_name(tmp_path):
    dataset(tmp_path)
    (tmp_path / "labels/val/classes.txt").write_text("ant\n")
    (tmp_path / "labels/val/labels.txt").write_text(LINE)
    picture(tmp_path / "images/val/labels.png")
    labels = read_split(tmp_path, "val")
    assert len(labels.people) == 3 and not any("no picture" in note for note in labels.notes)
    assert list(map(len, read_results(tmp_path / "labels/val", labels))) == [1, 1, 1]


def test_tracks_that_are_written_as_labels_are_said_to_lose_their_ids(tmp_path, capsys):
    labels = read_split(dataset(tmp_path / "data"), "val")
    origin = Origin(labels.skeleton, tmp_path, False, tracked=True)
    poses = replace(labels.people_in(0).as_poses(), track_ids=np.array([7]))
    with yolo.Yolo().pose_writer(tmp_path / "out", origin) as write:
        write(Place(0, labels.path(0), (200, 100)), poses)
    assert "cannot hold the track ids" in capsys.readouterr().err
    assert len(read_annotations(tmp_path / "out").people) == 1
