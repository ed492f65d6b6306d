"""Keypoints in the shapes that scripts give them, and files that are named as splits."""

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, read_split
from posearena.formats.jsonfiles import read_json
from tests.formats.animals import labels, results, scored
from tests.formats.coco_files import save

SHAPES = {
    "nan": lambda joints: [v for j in joints for v in (j or [np.nan, np.nan, 0])],
    "all nan": lambda joints: [v for j in joints for v in (j or [np.nan] * 3)],
    "null": lambda joints: [v for j in joints for v in (j or [None, None, 2])],
    "nested": lambda joints: joints,
    "pairs": lambda joints: [v for j in joints for v in (j or [None, None])[:2]],
    "nested pairs": lambda joints: [(j or [np.nan, np.nan])[:2] for j in joints],
}


def reshaped(records, shape):
    """With each record's second joint missing."""
    joints = (np.reshape(record["keypoints"], (-1, 3)).tolist() for record in records)
    return [
        record | {"keypoints": shape([own[0], None, *own[2:]])}
        for record, own in zip(records, joints, strict=True)
    ]


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("named", [True, False])
def test_every_shape_gives_the_same_joints(tmp_path, shape, named):
    truth = labels()
    expected = np.array([body["keypoints"] for body in truth["annotations"]]).reshape(-1, 4, 3)
    expected[:, 1] = np.nan
    found = reshaped(results(truth), shape)
    truth["annotations"] = reshaped(truth["annotations"], shape)
    if not named:
        del truth["categories"][0]["keypoints"]
    table = read_annotations(save(tmp_path / "t.json", truth))
    np.testing.assert_array_equal(table.people.labelled_joints, expected[..., :2])
    poses = read_results(save(tmp_path / "r.json", found), table)
    np.testing.assert_array_equal(poses[0].joints, expected[:6, :, :2])


def test_triples_of_another_skeleton_are_not_taken_for_pairs(tmp_path):
    six = labels(shape=np.arange(12).reshape(6, 2) ** 2, joints="abcdef")
    with pytest.raises(InputError, match=r"`\$\[0\].keypoints` has 12 numbers, not 18"):
        scored(tmp_path, six, results(labels()))


def test_an_empty_slot_is_no_pose(tmp_path):
    truth = labels()
    empty = {"image_id": 50, "keypoints": [np.nan] * 12, "score": np.nan}
    assert scored(tmp_path, truth, [empty, *results(truth)]).metrics["ap"] == pytest.approx(100)


def test_nan_in_a_text_stays(tmp_path):
    content = ['a "NaN", NaN]\\', np.nan, {"NaN": np.nan}]
    expected = [content[0], None, {"NaN": None}]
    assert read_json(save(tmp_path / "a.json", content), strict=False) == expected


@pytest.mark.parametrize(
    ("files", "given", "sizes"),
    [
        (["train.json", "val.json"], "val.json", (10, 11)),
        (["m_Train.json", "m_Valid.json", "m_test.json"], "m_Train.json", (10, 11)),
        (["train/labels.json", "test/labels.json"], "train/labels.json", (10, 11)),
        (["train/labels.json", "test/labels.json"], "", (10, 11)),
        (["annotations/person_keypoints_Train.json"], "", (9, 1)),
        (["train.json"], "train.json", (9, 1)),
        (["swim_test.json"], "swim_test.json", (9, 1)),
    ],
)
def test_a_file_that_is_named_as_a_split_is_that_split(tmp_path, files, given, sizes):
    for pictures, file in enumerate(files, 10):
        save(tmp_path / file, labels(1, pictures))
    assert tuple(len(read_split(tmp_path / given, split)) for split in ("train", "val")) == sizes


def test_a_validation_file_is_never_trained_on(tmp_path):
    path = save(tmp_path / "person_keypoints_val2017.json", labels(1, 10))
    assert len(read_split(path, "val")) == 10
    with pytest.raises(InputError, match="named as a held-out split"):
        read_split(path, "train")


def test_a_test_split_without_labels_does_not_serve_as_val(tmp_path):
    save(tmp_path / "train.json", labels(1, 10))
    save(tmp_path / "test.json", labels(1, 5) | {"annotations": []})
    assert [len(read_split(tmp_path, split)) for split in ("train", "val")] == [9, 1]


@pytest.mark.parametrize("joints", [["head", "left_fin", "right_fin", "tail"], list("abcd")])
def test_one_category_is_chosen_and_the_others_results_are_left_out(tmp_path, joints):
    truth = labels()
    truth["categories"].append({"id": 7, "name": "Eel", "keypoints": joints})
    for body in truth["annotations"][:4]:
        body["category_id"] = 7
    path, found = save(tmp_path / "t.json", truth), save(tmp_path / "r.json", results(truth))
    for name, counts in ("eel", [4, 0]), ("fish", [2, 6]):
        table = read_annotations(path, name)
        assert len(table.people) == sum(counts)
        for results_file in found, path:
            assert list(map(len, read_results(results_file, table))) == counts
    assert read_annotations(path, "eel").skeleton.joints == tuple(joints)


def test_a_models_labels_are_marked(tmp_path):
    truth = labels() | {"info": {"posearena": {"model_labelled": ["head"]}}}
    assert "model-labelled" in read_annotations(save(tmp_path / "t.json", truth)).notes[-1]
