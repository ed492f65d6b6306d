import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

from bench.tracking import load, second_window
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, write_results
from posearena.formats.clips import sequence_rows
from posearena.formats.listed import read_listed_image
from posearena.formats.video import VideoWriter, read_frames
from posearena.inference import Detection
from posearena.inference.batching import Batching
from posearena.inference.tracked import fit_to_model, track
from posearena.metrics import evaluate
from posearena.tracking import load_costs
from posearena.tracking.costs import default_costs
from posearena.tracking.solvers import relative_gap, solve


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The truth of three generated clips."""
    folder = tmp_path_factory.mktemp("clips")
    generate(folder, "posetrack18", Scenes(train=1, val=3, frames=20, people=(2, 3), overlap=0))
    return folder / "annotations" / "val"


def detections(table):
    """Jittered true poses with no identities, one joint in twenty of them wild."""
    rng = np.random.default_rng(0)
    for row in range(len(table)):
        poses = table.people_in(row).as_poses()
        wild = rng.random(poses.joint_scores.shape) < 0.05
        joints = poses.joints + rng.normal(0, 1 + 40 * wild[..., None], poses.joints.shape)
        scores = poses.joint_scores * rng.uniform(0.7, 1, wild.shape) * (1 - 0.3 * wild)
        yield replace(poses, joints=joints, joint_scores=scores, track_ids=None)


@pytest.fixture(scope="module")
def poses(clips, tmp_path_factory):
    table, folder = read_annotations(clips), tmp_path_factory.mktemp("poses")
    write_results(folder, table, list(detections(table)))
    return folder


def test_poses_are_tracked_into_files_of_the_same_names_without_torch(clips, poses, tmp_path):
    code = "import sys, posearena.cli as c; c.main(); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", code, "track", "--poses", poses, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "objective" in done.stderr and not done.stdout
    assert {f.name for f in tmp_path.iterdir()} == {f.name for f in poses.iterdir()}
    assert evaluate(clips, tmp_path).metrics["mota"] > 90


def test_fitted_costs_are_used(cli, clips, poses, tmp_path):
    costs = tmp_path / "costs.json"
    cli("track", "fit", clips, "--poses", poses, "--out", costs)
    fitted, defaults = load_costs(costs).models, default_costs().models
    assert fitted["motion"] != defaults["motion"] and fitted["votes"] == defaults["votes"]
    own = cli("track", "--poses", poses, "--costs", costs, "--out", tmp_path / "own")
    shipped = cli("track", "--poses", poses, "--out", tmp_path / "shipped", fresh=True)
    assert own.stderr.split("objective")[1] != shipped.stderr.split("objective")[1]
    assert evaluate(clips, tmp_path / "own").metrics["mota"] > 90


def test_mistakes_are_explained_and_the_input_survives(cli, clips, poses, tmp_path):
    before = {file: file.read_bytes() for file in poses.iterdir()}
    out = ["--out", tmp_path / "out"]
    for arguments, complaint in [
        (["--poses", poses, "--out", poses], "would be overwritten"),
        (["fit", clips, "--poses", poses, "--out", min(before)], "would be overwritten"),
        (["--poses", tmp_path / "none", *out], "no such file"),
        (["--poses", tmp_path, *out], "no PoseTrack files"),
        (["--poses", poses, "--boxes", tmp_path, *out], "needs its boxes"),
        (["model.ckpt", *out], "either MODEL and VIDEO"),
    ]:
        assert complaint in cli("track", *arguments, fails=True).stderr
    assert before == {file: file.read_bytes() for file in poses.iterdir()}
    assert not any(tmp_path.iterdir())


class Replay:
    """An estimator that reports a dataset's noisy truth, one row for each image."""

    finds_joints, needs_boxes, operating_threshold = True, False, 0
    batching, category = Batching(1, on_cpu=True), "person"

    def __init__(self, table):
        self.skeleton, self.found = table.skeleton, cycle(detections(table))

    def run(self, requests):
        for request in requests:
            yield request if isinstance(request, InputError) else Detection(next(self.found))


