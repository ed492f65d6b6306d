"""OKS scoring, against pycocotools."""

import json
from dataclasses import replace

import numpy as np
import pytest

from posearena.formats import read_annotations, read_results, write_results
from posearena.metrics import evaluate, score
from posearena.structures import COCO
from tests.formats.coco_files import KEYS, random_results, random_truth, reference_scores, save


def same(expected):
    return pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.fixture
def scores_of(tmp_path):
    return lambda truth, results: evaluate(
        save(tmp_path / "truth.json", truth), save(tmp_path / "results.json", results)
    )


@pytest.mark.parametrize("model", "abc")
def test_real_results_get_the_official_scores(samples, cli, model):
    folder, name = samples / "coco" / "results", f"sample250_model_{model}.json"
    expected = 100 * np.array(json.loads((folder / "expected.json").read_text())[name])
    done = cli("evaluate", folder / "sample250_truth.json", folder / name, "--json")
    printed = json.loads(done.stdout)
    assert printed["protocol"] == "coco"
    assert printed["metrics"] == printed["official"] == same(dict(zip(KEYS, expected, strict=True)))


@pytest.mark.parametrize("seed", range(30))
def test_random_files_with_ties_crowds_and_over_twenty_poses(scores_of, seed):
    truth = random_truth(seed, images=1 + seed % 6, most=12)
    truth["annotations"] += [  # Twins are equally similar to every pose. Their boxes differ.
        person
        | {"id": -person["id"], "area": person["area"] * (1 + seed % 2)}
        | {"bbox": [*person["bbox"][:3], person["bbox"][3] + 2]}
        for person in truth["annotations"][::5]
    ]
    results = random_results(truth, seed, copies=6)
    scores, reference = scores_of(truth, results), reference_scores(truth, results)
    assert scores.official == same(reference)
    assert scores.uncapped or scores.metrics == same(reference)


def test_results_with_boxes_take_their_size_from_them(scores_of):
    truth = random_truth()
    plain = random_results(truth)
    boxed = [result | {"bbox": [3, 4, 100, 100]} for result in plain]
    assert reference_scores(truth, boxed) != reference_scores(truth, plain)
    assert scores_of(truth, boxed).metrics == same(reference_scores(truth, boxed))


@pytest.mark.parametrize("sigmas", [None, [0.01, 0.05, 0.2]])
def test_own_sigmas_are_used_and_guessed_ones_flagged(scores_of, sigmas):
    truth = random_truth(joints=["beak", "Nose", "tail"])
    truth["categories"][0]["sigmas"] = sigmas
    results = random_results(truth)
    scores = scores_of(truth, results)
    assert scores.metrics == same(reference_scores(truth, results, sigmas or [0.07, 0.026, 0.07]))
    assert any("beak, tail is a guess" in note for note in scores.notes) == (sigmas is None)


def test_crowdpose_believes_its_counts_and_scores_three_levels(scores_of):
    truth = random_truth(images=12, joints=[*COCO.joints[5:], "head", "neck"])
    results = random_results(truth)
    truth["categories"][0]["skeleton"] = [[16, 14], [17, 15]]  # As in the published files.
    for image, index in zip(truth["images"], [0, 0.19, 0.2, 0.79, 0.8, 3] * 2, strict=True):
        image["crowdIndex"] = index
    for person in truth["annotations"]:
        person["num_keypoints"] *= person["id"] % 4 > 0
        person["area"] *= 0.53
    published = [{k: v for k, v in p.items() if k != "area"} for p in truth["annotations"]]
    scores = scores_of(truth | {"annotations": published}, results)

    sigmas = [*COCO.sigmas[5:], 0.079, 0.079]
    expected = reference_scores(truth, results, sigmas)
    for level, indices in {"easy": (0, 0.19), "medium": (0.2, 0.79), "hard": (0.8, 3)}.items():
        images = [image["id"] for image in truth["images"] if image["crowdIndex"] in indices]
        expected[f"ap_crowd_{level}"] = reference_scores(truth, results, sigmas, images)["ap"]
    assert (scores.protocol, scores.notes) == ("crowdpose", ())
    assert scores.metrics == same(expected)
    assert scores.table["AP hard"] == same(expected["ap_crowd_hard"])


def test_read_results_is_a_sequence_of_each_images_poses(tmp_path):
    dataset = random_truth()
    results = random_results(dataset)
    truth = read_annotations(save(tmp_path / "truth.json", dataset))
    poses = read_results(save(tmp_path / "r.json", results), truth)
    scores = [[r["score"] for r in results if r["image_id"] == id] for id in truth.images.ids]
    assert [found.scores.tolist() for found in poses] == scores
    assert [found.scores.tolist() for found in poses[1::2]] == scores[1::2]
    assert poses[-1].scores.tolist() == scores[-1]
    assert score(truth, poses).metrics == same(score(truth, list(poses)).metrics)


def test_no_results_score_zero(scores_of):
    assert scores_of(random_truth(), []).metrics == dict.fromkeys(KEYS, 0)


def test_the_truth_scores_100_against_itself(tmp_path):
    truth = read_annotations(save(tmp_path / "truth.json", random_truth()))
    metrics = score(truth, [truth.people_in(n).as_poses() for n in range(len(truth))]).metrics
    assert (metrics["ap"], metrics["ar"]) == same((100, 100))


def test_written_poses_score_the_same_in_memory_read_back_and_in_pycocotools(tmp_path):
    dataset, path = random_truth(), tmp_path / "written.json"
    truth = read_annotations(save(tmp_path / "truth.json", dataset))
    poses = [
        replace(found, joints=np.where(found.joints == 0, np.nan, found.joints).astype("float32"))
        for found in read_results(save(tmp_path / "r.json", random_results(dataset)), truth)
    ]
    assert any(not found.present.all() for found in poses)
    write_results(path, truth, poses)
    expected = same(reference_scores(dataset, json.loads(path.read_text())))
    read_back = read_results(path, truth)
    assert score(truth, poses).metrics == expected
    assert score(truth, read_back).metrics == expected
    for before, after in zip(poses, read_back, strict=True):
        assert np.allclose(np.ptp(after.joints, axis=1), _spread(before.joints), atol=1e-4)
        assert not after.joint_scores[~before.present].any()


def _spread(joints):
    return np.fmax.reduce(joints, axis=1) - np.fmin.reduce(joints, axis=1)
