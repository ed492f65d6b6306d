"""Every kind of body that has poses is scored, on joints that are named as its file means."""

import json

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, write_annotations, write_results
from posearena.formats.wholebody import PARTS
from posearena.structures import COCO, Skeleton
from tests.formats.animals import JOINTS, labels, results, scored
from tests.formats.coco_files import save

NUMBERED = ["kp0", "kp1", "kp2", "kp3"]
HUMAN_SHAPE = np.random.default_rng(0).uniform(0, 80, (17, 2))


def two_kinds(**second):
    truth = labels()
    truth["categories"][0]["name"] = "person"
    truth["categories"].append({"id": 2, "name": "dog"} | second)
    for body in truth["annotations"][::2]:
        body["category_id"] = 2
    return truth


@pytest.mark.parametrize("second", [{"keypoints": list(JOINTS)}, {}])
def test_categories_of_one_skeleton_are_all_scored(tmp_path, second):
    truth = two_kinds(**second)
    found = results(truth)
    assert scored(tmp_path, truth, found).metrics["ar"] == pytest.approx(100)
    assert scored(tmp_path, truth, found[1::2]).metrics["ar"] == pytest.approx(50)


def test_categories_of_two_skeletons_are_named_and_neither_is_dropped(tmp_path):
    with pytest.raises(InputError, match="'person' and 'dog' both have poses"):
        read_annotations(save(tmp_path / "t.json", two_kinds(keypoints=NUMBERED)))


def test_an_animal_with_seventeen_joints_is_no_human(tmp_path):
    truth = labels(shape=HUMAN_SHAPE, joints=COCO.joints)
    assert "measured on people" in scored(tmp_path, truth, results(truth)).notes[0]
    del truth["categories"][0]["keypoints"]
    skeleton = read_annotations(save(tmp_path / "t.json", truth)).skeleton
    assert skeleton.guessed_sigmas == tuple(f"joint_{n}" for n in range(1, 18))


def test_wholebody_scores_all_its_joints(tmp_path):
    truth = labels(shape=HUMAN_SHAPE, joints=COCO.joints)
    found = results(truth)
    for body, result in zip(truth["annotations"], found, strict=True):
        for part, count in list(PARTS.items())[1:]:
            body[part] = result[part] = body["keypoints"][:3] * count
    assert scored(tmp_path, truth, found).metrics["ap"] == pytest.approx(100)
    table = read_annotations(tmp_path / "truth.json")
    write_results(tmp_path / "again.json", table, read_results(tmp_path / "results.json", table))
    assert json.loads((tmp_path / "again.json").read_text()) == found

    spoiled = [result | {"face_kpts": [5, 5, 1] * 68} for result in found]
    assert scored(tmp_path, truth, spoiled).metrics["ap"] == 0
    mirror, names = table.skeleton.mirror, table.skeleton.joints
    assert mirror[mirror].tolist() == list(range(133))
    twins = [names[mirror[names.index(name)]] for name in ("face_36", "face_30", "left_thumb2")]
    assert twins == ["face_45", "face_30", "right_thumb2"]


def test_label_studios_lost_poses_are_refused(tmp_path):
    truth = labels(bodies=2)
    truth["info"] = {"contributor": "Label Studio"}
    truth["categories"].append({"id": 0, "name": "outline"})
    boxes = [body | {"category_id": 0, "keypoints": []} for body in truth["annotations"]]
    truth["annotations"] += boxes
    assert len(read_annotations(save(tmp_path / "t.json", truth)).people) == 4
    del truth["annotations"][2]
    with pytest.raises(InputError, match=r"tank1\.png has 2 bodies' boxes .* Label Studio"):
        read_annotations(save(tmp_path / "t.json", truth))


@pytest.mark.parametrize(
    "declared",
    [
        {"flip_pairs": [[1, 3]]},
        {"flip_pairs": [[2, 4]]},
        {"flip_pairs": [["1", "3"]]},
        {"flip_pairs": [["KP1", "kp3"], ["kp3", "kp1"]]},
        {"flip_idx": [0, 3, 2, 1]},
        {"flip_idx": [1, 4, 3, 2]},
    ],
)
def test_declared_pairs_are_swapped_and_written_again(tmp_path, declared):
    truth = labels(joints=NUMBERED)
    truth["categories"][0] |= declared
    table = read_annotations(save(tmp_path / "t.json", truth))
    assert table.skeleton.mirror.tolist() == [0, 3, 2, 1] and not table.skeleton.mirror_obstacle
    write_annotations(tmp_path / "again.json", table)
    assert read_annotations(tmp_path / "again.json").skeleton == table.skeleton


@pytest.mark.parametrize("pair", [[1, 2], [2, 3]])
def test_the_names_show_whether_pairs_count_from_0_or_1(tmp_path, pair):
    truth = labels(joints=["kopf", "fühler_rechts", "fühler_links", "brust"])
    truth["categories"][0]["flip_pairs"] = [pair]
    assert read_annotations(save(tmp_path / "t.json", truth)).skeleton.mirror.tolist() == [
        0,
        2,
        1,
        3,
    ]


@pytest.mark.parametrize("unset", [{}, {"flip_pairs": []}, {"flip_idx": [0, 1, 2, 3]}])
def test_a_tools_empty_fields_declare_nothing(tmp_path, unset):
    truth = labels(joints=NUMBERED)
    truth["categories"][0] |= unset
    assert read_annotations(save(tmp_path / "t.json", truth)).skeleton.mirror_obstacle


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"flip_pairs": [[0, 9]]}, "has 9, which is not a joint"),
        ({"flip_idx": [1, 0]}, "2 entries, for 4 joints"),
        ({"flip_idx": [1, 2, 0, 3]}, "just one of the flip pairs"),
    ],
)
def test_pairs_that_cannot_be_are_refused(tmp_path, declared, message):
    truth = labels(joints=NUMBERED)
    truth["categories"][0] |= declared
    with pytest.raises(InputError, match=message):
        read_annotations(save(tmp_path / "t.json", truth))


def test_names_keep_their_vowels_and_tones():
    names = ("नाक", "नोक", "बायाँ_कान", "เข่า", "เขา", "หู", "tête")
    assert Skeleton.from_names(names).joints == names
    assert Skeleton.from_names(["te\u0302te"]).joints == ("tête",)


def test_names_that_older_checkpoints_hold_without_marks_still_match():
    stored = Skeleton(("ह_थ", "न_क"), (), (0.1, 0.1))
    labelled = Skeleton.from_names(["नाक", "tail", "हाथ"])
    assert labelled.positions_in(stored).tolist() == [1, -1, 0]
    assert stored.positions_in(labelled).tolist() == [2, 0]
