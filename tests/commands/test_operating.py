"""What a trained model gives by default: all that it is confident of, and nothing else."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import posearena
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.detectors import load_detector
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.images import read_image, write_image
from posearena.formats.listed import read_listed_image
from posearena.formats.video import VideoWriter
from posearena.inference.detectors import DetectorSettings
from posearena.metrics.threshold import operating_threshold
from tests.builders import MODELS


@pytest.fixture(scope="module")
def truth(scenes):
    return read_split(scenes, "val")


def records(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("name", MODELS)
def test_pictures_give_about_the_people_and_a_dataset_every_pose(compared, truth, tmp_path, name):
    model, out = compared / name, tmp_path / "out.json"
    threshold, everything = Checkpoint.load(model).min_score, records(model / "results.json")
    posearena.predict(model, truth.root, out)
    kept = [result["score"] for result in everything if result["score"] >= threshold]
    assert [result["score"] for result in records(out)] == pytest.approx(kept)
    assert abs(len(kept) - len(truth.people)) <= len(truth.people) / 3
    posearena.predict(model, truth.root, out, min_score=0)
    assert len(records(out)) == len(everything) > len(kept)

    (entry,) = (m for m in records(compared / "report.json")["models"] if m["name"] == name)
    confusion = np.array(entry["counting"]["confusion"])
    assert entry["min_score"] == threshold
    assert confusion.sum(axis=0) @ np.arange(confusion.shape[1]) == pytest.approx(len(kept), abs=1)


def test_the_threshold_is_that_of_the_training_pictures(compared, scenes):
    train, estimator = read_split(scenes, "train"), posearena.load_estimator(compared / "gpn")
    poses = estimator(read_listed_image(train, row) for row in range(len(train)))
    assert estimator.operating_threshold == operating_threshold(train, poses)


def test_min_score_reaches_drawings_and_tracks(cli, compared, truth, tmp_path):
    model, out, clip = compared / "gpn", tmp_path / "out.json", tmp_path / "clip.mp4"
    cli(
        "predict", model, truth.path(0), "--out", out, "--min-score=1", "--draw", tmp_path / "a.png"
    )
    assert (
        records(out) == [] and (read_image(tmp_path / "a.png") == read_image(truth.path(0))).all()
    )
    with VideoWriter(clip, 10) as video:
        for _ in range(6):
            video.write(read_listed_image(truth, 0))
    posearena.track(model, clip, tracks := tmp_path / "tracks.json")
    assert len({record["track_id"] for record in records(tracks)}) == len(truth.people_in(0))
    posearena.track(model, clip, tracks, min_score=1)
    assert records(tracks) == []
    with pytest.raises(InputError, match="--min-score is from 0 to 1"):
        posearena.predict(model, clip, out, min_score=50)


@pytest.mark.parametrize("name", MODELS)
def test_no_cap_binds_in_a_crowd(compared, truth, tmp_path, name):
    picture, size = np.tile(read_listed_image(truth, 0), (11, 11, 1)), 11 * 96
    content = torch.load(compared / name / "model.ckpt")
    for part in content["model"]["init_args"].values():
        if isinstance(part, dict) and "max_people" in part:
            part["max_people"] = 64
    torch.save(content | {"format_version": 2}, tmp_path / "old.ckpt")
    for model in compared / name, tmp_path / "old.ckpt":
        estimator = posearena.load_estimator(model, size)
        assert len(estimator([picture])[0].above(estimator.operating_threshold)) >= 115
    if name == "mask-rcnn":
        settings = DetectorSettings(str(model), input_size=size)
        assert (load_detector(settings)([picture])[0][:, 4] > 0.5).sum() >= 115
    saved = Checkpoint.load(compared / name)
    assert replace(saved, min_score=None).estimator(saved.module()).operating_threshold == 0.2


def test_a_folders_results_are_scored_on_its_own_pictures(compared, scenes, truth, tmp_path):
    model, out = compared / "gpn", tmp_path / "out.json"
    posearena.predict(model, truth.root, out, min_score=0)
    expected = posearena.evaluate(scenes, model / "results.json").metrics["ap"]
    assert (
        posearena.evaluate(scenes, out).metrics["ap"] == pytest.approx(expected) and expected > 10
    )

    export = shutil.copytree(truth.root, tmp_path / "export")
    shutil.copy(scenes / "annotations/person_keypoints_val.json", export / "_annotations.coco.json")
    posearena.predict(model, export, out)
    unsplit = (posearena.evaluate(export, path).metrics for path in (out, model / "results.json"))
    assert next(unsplit) == pytest.approx(next(unsplit), abs=0.5, nan_ok=True)


def test_bad_files_are_named_and_the_rest_is_kept(cli, compared, scenes, truth, tmp_path):
    data, out = shutil.copytree(scenes, tmp_path / "data"), tmp_path / "out.json"
    names = truth.images.files.tolist()
    (cut := data / "val" / names[3]).write_bytes(truth.path(3).read_bytes()[:900])
    shutil.copy(truth.path(0), os.fsencode(data / "val") + b"/caf\xe9.jpg")
    options = "--out", out, "--min-score=0", "--draw", tmp_path / "drawn"
    said = cli("predict", compared / "gpn", data / "val", *options, fails=True).stderr
    assert str(cut) in said and "not in UTF-8" in said
    assert {result["file_name"] for result in records(out)} == {*names} - {names[3]}
    assert len(list((tmp_path / "drawn").iterdir())) == 10

    for command, model in (posearena.predict, "gpn"), (posearena.detect, "mask-rcnn"):
        with pytest.raises(InputError, match=names[3]):
            command(compared / model, data, out := tmp_path / f"{model}.json")
        assert {result["image_id"] for result in records(out)} == {*np.delete(truth.images.ids, 3)}
    before = (out := tmp_path / "gpn.json").read_bytes()
    with pytest.raises(InputError, match="cut short"):
        posearena.predict(compared / "gpn", cut, out)
    assert out.read_bytes() == before


def test_tracks_keep_their_frame_numbers_and_identities_across_a_hole(compared, truth, tmp_path):
    for frame in range(12):
        write_image(tmp_path / f"frames/{frame}.png", read_listed_image(truth, 0))
    (tmp_path / "frames/5.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"5\.png"):
        posearena.track(compared / "gpn", tmp_path / "frames", tmp_path / "tracks.json")
    first = [r["image_id"] for r in records(tmp_path / "tracks.json") if r["track_id"] == 0]
    assert first == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]


def test_every_page_of_a_stack_is_predicted(compared, truth, tmp_path):
    pages = [Image.fromarray(read_listed_image(truth, row)) for row in range(3)]
    pages[0].save(tmp_path / "stack.tif", save_all=True, append_images=pages[1:])
    for source, key in (tmp_path / "stack.tif", "image_id"), (tmp_path, "page"):
        posearena.predict(compared / "gpn", source, tmp_path / "out.json", min_score=0)
        assert {result[key] for result in records(tmp_path / "out.json")} == {0, 1, 2}
