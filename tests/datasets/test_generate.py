"""Generated scenes go through every format's writer, reader, result files and scorer."""

from dataclasses import replace

import numpy as np
import pytest

from posearena.datasets import generate as generator
from posearena.datasets.generate import FORMATS, generate
from posearena.drawing.figures import FIGURE
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.formats import read_results, read_split, results_name, write_results
from posearena.formats.listed import read_listed_image
from posearena.metrics import evaluate, score
from posearena.metrics.regions import keep_in_region
from posearena.structures import Poses

SCENES = Scenes(train=4, val=2, frames=3, size=(160, 120), people=(2, 3))


@pytest.fixture(scope="module", params=FORMATS)
def dataset(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / request.param
    generate(folder, request.param, SCENES)
    return folder


def true_poses(truth):
    poses = (truth.people_in(row).as_poses() for row in range(len(truth)))
    return [keep_in_region(truth, row, found) for row, found in enumerate(poses)]


def test_the_splits_are_whole_apart_and_labelled_as_generated(dataset):
    train, val = read_split(dataset, "train"), read_split(dataset, "val")
    pictures = [{truth.path(row) for row in range(len(truth))} for truth in (train, val)]
    assert [len(split) for split in pictures] == [12, 6]
    assert not pictures[0] & pictures[1]
    for truth in train, val:
        assert "generated" in truth.notes[0]
        assert (truth.people.areas > 0).all()
        assert (truth.people.boxes[:, 2:] > truth.people.boxes[:, :2]).all()
        assert all(
            read_listed_image(truth, row).shape == (120, 160, 3) for row in range(len(truth))
        )


def test_the_labels_are_those_that_were_drawn(dataset):
    train = read_split(dataset, "train")
    _, drawn = next(SCENES.render("train", 0))
    read = train.people_in(0)
    labelled = read.visibility > 0
    assert labelled.mean() > 0.6
    expected = train.skeleton.take(drawn.joints, FIGURE, np.nan)
    np.testing.assert_allclose(read.joints[labelled], expected[labelled], atol=1e-6)


def test_the_truth_as_a_submission_scores_100(dataset, tmp_path):
    truth = read_split(dataset, "val")
    results = tmp_path / results_name(truth)
    write_results(results, truth, true_poses(truth))
    scores = evaluate(dataset, results)
    assert scores.protocol == truth.protocol
    headlines = scores.metrics.keys() & {"ap", "pckh", "mota", "hota"}
    assert ("mota" in headlines) == dataset.name.startswith("posetrack")
    assert [scores.metrics[name] for name in headlines] == pytest.approx([100] * len(headlines))


def test_a_submission_scores_as_the_poses_in_it_do(dataset, tmp_path):
    truth, rng = read_split(dataset, "val"), np.random.default_rng(0)
    poses = [
        Poses(
            found.joints + rng.normal(0, 3, found.joints.shape),
            rng.random(found.present.shape) * found.present,
            rng.random(len(found)),
        )
        for found in true_poses(truth)
    ]
    poses[1] = Poses.empty(len(truth.skeleton))
    results = tmp_path / results_name(truth)
    write_results(results, truth, poses)
    from_file, direct = evaluate(dataset, results), score(truth, poses)
    assert "mota" not in from_file.metrics
    assert from_file.metrics == pytest.approx(direct.metrics, nan_ok=True)
    assert from_file.official == pytest.approx(direct.official, nan_ok=True)


def test_a_submission_may_be_empty(dataset, tmp_path):
    truth = read_split(dataset, "val")
    results = tmp_path / results_name(truth)
    write_results(results, truth, [Poses.empty(len(truth.skeleton))] * len(truth))
    assert not any(found.present.any() for found in read_results(results, truth))
    assert next(iter(evaluate(dataset, results).metrics.values())) == 0


@pytest.mark.parametrize("format", FORMATS)
def test_scenes_may_have_nobody_and_a_split_no_scenes(tmp_path, format):
    generate(tmp_path, format, replace(SCENES, train=3, val=0, frames=2, people=(0, 0)))
    assert len(read_split(tmp_path, "train").people) == 0


def test_a_video_format_makes_clips_of_single_frames(tmp_path):
    generate(tmp_path, "posetrack18", Scenes(train=30, val=1, size=(64, 48)))
    train = read_split(tmp_path, "train")
    assert (len(set(train.images.sequences)), len(train)) == (2, 40)


def test_existing_files_are_never_replaced(tmp_path):
    own = tmp_path / "own/annotations/person_keypoints_train.json"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        generate(tmp_path / "own", "coco", SCENES)
    assert own.read_text() == "mine"

    generate(tmp_path / "scenes", "coco", SCENES)
    times = {path: path.stat().st_mtime_ns for path in (tmp_path / "scenes").rglob("*")}
    generate(tmp_path / "scenes", "coco", SCENES)
    with pytest.raises(InputError, match="other generated scenes"):
        generate(tmp_path / "scenes", "coco", replace(SCENES, seed=1))
    assert times == {path: path.stat().st_mtime_ns for path in (tmp_path / "scenes").rglob("*")}


def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(path, picture):
        path.parent.mkdir()
        raise KeyboardInterrupt

    monkeypatch.setattr(generator, "write_image", interrupt)
    with pytest.raises(KeyboardInterrupt):
        generate(tmp_path, "coco", SCENES)
    assert not list(tmp_path.iterdir())
