import json
import shutil

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from posearena.errors import InputError
from posearena.formats import (
    read_annotations,
    read_results,
    read_split,
    write_results,
)
from posearena.formats.matfiles import MatFile, cell_array, write_mat
from posearena.formats.mpii.groups import VALIDATION_LIST
from posearena.formats.mpii.release import GROUPS_FILE, RELEASE_FILE
from posearena.metrics import evaluate, score
from posearena.metrics.regions import keep_in_region
from posearena.structures import Poses


def person(x, **extra):
    points = [
        {"id": np.uint8(9), "x": np.uint8(x), "y": 20.5, "is_visible": []},
        {"id": np.uint8(0), "x": np.uint8(x), "y": 200, "is_visible": "0"},
        {"id": np.uint8(1), "x": np.uint8(x), "y": 150, "is_visible": "1"},
        {"id": np.uint8(1), "x": 999, "y": 999, "is_visible": 1},
    ]
    head = {"x1": np.uint8(x + 30), "y1": 1, "x2": np.uint8(x), "y2": 41}
    place = {"objpos": [{"x": x, "y": 100}], "scale": 1.2}
    return {"annopoints": [{"point": points}], **head, **place, **extra}


@pytest.fixture
def release(tmp_path):
    """The release's quirks: people without labels, single people, and a test picture."""
    pictures = {
        "a.jpg": ([{"x1": 1}, person(11), person(21, head_r11=1), person(201)], [4], [[2, 3], [4]]),
        "b.jpg": ([person(11), person(21), person(101), person(111)], [], [[1, 2], [3, 4]]),
        "c.jpg": ([person(11)], [1], [[1]]),
        "empty.jpg": ([], [], []),
        "test.jpg": ([{"scale": 1}, {"scale": 2}], [], [[1, 2]]),
    }
    people, singles, groups = zip(*pictures.values(), strict=True)
    struct = {
        "annolist": [
            {"image": [{"name": name}], "annorect": annorect}
            for name, annorect in zip(pictures, people, strict=True)
        ],
        "img_train": [1, 1, 1, 1, 0],
        "single_person": cell_array(list(singles)).T,
    }
    path = tmp_path / "mpii/mpii_human_pose_v1_u12_2" / RELEASE_FILE
    write_mat(path, RELEASE=[struct])
    write_mat(path.with_name(GROUPS_FILE), groups=cell_array([*map(cell_array, groups)]).T)
    return path


def test_the_release_gives_the_groups_that_the_kit_scores(release):
    truth = read_annotations(release)
    assert truth.images.files.tolist() == ["a.jpg", "b.jpg", "b.jpg"]
    assert truth.people.joints[:, 9, 0].tolist() == [10, 20, 10, 20, 100, 110]
    first = truth.people_in(0)
    assert first.joints[0, [9, 0, 1]].tolist() == [[10, 19.5], [10, 199], [10, 149]]
    assert first.visibility[0, [9, 0, 1, 2]].tolist() == [2, 1, 2, 0]


def test_without_the_groups_file_a_picture_is_one_group(release):
    release.with_name(GROUPS_FILE).unlink()
    truth = read_annotations(release)
    assert np.bincount(truth.people.image).tolist() == [2, 4]
    assert GROUPS_FILE in truth.notes[0]


def test_training_leaves_out_every_picture_with_a_validation_group(release):
    folder = release.parents[1]
    val = read_split(folder, "val")
    assert val.images.files.tolist() == ["a.jpg"]
    assert "not on the published 350" in val.notes[0]
    assert read_split(folder, "train").images.files.tolist() == ["b.jpg", "c.jpg"]

    listed = {"im_name": "b.jpg", "center_bbox": [101, 100, 111, 100], "group_scale": 1.2}
    (folder / VALIDATION_LIST).write_text(json.dumps({"root": [listed]}))
    for val in read_split(folder, "val"), read_annotations(release):
        assert val.people.joints[:, 9, 0].tolist() == [100, 110]
    train = read_split(folder, "train")
    assert train.images.files.tolist() == ["a.jpg", "c.jpg"]
    assert np.bincount(train.people.image).tolist() == [3, 1]


