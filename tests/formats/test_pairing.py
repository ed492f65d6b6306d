"""Results meet the pictures that they were made for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_results, read_split, write_results
from posearena.formats.kinds import of_category
from posearena.formats.records import Records, listed_images
from posearena.formats.results.pairing import paired
from posearena.metrics import evaluate
from posearena.structures import Category, Skeleton
from tests.formats.animals import JOINTS, SHAPE, labels, results, scored
from tests.formats.coco_files import save

FISH = Skeleton.from_names(JOINTS)


def named(truth, spell=str):
    """Exact results with their pictures' names, and with ids that are other pictures'."""
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    return [
        result
        | {"image_id": 101 - result["image_id"], "file_name": spell(names[result["image_id"]])}
        for result in results(truth)
    ]


@pytest.mark.parametrize(
    "spell", [str, "C:\\frames\\{}".format, lambda name: name.replace(".png", ".jpg")]
)
def test_a_file_name_outweighs_an_id(tmp_path, spell):
    truth = labels()
    assert scored(tmp_path, truth, named(truth, spell)).metrics["ap"] == pytest.approx(100)


def test_results_for_other_pictures_are_refused_although_their_ids_are_listed(tmp_path):
    truth = labels()
    with pytest.raises(InputError, match=r"for image 'other_tank0\.png', which the annotations"):
        scored(tmp_path, truth, named(truth, "other_{}".format))


def test_a_name_in_two_folders_needs_a_true_id(tmp_path):
    truth = labels()
    for image in truth["images"]:
        image["file_name"] = f"day{image['id']}/frame.png"
    found = [result | {"file_name": "frame.png"} for result in results(truth)]
    assert scored(tmp_path, truth, found).metrics["ap"] == pytest.approx(100)
    with pytest.raises(InputError, match=r"2 of the annotations' pictures could be its 'frame"):
        scored(tmp_path, truth, [result | {"image_id": 50} for result in found[6:]])
    in_folders = named(truth, "/mnt/{}".format)
    assert scored(tmp_path, truth, in_folders).metrics["ap"] == pytest.approx(100)
    with pytest.raises(InputError, match="do not list"):
        scored(tmp_path, truth, named(truth, lambda name: name.replace("day", "night")))


def test_ids_that_are_really_file_names_are_refused_and_true_ones_are_not(tmp_path):
    truth = labels()
    for image in truth["images"]:
        image["file_name"] = f"{101 - image['id']:06}.png"
    assert scored(tmp_path, truth, results(truth)).metrics["ap"] == pytest.approx(100)
    by_stem = [result | {"image_id": 101 - result["image_id"]} for result in results(truth)]
    with pytest.raises(InputError, match="numbers in the pictures' file names"):
        scored(tmp_path, truth, by_stem)


def test_an_unsplit_export_takes_results_for_all_its_pictures(tmp_path):
    truth = labels(pictures=20)
    save(tmp_path / "export/_annotations.coco.json", truth)
    scores = evaluate(tmp_path / "export", save(tmp_path / "export/val.json", results(truth)))
    assert scores.metrics["ap"] == pytest.approx(100) and "2 of their pictures" in scores.notes[0]


def test_one_splits_folder_is_scored_whole(tmp_path):
    truth = labels(pictures=20)
    for split in "train", "valid":
        save(tmp_path / split / "_annotations.coco.json", truth)
    half = save(tmp_path / "r.json", results(truth)[:60])
    assert evaluate(tmp_path / "valid", half).metrics["ar"] == pytest.approx(50)
    assert len(read_split(tmp_path / "train", "train")) == 18


def toolmade(files, frames=None, categories=(Category(0, "fish"),), kinds=None):
    """Labels as a labelling tool's reader gives them: one fish in each picture, no two alike."""
    joints = SHAPE + 100.0 * np.arange(1, len(files) + 1)[:, None, None]
    known = {} if frames is None else {"frames": np.array(frames)}
    records = Records.of(range(len(files)), joints, category=np.array(kinds or [0] * len(files)))
    return records.as_labels(FISH, listed_images(files, **known), Path("lab"), categories)


def found_by(tmp_path, truth, identities):
    """Each picture's results, as their places in `identities`."""
    listed = [
        {"keypoints": [10 + n, 50, 1] * len(FISH), "score": 1}
        | (each if isinstance(each, dict) else {"image_id": each})
        for n, each in enumerate(identities)
    ]
    return places(read_results(save(tmp_path / "results.json", listed), truth))


def places(poses):
    return [(each.joints[:, 0, 0] - 10).tolist() for each in poses]


def tool_gave(truth, files, frames=None, skeleton=FISH):
    joints = np.ones((len(files), len(FISH), 2)) * (10.0 + np.arange(len(files)))[:, None, None]
    images = listed_images(files, **({} if frames is None else {"frames": np.array(frames)}))
    return places(paired(Records.of(range(len(files)), joints), images, skeleton, truth))


@pytest.mark.parametrize(
    "ids",
    [
        ["b.rf.3e4a5d.png", "a.left.png"],
        ["b.rf.3e4a5d", "a.left"],
        ["D:\\lab\\val\\b.rf.3e4a5d.png", "D:\\lab\\val\\a.left.jpg"],
        ["/moved/b.rf.3e4a5d.png", "/moved/a.left.png"],
    ],
)
def test_an_image_id_may_be_a_name_a_stem_or_a_path(tmp_path, ids):
    truth = toolmade(["val/a.left.png", "val/b.rf.3e4a5d.png"])
    assert found_by(tmp_path, truth, ids) == [[1], [0]]
    assert found_by(tmp_path, replace(truth, own_ids=True), ids) == [[1], [0]]


