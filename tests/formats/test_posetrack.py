import codecs
import json
from dataclasses import replace

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, read_split, write_results
from posearena.formats.matfiles import write_mat
from posearena.formats.skeletons import POSETRACK18
from posearena.metrics import evaluate, score


def sequence():
    """Two frames of one person, who has a visible nose and a hidden neck."""
    keypoints = [10, 20, 1, 10, 40, 0] + [0] * 45
    person = {"track_id": 3, "keypoints": keypoints, "bbox_head": [0, 0, 30, 40], "scores": []}
    return {
        "images": [{"id": id, "file_name": f"images/val/1_bonn/{id:06}.jpg"} for id in (7, 8)],
        "annotations": [person | {"image_id": id} for id in (7, 8)],
        "categories": [{"name": "person", "keypoints": list(POSETRACK18.joints)}],
    }


def save(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))
    return path


@pytest.fixture
def truth(tmp_path):
    return save(tmp_path / "truth/1_bonn.json", sequence())


def test_only_three_zeros_mean_absent(truth):
    assert read_annotations(truth).people.visibility[0, :3].tolist() == [2, 1, 0]


def test_results_as_other_tools_save_them_score_alike(truth, tmp_path):
    results = sequence()
    names = results["categories"][0]["keypoints"]
    names[:] = [name.replace("_", " ").title() for name in reversed(names)]
    for person in results["annotations"]:
        person["keypoints"] = np.reshape(person["keypoints"], (-1, 3))[::-1].ravel().tolist()
        person["image_id"] = str(person["image_id"])
    results["images"] = [image | {"id": float(image["id"])} for image in results["images"][::-1]]
    path = save(tmp_path / "results/1_bonn.json", results)
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())
    path.with_name("._1_bonn.json").write_bytes(b"\0\5")
    for files in (truth, path), (truth.parent, path.parent):
        metrics = evaluate(*files).metrics
        assert (metrics["ap"], metrics["mota"]) == (100, 100)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keypoints": [1] * 45}, r"annotations\[1\] has 45 numbers in 'keypoints' instead of 51"),
        ({"scores": [1]}, r"annotations\[1\] has 1 numbers in 'scores'"),
        ({"keypoints": [float("nan")] * 51}, r"Expected `float`, got `null`.*annotations\[1\]"),
        ({"image_id": 9}, r"annotations\[1\] is for image 9"),
    ],
)
def test_a_wrong_record_is_named(truth, tmp_path, change, message):
    results = sequence()
    results["annotations"][1] |= change
    with pytest.raises(InputError, match=f"wrong.json: {message}"):
        evaluate(truth, save(tmp_path / "wrong.json", results))


def test_results_for_other_frames_or_sequences_are_refused(cli, truth, tmp_path):
    results = sequence()
    results["images"].append({"id": 9, "file_name": "9.jpg"})
    path = save(tmp_path / "results/2_bonn.json", results)
    assert "image 9 is not in the truth" in cli("evaluate", truth, path, fails=True).stderr
    with pytest.raises(InputError, match=r"has no 1_bonn\.json"):
        evaluate(truth.parent, path.parent)
    with pytest.raises(InputError, match="has 1 frame, but the truth has 2"):
        evaluate(truth, save(path, {"annolist": [{"annorect": []}]}))


def test_a_submission_has_what_poseval_asks_for(truth, tmp_path):
    labels = read_annotations(truth)
    poses = [replace(labels.people.as_poses(), track_ids=None)] * 2
    write_results(tmp_path / "results", labels, poses)
    written = json.loads((tmp_path / "results/1_bonn.json").read_text())
    assert [image["id"] for image in written["images"]] == [7, 8]
    assert written["categories"][0]["keypoints"] == list(POSETRACK18.joints)
    assert [person["track_id"] for person in written["annotations"]] == [0, 1, 0, 1]
    assert written["annotations"][0]["keypoints"] == [10, 20, 1, 10, 40, 1] + [0] * 45
    assert written["annotations"][0]["scores"] == [1, 1] + [0] * 15
    assert read_results(tmp_path / "results", labels)[0].track_ids is None


def test_either_years_results_fit_either_years_truth(samples, tmp_path):
    folder = samples / "posetrack/golden/real18_sequence"
    truth = read_annotations(folder / "gt")
    write_results(
        tmp_path, replace(truth, format="posetrack17"), read_results(folder / "pred", truth)
    )
    assert "annolist" in json.loads((tmp_path / "000001_bonn_train.json").read_text())
    assert (
        evaluate(folder / "gt", tmp_path).official
        == evaluate(folder / "gt", folder / "pred").official
    )


def test_the_original_matlab_release_reads_like_its_json(samples, tmp_path):
    source = samples / "posetrack/golden/annolist17/gt/900008_bonn_test.json"
    write_mat(tmp_path / "clip.mat", **json.loads(source.read_text()))
    expected = read_annotations(source)
    for truth in read_annotations(tmp_path / "clip.mat"), read_annotations(tmp_path):
        assert truth.format == "posetrack17"
        np.testing.assert_array_equal(truth.people.joints, expected.people.joints)
        np.testing.assert_array_equal(
            truth.ignore_regions.vertices, expected.ignore_regions.vertices
        )


def test_real_sequences_keep_their_frames_regions_and_pictures(samples):
    train = read_split(samples / "posetrack/posetrack18_sequence", "train")
    assert (len(train), len(train.people)) == (76, 62)
    assert np.flatnonzero(train.images.labelled).tolist() == list(range(23, 54))
    assert train.path(0).is_file()

    merged = samples / "posetrack/posetrack18_mmpose/annotations/test_posetrack18_val.json"
    truth = read_annotations(merged)
    assert truth.images.sequences[0] == "012834_mpii_test"
    assert [len(truth.ignore_regions_in(row)) for row in range(3)] == [
        len(image["ignore_regions_x"]) for image in json.loads(merged.read_text())["images"]
    ]
    assert truth.path(2).is_file()


def test_a_detectors_files_list_their_own_frames(samples):
    folder = samples / "tracking/dev/poses"
    frames = read_annotations(folder)
    assert (len(set(frames.images.sequences)), len(frames)) == (18, 1019)
    assert all(found.track_ids is None for found in read_results(folder, frames))


def test_the_real_cvpr17_test_split(samples):
    truth = read_split(samples / "posetrack/multiperson_cvpr17", "val")
    assert (len(set(truth.images.sequences)), len(truth.people)) == (30, 8180)
    assert np.isfinite(truth.people.head_boxes).all()
    assert truth.path(truth.images.sequences.tolist().index("060470979")).is_file()
    clip = truth.subset(np.arange(200))
    metrics = score(clip, [clip.people_in(row).as_poses() for row in range(200)]).metrics
    assert (metrics["ap"], metrics["mota"]) == pytest.approx((100, 100))