def test_the_release_is_parsed_once_for_both_splits(release, monkeypatch):
    parsed = []
    target = "posearena.formats.mpii.release.MatFile"
    monkeypatch.setattr(target, lambda path: parsed.append(path) or MatFile(path))
    for split in "train", "val", "train":
        read_split(release.parents[1], split)
    assert parsed.count(release) == 1


def test_a_group_keeps_its_own_people_only(release):
    truth = read_annotations(release)
    everyone = Poses.concatenate([truth.people_in(row).as_poses() for row in (1, 2)])
    assert keep_in_region(truth, 1, everyone).joints[:, 9, 0].tolist() == [10, 20]
    assert keep_in_region(truth, 2, everyone).joints[:, 9, 0].tolist() == [100, 110]


def test_a_submission_has_the_layout_that_the_kit_reads(release, tmp_path):
    truth = read_annotations(release)
    write_results(tmp_path / "pred.mat", truth, [truth.people_in(r).as_poses() for r in range(3)])
    pred = loadmat(tmp_path / "pred.mat")["pred"]
    assert pred.shape == (1, 3)
    point = pred[0, 2]["annorect"][0, 1]["annopoints"][0, 0]["point"][0, 2]
    assert [point[name].item() for name in ("id", "x", "y", "score")] == [9, 111, 20.5, 1]


def test_groups_without_names_or_without_labels_take_submissions(tmp_path):
    write_mat(tmp_path / "truth.mat", annolist_test_multi=[{"annorect": [person(11)]}])
    listed = {"im_name": "b.jpg", "center_bbox": [11, 100, 11, 100], "group_scale": 1.2}
    (tmp_path / "test.json").write_text(json.dumps({"root": [listed]}))
    nameless, unlabelled = map(read_annotations, (tmp_path / "truth.mat", tmp_path / "test.json"))
    assert nameless.images.regions.tolist() == unlabelled.images.regions.tolist()
    for truth in nameless, unlabelled:
        write_results(tmp_path / "pred.mat", truth, [nameless.people.as_poses()])
        assert evaluate(tmp_path / "truth.mat", tmp_path / "pred.mat").metrics["ap"] == 100
    with pytest.raises(InputError, match="nothing to score"):
        evaluate(tmp_path / "test.json", tmp_path / "pred.mat")


def test_results_saved_from_python_lists_read_like_struct_arrays(release, tmp_path):
    found = {"annopoints": {"point": [{"id": 9, "x": 11, "y": 21, "score": 0.5}]}}
    savemat(
        tmp_path / "pred.mat", {"pred": [{"annorect": [found, found]}] + [{"annorect": []}] * 2}
    )
    poses = read_results(tmp_path / "pred.mat", read_annotations(release))
    assert [len(found) for found in poses] == [2, 0, 0]
    assert poses[0].joints[1, 9].tolist() == [10, 20]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"annorect": []}], "has 1 entries, but the truth has 3"),
        ([{"image": [{"name": "z.jpg"}]}] * 3, "entry 1 is for z.jpg"),
        ([{"annorect": [{"annopoints": [{"point": [{"id": 16}]}]}]}] * 3, "person 1: .* id is 16"),
        (
            [{"annorect": [{"annopoints": [{"point": [{"id": 1, "x": np.nan, "y": 1}]}]}]}] * 3,
            "entry 1, person 1: point 1 has a missing or NaN",
        ),
        ([{"annorect": "none"}] * 3, r"pred\[0\].annorect"),
    ],
)
def test_wrong_results_are_refused_by_record(release, tmp_path, entries, message):
    write_mat(tmp_path / "pred.mat", pred=entries)
    with pytest.raises(InputError, match=f"pred.mat: .*{message}"):
        evaluate(release, tmp_path / "pred.mat")