def test_a_number_is_a_stem_and_never_a_row(tmp_path):
    assert found_by(tmp_path, toolmade(["001.png", "000.png"]), [0, 1]) == [[1], [0]]
    with pytest.raises(InputError, match=r"must be a picture's name, such as 'a\.png'"):
        found_by(tmp_path, toolmade(["a.png", "b.png"]), [0, 1])
    with pytest.raises(InputError, match=r"such as 'v\.mp4#1'"):
        found_by(tmp_path, toolmade(["v.mp4"] * 3, [1, 70, 90]), [0, 1, 2])


@pytest.mark.parametrize(
    "truth",
    [
        toolmade(["clips/v.mp4"] * 2, [7, 2]),
        toolmade(["labeled-data/v/img007.png", "labeled-data/v/img002.png"]),
        toolmade(["v-000007.png", "v-000002.png"]),
    ],
)
def test_a_whole_video_is_scored_on_its_labelled_frames(tmp_path, truth):
    frames, expected = range(10), [[7], [2]]
    for identity in (
        lambda n: {"image_id": n, "seconds": n / 25},
        lambda n: {"image_id": n, "file_name": "v.mp4"},
        "{}.jpg".format,
        "v.mp4#{}".format,
    ):
        assert found_by(tmp_path, truth, map(identity, frames)) == expected
    for video in "", "v", "E:\\videos\\v.avi":
        assert tool_gave(truth, [video] * 10, frames) == expected
    assert tool_gave(truth, [f"v_{n:012}" for n in frames]) == expected
    with pytest.raises(InputError, match=r"'w\.mp4#0', which the annotations do not list"):
        tool_gave(truth, ["w.mp4"] * 10, frames)


def test_ids_of_the_labels_give_way_to_frames_and_to_stems_that_fit(tmp_path):
    truth = replace(toolmade(["v-000002.png", "v-000000.png"]), own_ids=True)
    assert found_by(tmp_path, truth, [0, 1]) == [[0], [1]]
    timed = [{"image_id": n, "seconds": n / 25} for n in range(3)]
    assert found_by(tmp_path, truth, timed) == [[2], [0]]
    truth = replace(toolmade(["2.png", "1.png"]), own_ids=True)
    assert found_by(tmp_path, truth, [1, 2]) == [[1], [0]]


def test_frames_of_no_named_video_fit_only_labels_of_one():
    truth = toolmade(["a.mp4", "b.mp4"], [1, 1])
    assert tool_gave(truth, ["b.mp4", "b.mp4"], [0, 1]) == [[], [1]]
    with pytest.raises(InputError, match="the labels are of 2 videos"):
        tool_gave(truth, ["", ""], [0, 1])


def test_own_results_pair_whatever_the_labels_order(tmp_path):
    truth = toolmade(["a.mp4", "b.mp4", "a.mp4", "c.png"], [1, 1, 0, -1])
    write_results(tmp_path / "r.json", truth, [truth.people_in(n).as_poses() for n in range(4)])
    reordered = toolmade(["c.png", "a.mp4", "a.mp4", "b.mp4"], [-1, 0, 1, 1])
    assert places(read_results(tmp_path / "r.json", reordered)) == [[390], [290], [90], [190]]


def test_a_tool_may_have_seen_other_pictures_too(capsys):
    truth = toolmade(["one/a.png", "one/b.png"])
    assert tool_gave(truth, ["two/a.png", "two/b.png", "one/b.png"]) == [[], [2]]
    said = capsys.readouterr().err
    assert "2 pictures of the results are not labelled" in said and "'one/a.png' is one" in said
    with pytest.raises(InputError, match=r"2 of its pictures, such as 'one/a\.png', could be"):
        tool_gave(toolmade(["a.png"]), ["one/a.png", "two/a.png"])


def test_numbered_joints_go_by_their_order():
    truth, numbered = toolmade(["a.png"]), Skeleton.from_names(["kp0", "kp1", "kp2", "kp3"])
    assert tool_gave(truth, ["a.png"], skeleton=numbered) == [[0]]
    with pytest.raises(InputError, match="joints are matched by name"):
        tool_gave(truth, ["a.png"], skeleton=Skeleton.from_names("wxyz"))


@pytest.mark.parametrize("first", [0, 1])
def test_results_count_a_tools_classes_and_the_unchosen_are_left_out(tmp_path, first):
    both = toolmade(["a.png"], categories=[Category(0, "eel"), Category(1, "cod")])
    listed = [{"image_id": "a", "category_id": first + n} for n in range(2)]
    assert found_by(tmp_path, both, listed) == [[0, 1]]
    for place, name in enumerate(["eel", "cod"]):
        assert found_by(tmp_path, of_category(both, name), listed) == [[place]]
    assert found_by(tmp_path, of_category(both, "cod"), listed[:1]) == [[]]
    write_results(tmp_path / "own.json", cod := of_category(both, "cod"), [both.people.as_poses()])
    assert places(read_results(tmp_path / "own.json", cod)) == [[90]]


def test_a_second_labellers_folder_is_read_whole(tmp_path):
    mine, theirs = labels(1, 20), labels(1, 200)
    save(tmp_path / "mine/annotations.json", mine)
    save(tmp_path / "theirs/annotations.json", theirs)
    save(tmp_path / "mine.json", mine)
    for truth in "mine", "mine.json":
        assert evaluate(tmp_path / truth, tmp_path / "theirs").metrics["ap"] == pytest.approx(100)


def test_annotations_that_have_scores_are_ranked_by_them(tmp_path):
    truth = labels()
    false = [each | {"score": 0.1} for each in results(truth, off=60)]
    found = truth | {"annotations": [*false, *results(truth)]}
    assert scored(tmp_path, truth, found).metrics["ap"] == pytest.approx(100)
