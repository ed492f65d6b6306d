"""`predict`, `track` and `data suggest` into each format, with a trained model."""

import json

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO

import posearena
from posearena.errors import InputError
from posearena.formats import read_annotations, read_split, read_splits
from posearena.formats.images import write_image
from posearena.formats.listed import read_listed_image
from posearena.formats.video import VideoWriter, read_frames

TRAIN = "annotations/person_keypoints_train.json"


@pytest.fixture(scope="module")
def truth(scenes):
    return read_split(scenes, "val")


@pytest.fixture(scope="module")
def footage(truth, tmp_path_factory):
    """Four scenes of three frames each, as a video and as a folder."""
    folder = tmp_path_factory.mktemp("footage")
    with VideoWriter(folder / "clip.mp4", fps=10) as video:
        for number in range(12):
            video.write(image := read_listed_image(truth, number // 3))
            write_image(folder / f"frames/{number}.png", image)
    return folder


def test_the_table_has_what_the_json_has(cli, compared, footage, tmp_path):
    cli("predict", compared / "gpn", footage / "clip.mp4", "--out", tmp_path / "poses.csv")
    posearena.predict(compared / "gpn", footage / "clip.mp4", tmp_path / "poses.json")
    table, records = (
        pd.read_csv(tmp_path / "poses.csv"),
        json.loads((tmp_path / "poses.json").read_text()),
    )
    triples = np.reshape([record["keypoints"] for record in records], (-1, 3))
    triples[triples[:, 2] == 0] = np.nan
    assert len(records) > 6
    np.testing.assert_allclose(table[["x", "y", "score"]], triples, atol=1e-3)
    np.testing.assert_allclose(table["seconds"], table["frame"] / 10)


def test_frames_have_times_only_if_their_rate_is_given(cli, compared, footage, tmp_path):
    out = tmp_path / "tracks.csv"
    posearena.track(compared / "gpn", footage / "frames", out)
    assert pd.read_csv(out)["seconds"].isna().all()
    cli("track", compared / "gpn", footage / "frames", "--out", out, "--fps", 250)
    table = pd.read_csv(out)
    np.testing.assert_allclose(table["seconds"], table["frame"] / 250)
    assert (
        table["track"].notna().all()
        and (table["file"] == table["frame"].astype(str) + ".png").all()
    )
    with pytest.raises(InputError, match="--fps must be a positive number"):
        posearena.predict(compared / "gpn", footage / "frames", out, fps=0)


def test_a_table_of_a_dataset_or_of_its_folder_is_scored(compared, scenes, truth, tmp_path):
    for name, source in ("listed.csv", scenes), ("folder.csv", truth.root):
        posearena.predict(compared / "gpn", source, tmp_path / name)
    listed, folder = (
        posearena.evaluate(scenes, tmp_path / n) for n in ("listed.csv", "folder.csv")
    )
    assert listed.metrics["ap50"] > 0 and listed.metrics == pytest.approx(
        folder.metrics, nan_ok=True
    )


def test_predictions_become_marked_labels_that_are_never_overwritten(
    cli, compared, footage, tmp_path
):
    command = "predict", compared / "gpn", footage / "clip.mp4", "--out", tmp_path / "labels"
    cli(*command, "--format", "coco-labels")
    opened = COCO(tmp_path / "labels" / TRAIN)
    assert "Model-labelled" in opened.dataset["info"]["description"] and len(opened.anns) > 6
    labels = read_annotations(tmp_path / "labels" / TRAIN)
    for row, frame in zip(range(len(labels)), read_frames(footage / "clip.mp4"), strict=True):
        np.testing.assert_array_equal(read_listed_image(labels, row), frame.image)
    assert "new or empty folder" in cli(*command, "--format", "coco-labels", fails=True).stderr


def test_suggested_frames_are_of_different_scenes_and_not_of_labelled_ones(
    cli, compared, footage, tmp_path
):
    model, video = compared / "gpn", footage / "clip.mp4"
    said = cli("data", "suggest", model, video, "--count", 2, "--out", tmp_path / "first").stderr
    first = read_annotations(tmp_path / "first" / TRAIN)
    assert (
        f"2 of the 12 frames that were looked at, with {len(first.people)} model-labelled" in said
    )
    numbers = [int(name[5:11]) for name in first.images.files]
    numbers += posearena.suggest(model, video, tmp_path / "next", 2, "yolo", [tmp_path / "first"])
    assert sorted(number // 3 for number in numbers) == [0, 1, 2, 3]
    assert sum(map(len, read_splits(tmp_path / "next").values())) == 2