@pytest.fixture(scope="module")
def movie(clips, tmp_path_factory):
    table, path = read_annotations(clips), tmp_path_factory.mktemp("movie") / "clip.avi"
    with VideoWriter(path, 10) as writer:
        for row in next(iter(sequence_rows(table).values())):
            writer.write(read_listed_image(table, row))
    return path


def test_a_video_gives_timed_results_and_a_drawing(clips, movie, tmp_path):
    table, out = read_annotations(clips), tmp_path / "tracks.json"
    track(Replay(table), movie, out, draw=tmp_path / "drawn.mp4")
    records = json.loads(out.read_text())
    assert {record["image_id"] for record in records} == set(range(20))
    assert {record["track_id"] for record in records} == set(range(len(table.people_in(0))))
    assert any(record["filled"] for record in records)
    for record in records:
        assert record["seconds"] == pytest.approx(record["image_id"] / 10)
        triples = np.reshape(record["keypoints"], (-1, 3))
        guessed = triples[:, :2].any(axis=1) & (triples[:, 2] == 0)
        assert record["filled"] == np.flatnonzero(guessed).tolist()
    for plain, drawn in zip(read_frames(movie), read_frames(tmp_path / "drawn.mp4"), strict=True):
        assert 0.003 < (abs(plain.image - drawn.image.astype(int)).max(axis=2) > 60).mean() < 0.2


def test_a_damaged_video_keeps_the_results_so_far(clips, movie, tmp_path):
    content, cut = movie.read_bytes(), tmp_path / "cut.avi"
    cut.write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(InputError, match=r"cut\.avi: .*cut short"):
        track(Replay(read_annotations(clips)), cut, tmp_path / "out.json", tmp_path / "drawn.mp4")
    frames = {record["image_id"] for record in json.loads((tmp_path / "out.json").read_text())}
    assert 3 < len(frames) < 20
    assert len(list(read_frames(tmp_path / "drawn.mp4"))) == len(frames)


def test_a_dataset_is_tracked_and_fitted_with_flow(clips, tmp_path):
    table = read_annotations(clips)
    track(Replay(table), clips, tmp_path / "out")
    assert evaluate(clips, tmp_path / "out").metrics["mota"] > 90
    costs = fit_to_model(clips, Replay(table), tmp_path / "costs.json")
    assert costs.models["flow"] != default_costs().models["flow"]


def test_a_checkpoint_tracks_a_folder_of_frames(cli, clips, tmp_path):
    table = read_annotations(clips)
    generate(tmp_path / "stills", "coco", Scenes(train=8, val=1))
    model = tmp_path / "model"
    cli(
        "fit", "demo", "--model", "gpn", "--data", tmp_path / "stills", "--out", model, "--steps", 1
    )
    (frames := tmp_path / "frames").mkdir()
    for row in range(3):
        shutil.copy(table.path(row), frames)
    cli("track", model, frames, "--out", tmp_path / "out.json", "--draw", tmp_path / "drawn.mp4")
    assert all(r["image_id"] < 3 for r in json.loads((tmp_path / "out.json").read_text()))
    assert len(list(read_frames(tmp_path / "drawn.mp4"))) == 3


@pytest.mark.parametrize(("options", "least"), [([], 91), (["--no-smooth"], 73)])
def test_mota_on_real_tracks_with_simulated_detections(cli, samples, tmp_path, options, least):
    dev = samples / "tracking" / "dev"
    cli("track", "--poses", dev / "poses", "--boxes", dev / "boxes", "--out", tmp_path, *options)
    assert evaluate(dev / "truth", tmp_path).metrics["mota"] >= least
    assert len(read_results(tmp_path, read_annotations(dev / "truth"))) == 1019


def test_the_heuristic_is_near_the_optimum_on_real_windows(samples):
    _, videos = load(samples / "tracking" / "fit")
    problems = [second_window(frames, 3) for frames in videos[2::3]]
    gaps = [relative_gap(solve(p).objective, solve(p, "highs", 1).bound) for p in problems]
    assert np.mean(gaps) < 0.005
