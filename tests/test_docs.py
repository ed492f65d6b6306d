"""The Python in the docs runs, and the names in them exist."""

import re
import shutil
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import posearena
from posearena import formats
from posearena.formats import read_split, write_results
from posearena.formats.images import read_image
from posearena.formats.video import VideoWriter
from posearena.metrics import PROTOCOLS
from tests.pages import BLOCKS, PAGES, ROOT, run_page

# What the pages of version 0.3.0 import or call, besides those in today's.
RELEASED = [
    "benchmarks.ceiling.perfect_poses",
    "inference.tracked.fit_to_model",
    "lightning_modules.bottom_up.BottomUpModule",
    "tracking.fit_tracker",
    "training.detectors.load_detector",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photo(scenes):
    return shutil.copy(min(scenes.glob("val/*")), "photo.jpg")


def test_every_page_with_python_is_run():
    # Those two are run beside the other tests of their subjects.
    elsewhere = {"lightning", "export"}
    here = {name.removeprefix("test_") for name in globals()}
    assert {page.replace("-", "_") for page in BLOCKS if BLOCKS[page]} <= here | elsewhere


def test_the_names_of_modules_and_functions_exist():
    folders = "|".join(path.parent.name for path in ROOT.glob("posearena/*/__init__.py"))
    dotted = rf"`(?:posearena\.|(?=(?:{folders})\.))([\w.]+)[`(]"
    names = {name for text in PAGES.values() for name in re.findall(dotted, text)}
    assert len(names) > 50
    # An entry point's group, files, and keys of recipes.
    others = {"plugins", "metrics.csv", "yaml"}
    others |= {"targets.min_sigma", "targets.nudge", "targets.sigma"}
    for name in sorted(names - others):
        resolve_name(f"posearena.{name}")
    assert all(callable(resolve_name(f"posearena.{name}")) for name in RELEASED)


def test_architecture(monkeypatch):
    made = run_page("architecture")
    monkeypatch.setattr(formats, "FORMATS", [made["Fish"](), *formats.FORMATS])
    for protocol in made["Pck"](), made["Nearness"]():
        monkeypatch.setitem(PROTOCOLS, protocol.name, protocol)
    Path("val.fish").write_text("a.jpg 10 10 90 50\nb.jpg 20 30 70 90\n")
    truth = read_split(".", "val")
    found = [truth.people_in(row).as_poses() for row in range(2)]
    for poses in found:
        poses.joints[:, :, 0] += 4, 24  # The heads are within reach, and the tails are not.
    write_results("found.json", truth, found)
    assert posearena.evaluate("val.fish", "found.json", "pck-box").metrics == {"pck": 50}
    # A mean error of 14 pixels gives 0.72, which passes five of the ten thresholds.
    assert posearena.evaluate("val.fish", "found.json", "nearness").metrics["ap"] == 50


def test_datasets(datasets):
    shutil.copytree(datasets["mpii"], "data/mpii")
    truth = read_split("data/mpii", "val")
    write_results("results.mat", truth, [truth.people_in(n).as_poses() for n in range(len(truth))])
    run_page("datasets")
    assert posearena.evaluate("data/mpii", "copy.mat").metrics["ap"] == 100


def test_detectors(compared, photo):
    for name in "ab":
        shutil.copytree(compared / "mask-rcnn", f"runs/{name}")
    (boxes,) = run_page("detectors", images=[read_image(photo)])["boxes"]
    assert boxes.shape[1] == 5 and boxes[0, 4] > 0.3


def test_formats(compared, photo):
    shutil.copytree(compared / "gpn", "runs/demo/gpn")
    with VideoWriter(Path("clip.mp4"), 30) as writer:
        for _ in range(2):
            writer.write(read_image(photo))
    assert set(run_page("formats")["table"]["seconds"]) == {0, 1 / 30}


def test_pictures_and_video():
    with VideoWriter(Path("walk.mkv"), 10) as writer:
        for _ in range(3):
            writer.write(np.zeros((32, 48, 3), np.uint8))
    last = run_page("pictures-and-video")
    assert (last["index"], last["seconds"], last["lost"]) == (2, pytest.approx(0.2), [])


def test_predicting(compared, photo):
    shutil.copytree(compared / "gpn", "runs/demo/gpn")
    nose = run_page("predicting")["nose"]
    assert len(nose) and (nose >= 0).all() and (nose < read_image(photo).shape[1::-1]).all()


def test_tracking(compared, photo, capsys):
    estimator, image = posearena.load_estimator(compared / "gpn"), read_image(photo)
    (before,) = estimator([image])
    given = {"my_detections": [before] * 9, "my_pictures": [image] * 3}
    run_page("tracking", skeleton=estimator.skeleton, estimator=estimator, **given)
    assert len(re.findall(r"^\[0[ \d]*\] \[\[\[", capsys.readouterr().out, re.MULTILINE)) > 9
    (after,) = estimator([image])
    assert type(estimator.core.decoder).__name__ == "MulticutDecoder"
    assert np.median(abs(after.joints[0] - before.joints[0])) < 1
