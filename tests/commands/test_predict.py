import json
import shutil

import cv2
import numpy as np
import pytest

import posearena
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.images import (
    list_images,
    read_image,
    read_reduced,
    write_image,
)
from posearena.formats.listed import read_listed_image
from posearena.formats.video import VideoWriter, read_frames
from posearena.inference.pictures import MIN_REDUCED_SIDE
from tests.builders import MODELS


@pytest.fixture(scope="module")
def truth(scenes):
    return read_split(scenes, "val")


def test_an_annotation_file_gives_the_comparisons_results(cli, compared, scenes, tmp_path):
    listing = shutil.copy(scenes / "annotations/person_keypoints_val.json", tmp_path / "list.json")
    out, drawn = tmp_path / "out.json", tmp_path / "drawn"
    cli(
        "predict",
        compared / "gpn",
        listing,
        "--images",
        scenes / "val",
        "--out",
        out,
        "--draw",
        drawn,
    )
    assert out.read_bytes() == (compared / "gpn/results.json").read_bytes()
    assert len(list_images(drawn)) == 11


def test_a_folder_a_picture_and_a_video(compared, truth, tmp_path):
    model, out = compared / "mspaf/model.ckpt", tmp_path / "out.json"
    posearena.predict(model, truth.root, out, draw=tmp_path / "drawn")
    in_folder = json.loads(out.read_text())
    assert {record["file_name"] for record in in_folder} == set(truth.images.files)

    posearena.predict(model, truth.path(0), out, draw=tmp_path / "one.png")
    alone = json.loads(out.read_text())
    assert alone[0]["keypoints"] == pytest.approx(in_folder[0]["keypoints"], abs=0.5)
    assert (read_image(tmp_path / "one.png") != read_image(truth.path(0))).any()

    with VideoWriter(tmp_path / "clip.mp4", fps=10) as video:
        for row in range(6):
            video.write(read_listed_image(truth, row))
    posearena.predict(model, tmp_path / "clip.mp4", out, draw=tmp_path / "drawn.mp4")
    times = {record["image_id"]: record["seconds"] for record in json.loads(out.read_text())}
    assert times == pytest.approx({frame: frame / 10 for frame in range(6)})
    assert len(list(read_frames(tmp_path / "drawn.mp4"))) == 6


def test_given_boxes_replace_the_detector_or_filter_people(compared, scenes, truth, tmp_path):
    listing = scenes / "annotations/person_keypoints_val.json"
    people = json.loads(listing.read_text())["annotations"][:3]
    boxes = [
        {key: p[key] for key in ("image_id", "category_id", "bbox")} | {"score": 1} for p in people
    ]
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    arguments = listing, tmp_path / "out.json", None, tmp_path / "boxes.json"
    posearena.predict(compared / "mask-rcnn", *arguments)
    results = json.loads((tmp_path / "out.json").read_text())
    assert [result["image_id"] for result in results] == [box["image_id"] for box in boxes]
    posearena.predict(compared / "gpn", *arguments)
    kept = json.loads((tmp_path / "out.json").read_text())
    assert kept and {result["image_id"] for result in kept} <= {box["image_id"] for box in boxes}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (700, 2)])
def test_pictures_of_any_shape_are_ordinary(compared, name, shape):
    (poses,) = posearena.load_estimator(compared / name)([np.zeros((*shape, 3), np.uint8)])
    assert poses.joints.shape == (len(poses), 17, 2)


def test_drawing_never_overwrites_the_pictures(compared, truth, tmp_path):
    for source, draw in (truth.root, truth.root), (truth.path(0), truth.root), (truth.path(0),) * 2:
        with pytest.raises(InputError, match="overwrit"):
            posearena.predict(compared / "gpn", source, tmp_path / "out.json", draw=draw)


def test_one_two_and_three_ranks_give_the_same_results(
    cli, compared, scenes, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Sums round differently on more threads.
    results, listing = [], scenes / "annotations/person_keypoints_train.json"
    for devices in 1, 2, 3:  # The 200 images are two turns, so the third rank gets none.
        out = tmp_path / f"{devices}.json"
        options = f"--devices={devices}", "--precision=32", "--trainer.accelerator=cpu"
        cli("predict", compared / "mspaf", listing, "--out", out, "--batch-size=13", *options)
        results.append(out.read_bytes())
    assert len(set(results)) == 1
    assert posearena.evaluate(listing, out).metrics["ap"] > 10


def test_cocos_test_set_gets_results_but_no_score(cli, compared, scenes, tmp_path):
    labelled = scenes / "annotations/person_keypoints_val.json"
    listing, out = tmp_path / "annotations/image_info_test-dev2017.json", tmp_path / "out.json"
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}]
    listing.parent.mkdir()
    images = json.loads(labelled.read_text())["images"]
    listing.write_text(json.dumps({"images": images, "categories": categories}))
    shutil.copytree(scenes / "val", tmp_path / "test2017")

    posearena.predict(compared / "gpn", listing, out)
    assert out.read_bytes() == (compared / "gpn/results.json").read_bytes()
    assert "nothing to score" in cli("evaluate", listing, out, fails=True).stderr

    options = "--out", tmp_path / "a.json", "--batch-size=3"
    cli("detect", compared / "mask-rcnn", listing, *options, fresh=True)
    assert posearena.evaluate(labelled, tmp_path / "a.json", "boxes").metrics["ap"] > 10

    for split in "train", "val":
        shutil.copy(listing, listing.with_name(f"person_keypoints_{split}.json"))
    with pytest.raises(InputError, match="no labelled joints"):
        posearena.fit("gpn-small", tmp_path / "run", tmp_path)


def test_a_batch_holds_at_least_one_picture(compared, truth, tmp_path):
    with pytest.raises(InputError, match="batch_size"):
        posearena.predict(compared / "gpn", truth.root, tmp_path / "out.json", batch_size=0)


def test_a_large_jpeg_is_decoded_smaller_and_its_poses_are_in_its_own_pixels(
    compared, truth, tmp_path
):
    model, picture = compared / "gpn", read_listed_image(truth, 0)
    large = cv2.resize(picture, None, fx=16, fy=16)
    write_image(tmp_path / "large.jpg", large)
    assert read_reduced(tmp_path / "large.jpg", MIN_REDUCED_SIDE).factor > 1
    posearena.predict(model, tmp_path / "large.jpg", tmp_path / "poses.json", precision="32")
    best = json.loads((tmp_path / "poses.json").read_text())[0]
    (expected,) = posearena.load_estimator(model, precision="32")([large])
    gaps = np.abs(expected.joints - np.reshape(best["keypoints"], (-1, 3))[:, :2])
    assert np.median(gaps, axis=(1, 2)).min() < 4


def test_a_dataset_with_its_pictures_beside_the_labels_is_a_dataset(compared, datasets, tmp_path):
    model, data = compared / "gpn", datasets["coco"]
    (flat := tmp_path / "flat").mkdir()
    for split in "train", "val":
        shutil.copytree(data / split, flat, dirs_exist_ok=True)
        shutil.copy(data / f"annotations/person_keypoints_{split}.json", flat / f"{split}.json")
    with pytest.raises(InputError, match="drawings go into a folder"):
        posearena.predict(model, flat, tmp_path / "out.json", draw=tmp_path / "drawn.mp4")