def test_a_file_cut_anywhere_is_named(cli, release, tmp_path):
    content, cut = release.read_bytes(), tmp_path / "cut.mat"
    for length in range(0, len(content) - 8, 499):
        cut.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"cut\.mat"):
            read_annotations(cut)
    assert "cut.mat: is not a whole MATLAB file" in cli("evaluate", release, cut, fails=True).stderr


def test_real_groups_inside_a_release_give_the_published_score(samples, tmp_path):
    ppn = samples / "mpii/ppn"
    groups = loadmat(ppn / "mpi_val_groundtruth.mat")["annolist_test_multi"][0]
    names = [group["im_name"] for group in json.loads((ppn / VALIDATION_LIST).read_text())["root"]]
    order = np.argsort(names)
    struct = {
        "annolist": [
            {"image": [{"name": names[row]}], "annorect": groups[row]["annorect"]} for row in order
        ],
        "img_train": [1] * len(names),
        "single_person": cell_array([[]] * len(names)).T,
    }
    write_mat(tmp_path / RELEASE_FILE, RELEASE=[struct])
    shutil.copy(ppn / VALIDATION_LIST, tmp_path)
    scores = evaluate(tmp_path, ppn / "pred_keypoints_mpii_multi.mat")
    assert scores.official["ap"] == pytest.approx(79.31346082535556, abs=1e-9)


def test_real_regions_hold_their_people(samples):
    truth = read_annotations(samples / "mpii/ppn/mpi_val_groundtruth.mat")
    listed = read_annotations(samples / "mpii/ppn" / VALIDATION_LIST)
    assert truth.images.files.tolist() == listed.images.files.tolist()
    poses = [truth.people_in(row).as_poses() for row in range(len(truth))]
    assert sum(len(keep_in_region(truth, row, found)) for row, found in enumerate(poses)) == 902
    low, high = np.split(truth.images.regions[truth.people.image, None], 2, axis=2)
    inside = ((low <= truth.people.joints) & (truth.people.joints <= high)).all(axis=2)
    assert inside[truth.people.visibility > 0].mean() > 0.995


def test_the_real_groups_file_has_its_known_counts(samples):
    groups = MatFile(samples / "mpii/kit" / GROUPS_FILE).read("groups", list[list[list[int]]])
    assert len(groups) == 24987
    assert sum(len(group) > 1 for picture in groups for group in picture) == 5581


def test_hrnet_json_gives_the_head_sizes_of_the_official_boxes(samples):
    truth = read_annotations(samples / "mpii/mmpose/test_mpii.json")
    boxed = read_annotations(samples / "mpii/single/detections_our_format.mat")
    assert truth.path(0).is_file()
    np.testing.assert_allclose(truth.people.joints[:5], boxed.people.joints[:5], atol=1e-3)
    sides = (np.diff(t.people.head_boxes[:5].reshape(5, 2, 2), axis=1) for t in (truth, boxed))
    np.testing.assert_allclose(*(np.linalg.norm(side, axis=2) for side in sides), rtol=1e-4)
    poses = [boxed.people_in(row).as_poses() for row in range(5)]
    assert score(truth, poses).metrics == {"pckh": 100}


def test_hrnet_training_merges_people_and_leaves_out_validation_pictures(tmp_path):
    def record(image):
        joints = {"joints": [[5, 5]] * 16, "joints_vis": [1] * 16}
        return {"image": image, "center": [5, 5], "scale": 1, **joints}

    (tmp_path / "annot").mkdir()
    (tmp_path / "annot/train.json").write_text(json.dumps([*map(record, "cabc")]))
    (tmp_path / "annot/valid.json").write_text(json.dumps([record("b")]))
    train = read_split(tmp_path, "train")
    assert (train.images.files.tolist(), train.people.image.tolist()) == (["a", "c"], [0, 1, 1])
