"""No command replaces an input or a user's file, and each replaces its own earlier output."""

import json
import re
import shutil
from dataclasses import replace

import cv2
import pytest

import posearena
from posearena import leaderboard
from posearena.datasets.generate import FORMATS, generate
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.files import write_bytes
from posearena.formats import (
    read_split,
    result_files,
    results_name,
    write_results,
)
from posearena.formats.drawings import DRAWING, write_drawing
from posearena.formats.images import IMAGE_SUFFIXES, read_image, write_image
from posearena.formats.video import VIDEO_SUFFIXES, read_frames
from posearena.outputs import claim
from posearena.tracking import fit_tracker

CLIPS = Scenes(train=1, val=2, frames=6, size=(128, 96), people=(2, 2))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture
def home(compared, scenes, tmp_path, monkeypatch):
    """A user's folder, which is the working one."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(scenes / "val", "photos")
    shutil.copytree("photos", "originals")
    shutil.copy(min(tmp_path.glob("photos/*")), "photo.jpg")
    shutil.copy(compared / "mspaf/model.ckpt", "other.ckpt")
    shutil.copy(scenes / "annotations/person_keypoints_val.json", "labels.json")
    shutil.copytree(compared / "gpn", "gpn")
    for name in "clip.mp4", "other.mp4":
        camera = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"mp4v"), 25, (160, 128))
        for _ in range(3):
            camera.write(cv2.resize(cv2.imread("photo.jpg"), (160, 128)))
        camera.release()
    theirs = json.loads((compared / "mspaf/results.json").read_text())
    (tmp_path / "theirs.json").write_text(json.dumps(theirs))
    (tmp_path / "link.json").symlink_to("labels.json")
    (tmp_path / "notes").mkdir()
    for name in "report.md", "run.json", "board.md", "net.onnx":
        (tmp_path / "notes" / name).write_text("# My notes")
    return tmp_path


def predict(out="poses.json", source="photo.jpg", **options):
    return lambda: posearena.predict("gpn", source, out, **options)


def track(out="tracks.json", **options):
    return lambda: posearena.track("gpn", "clip.mp4", out, **options)


def compare(out, **options):
    return lambda: posearena.compare(None, out, "labels.json", **options)


def test_a_users_files_are_never_replaced(home, scenes, quick_recipe):
    before = contents(home)
    refused = {
        "is one of the inputs": [
            predict(draw="photo.jpg"),
            predict(source="photos", draw="photos"),
            track(draw="clip.mp4"),
            compare(".", checkpoints={"gpn": "gpn"}, results={"before": "gpn/results.json"}),
        ],
        "would be overwritten, and is not": [
            *map(predict, ["labels.json", "link.json", "theirs.json", "gpn/run.json"]),
            predict("labels.json", scenes),
            predict(source="photos", draw="originals"),
            predict(source="clip.mp4", draw="other.mp4"),
            track("gpn/results.json"),
            track(draw="other.mp4"),
            lambda: posearena.check(scenes, "photo.jpg"),
            lambda: posearena.export("gpn", "notes/net.onnx"),
            lambda: posearena.detect("gpn", scenes, "gpn/results.json"),
            lambda: posearena.fit(quick_recipe, "notes", scenes, model="gpn"),
            lambda: leaderboard.export([], home / "notes/board.md"),
            compare("notes", results={"theirs": "theirs.json"}),
        ],
        "must end in .json": [
            *map(predict, ["photo.jpg", "other.ckpt", "new.xlsx", "new.mat", "new.txt"]),
            *map(track, ["other.mp4", "new.pdf"]),
        ],
        "is not a file": [predict("photos")],
        "where a folder is needed": [predict("photo.jpg/new.json")],
        "both a file and a folder": [predict("same", draw="same")],
        "leave out the ending": [predict(source=scenes, draw="new.pdf")],
        "holds another model": [compare(".", checkpoints={"gpn": "other.ckpt"})],
    }
    for message, commands in refused.items():
        for command in commands:
            with pytest.raises(InputError, match=message):
                command()
    assert contents(home) == before


def test_each_command_replaces_its_own_output(home, scenes):
    (home / "poses.json").touch()
    commands = [
        predict(draw="drawn.png"),
        predict(source="photos", draw="drawn"),
        predict(source="clip.mp4", draw="frames"),
        predict(source="clip.mp4", draw="drawn.mp4"),
        predict(source=scenes, draw="drawn"),
        track(draw="drawn.mp4"),
        lambda: posearena.check(scenes, "sheet.jpg"),
        *(lambda s=s: leaderboard.export([], home / f"board.{s}") for s in ("md", "html", "csv")),
        compare("report", results={"theirs": "theirs.json"}),
    ]
    for command in commands:
        command()
        times = {path: path.stat().st_ino for path in contents(home)}
        command()
        assert any(path.stat().st_ino != inode for path, inode in times.items())
    with pytest.raises(InputError, match="is one of the inputs"):
        predict(source="drawn.png", draw="drawn.png")()


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_a_drawing_is_told_from_a_picture_of_the_same_pixels(scenes, tmp_path, suffix):
    pixels, paths = read_image(min(scenes.glob("val/*"))), [tmp_path / f"{n}{suffix}" for n in "ab"]
    write_drawing(paths[0], pixels)
    write_image(paths[1], pixels)
    assert list(map(DRAWING.recognises, paths)) == [True, False]
    assert (read_image(paths[0]) == read_image(paths[1])).all()


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_a_drawn_video_of_any_kind_can_be_drawn_again(home, suffix):
    for _ in range(2):
        track(draw=f"drawn{suffix}")()
    assert len(list(read_frames(home / f"drawn{suffix}"))) == 3


@pytest.mark.parametrize("format", FORMATS)
def test_results_replace_results_and_no_labels_in_every_format(tmp_path, format):
    generate(tmp_path / "data", format, CLIPS)
    truth = read_split(tmp_path / "data", "val")
    poses, out = (
        [truth.people_in(row).as_poses() for row in range(len(truth))],
        tmp_path / results_name(truth),
    )
    write_results(out, truth, poses)
    files = result_files(out, truth, tracked=truth.people.track_ids is not None)
    claim(files)
    assert all(path.is_file() for path, _ in files)
    labels = [
        path for path in contents(tmp_path / "data") if path.suffix in (".json", ".mat", ".txt")
    ]
    assert labels and not any(map(files[0][1].recognises, labels))
    message = "must end in" if out.suffix else "leave out the ending"
    with pytest.raises(InputError, match=message):
        claim(result_files(tmp_path / "results.csv", truth))


def test_tracks_replace_neither_labels_nor_their_poses(cli, tmp_path):
    generate(tmp_path / "data", "posetrack18", CLIPS)
    labels, truth = tmp_path / "data/annotations/val", read_split(tmp_path / "data", "val")
    poses = [replace(truth.people_in(row).as_poses(), track_ids=None) for row in range(len(truth))]
    write_results(tmp_path / "poses", truth, poses)
    for file in labels.iterdir():
        headless = re.sub(rb',"bbox_head":\[[^]]*\]', b"", file.read_bytes())
        write_bytes(tmp_path / "headless" / file.name, headless)
    shutil.copytree(tmp_path / "poses", tmp_path / "copy")
    before = contents(tmp_path)
    cli("track", "--poses", tmp_path / "poses", "--out", labels, fails=True)
    for name, message in {
        "headless": "is not PoseTrack results",
        "poses": "is one of the inputs",
        "copy": "is not PoseTrack results",
        "tracks.pdf": "into a folder",
    }.items():
        with pytest.raises(InputError, match=message):
            posearena.track_poses(tmp_path / "poses", tmp_path / name)
    with pytest.raises(InputError, match="not tracker costs"):
        fit_tracker(labels, tmp_path / "poses", min(labels.iterdir()))
    assert contents(tmp_path) == before
    for _ in range(2):
        posearena.track_poses(tmp_path / "poses", tmp_path / "tracks")
        fit_tracker(labels, tmp_path / "poses", tmp_path / "costs.json")


@pytest.mark.parametrize(
    ("name", "labels"),
    [("coco", "annotations/person_keypoints_val.json"), ("posetrack", "annotations/val")],
)
def test_predicting_on_a_dataset_never_replaces_its_labels(
    compared, datasets, tmp_path, name, labels
):
    model, data = compared / "gpn", shutil.copytree(datasets[name], tmp_path / "data")
    with pytest.raises(InputError, match="would be overwritten"):
        posearena.predict(model, data, data / labels)
    for _ in range(2):  # Earlier results may be replaced.
        posearena.predict(model, data, tmp_path / "results")
