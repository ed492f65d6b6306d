import json
import subprocess
import sys

import numpy as np
import pytest

from posearena.datasets.check import check
from posearena.datasets.generate import FORMATS, generate
from posearena.drawing.scenes import Scenes
from posearena.drawing.sheets import TILE
from posearena.formats.images import read_image, write_image
from tests.formats.coco_files import HEIGHT, WIDTH, random_truth, save


def with_pictures(folder, truth, split="train"):
    for image in truth["images"]:
        write_image(folder / split / image["file_name"], np.zeros((HEIGHT, WIDTH, 3), np.uint8))
    return save(folder / "annotations" / f"person_keypoints_{split}.json", truth)


def test_generate_then_check_on_the_command_line(tmp_path, cli, monkeypatch):
    data = tmp_path / "data"
    settings = "--train 3 --val 2 --people 2 2 --size 160 120 --height 0.5 0.6 --seed 4"
    cli("data", "generate", "--out", data, *settings.split())
    before = sorted(data.rglob("*"))
    monkeypatch.chdir(data)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    printed = cli("data", "check", ".", fresh=True).stdout
    assert "3 images, 6 people with joints" in printed
    assert "2 images, 4 people with joints" in printed
    assert "No problems found" in printed
    [sheet] = tmp_path.glob("*.jpg")
    assert str(sheet) in printed
    assert read_image(sheet).shape == (2 * TILE[1], 4 * TILE[0], 3)
    assert sorted(data.rglob("*")) == before
    assert read_image(next(data.glob("val/*.jpg"))).shape == (120, 160, 3)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_can_be_checked(tmp_path, format):
    generate(tmp_path / "data", format, Scenes(1, 1, frames=2, size=(96, 96), people=(1, 1)))
    findings = check(tmp_path / "data", tmp_path / "sheet.jpg")
    assert [split.people for split in findings.splits.values()] == [2, 2]
    assert findings.num_problems == 0
    assert (tmp_path / "sheet.jpg").is_file()


def test_counts_agree_with_the_file(tmp_path):
    truth = random_truth()
    [summary] = check(with_pictures(tmp_path, truth)).splits.values()
    posed = [person for person in truth["annotations"] if person["num_keypoints"]]
    crowds = sum(person["iscrowd"] for person in truth["annotations"])
    per_image = [sum(p["image_id"] == image["id"] for p in posed) for image in truth["images"]]
    assert (summary.people, summary.crowds) == (len(posed), crowds)
    assert summary.unlabelled == len(truth["annotations"]) - len(posed) - crowds
    assert summary.people_per_image == [per_image.count(n) for n in range(max(per_image) + 1)]
    assert summary.joints["left_eye"] == sum(person["keypoints"][5] > 0 for person in posed)


def test_the_sheet_draws_labels_where_they_are(tmp_path):
    truth = random_truth(images=1, joints=["nose"])
    person = {"image_id": 3, "keypoints": [100, 250, 2]}
    check(with_pictures(tmp_path, truth | {"annotations": [person]}), tmp_path / "sheet.png")
    below_caption = read_image(tmp_path / "sheet.png")[20:].max(axis=2) > 128
    assert np.argwhere(below_caption).mean(axis=0) == pytest.approx([250 - 20, 100], abs=0.5)


def test_every_fault_is_named_and_the_command_fails(tmp_path, cli):
    truth = random_truth(joints=["nose", "left_paw"])
    truth["annotations"].append({"image_id": 3, "keypoints": [WIDTH + 50, 5, 2, 9, 9, 2]})
    with_pictures(tmp_path, truth)
    (tmp_path / "train/3.jpg").unlink()
    (tmp_path / "train/10.jpg").write_bytes((tmp_path / "train/10.jpg").read_bytes()[:900])
    write_image(tmp_path / "train/17.jpg", np.zeros((WIDTH, HEIGHT, 3), np.uint8))
    done = cli("data", "check", tmp_path, "--json", "--sheet", tmp_path / "s.jpg", fails=True)
    findings = json.loads(done.stdout)
    shares = findings["splits"].values()  # A lone training split is shared out.
    problems, notes = (str([share[key] for share in shares]) for key in ("problems", "notes"))
    for fault in "3.jpg: there is no such", "10.jpg: cannot read", "17.jpg is 360x480":
        assert fault in problems
    for remark in "usable `area`", "usable `bbox`", "first in 3.jpg", "a guess", "left_paw has no":
        assert remark in notes
    assert "3 problems" in done.stderr


def test_a_file_that_labels_nobody(tmp_path):
    truth = random_truth(images=1, joints=["nose"]) | {"annotations": []}
    [summary] = check(with_pictures(tmp_path, truth)).splits.values()
    assert ["not loose points" in text for text in summary.problems] == [True]


def test_splits_that_share_pictures_or_differ_in_joints(tmp_path):
    with_pictures(tmp_path, random_truth(images=3), "images").rename(tmp_path / "train.json")
    save(tmp_path / "val.json", random_truth(images=2, joints=["nose"]))
    joints, pictures = check(tmp_path).problems
    assert "left_ankle" in joints
    assert "2 pictures are in both splits" in pictures


def test_the_data_commands_need_no_torch():
    code = "import sys, posearena.cli.data\n"
    code += (
        "from posearena.datasets import check, download, generate; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
