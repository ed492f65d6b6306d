"""A format is one class and one entry of `FORMATS`, and then every command takes it."""

import json
import shutil

import numpy as np
import pytest

import posearena
from posearena import formats
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_annotations, read_results, read_split, write_results
from posearena.formats.base import Format
from posearena.formats.records import Records, find_root, listed_images, read_lines
from posearena.structures import COCO, Poses


class Toy(Format):
    """A line for each person: the picture, then x and y of each of COCO's joints."""

    name = "toy"
    suffixes = (".toy",)

    def read_labels(self, probe):
        lines = [line.split() for _, line in read_lines(probe.path)]
        files, rows = np.unique([line[0] for line in lines], return_inverse=True)
        joints = np.array([line[1:] for line in lines], float).reshape(-1, len(COCO), 2)
        images, root = listed_images(files), find_root(probe.path, files)
        return Records.of(rows, joints).as_truth(COCO, images, self.name, "coco", root)


class JsonToy(Toy):
    """It shares its ending with COCO, and has results of its own."""

    name = "json-toy"
    suffixes = (".json",)
    results_name = "results.npy"

    def recognises(self, probe):
        return "bodies" in probe.keys

    def read_labels(self, probe):
        joints = np.array(probe.json()["bodies"], float)
        images = listed_images(["a.jpg"])
        return Records.of([0] * len(joints), joints).as_truth(COCO, images, "", "coco", probe.path)

    def write_results(self, path, truth, poses):
        np.save(path, poses[0].joints)

    def read_results(self, path, truth):
        joints = np.load(path)
        return [Poses(joints, np.ones(joints.shape[:2]), np.ones(len(joints)))]


@pytest.fixture(autouse=True)
def listed():
    formats.FORMATS[:0] = Toy(), JsonToy()
    yield
    del formats.FORMATS[:2]


@pytest.fixture
def scenes(tmp_path):
    generate(tmp_path / "coco", "coco", Scenes(6, 3, size=(96, 96), people=(2, 2)))
    return tmp_path / "coco"


@pytest.fixture
def toy(scenes, tmp_path):
    folder = shutil.copytree(scenes, tmp_path / "toy", ignore=shutil.ignore_patterns("*.json"))
    for split in "train", "val":
        truth = read_split(scenes, split)
        people = zip(
            truth.images.files[truth.people.image], truth.people.labelled_joints, strict=True
        )
        lines = [" ".join([f"{split}/{file}", *map(str, joints.flat)]) for file, joints in people]
        (folder / f"{split}.toy").write_text("\n".join(lines))
    return folder


def test_it_is_read_checked_and_scored(toy, scenes, tmp_path):
    expected = read_split(scenes, "val").people.labelled_joints
    for truth in read_annotations(toy / "val.toy"), read_annotations(toy), read_split(toy, "val"):
        np.testing.assert_array_equal(truth.people.labelled_joints, expected)
    findings = posearena.check(toy)
    assert [(s.format, s.people) for s in findings.splits.values()] == [("toy", 12), ("toy", 6)]
    assert findings.num_problems == 0
    poses = [truth.people_in(row).as_poses()[:1] for row in range(3)]
    write_results(tmp_path / "half.json", truth, poses)
    assert posearena.evaluate(toy, tmp_path / "half.json").metrics["ar"] == pytest.approx(50)


def test_it_is_trained_on_and_predicted(toy, tmp_path):
    small = {"input_size": 64, "batch_size": 2, "curve_images": 1}
    posearena.fit("demo", tmp_path / "run", toy, {"budget.steps": 2, "data": small}, "gpn")
    posearena.predict(tmp_path / "run", toy, tmp_path / "out.json")
    assert len(read_results(tmp_path / "out.json", read_split(toy, "val"))) == 3


def test_a_json_format_with_its_own_results_leaves_cocos_files_alone(scenes, tmp_path):
    bodies = np.random.default_rng(0).uniform(0, 200, (2, len(COCO), 2))
    (tmp_path / "val.json").write_text(json.dumps({"bodies": bodies.tolist()}))
    truth = read_annotations(tmp_path)
    results = tmp_path / formats.results_name(truth)
    write_results(results, truth, [truth.people.as_poses()])
    assert truth.format == "json-toy"
    np.testing.assert_array_equal(np.load(results), bodies)
    assert posearena.evaluate(tmp_path, results).metrics["ap"] == pytest.approx(100)

    shutil.copy(scenes / "annotations/person_keypoints_val.json", tmp_path / "val.json")
    assert read_split(tmp_path, "val").format == "coco"
