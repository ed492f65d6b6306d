"""MMDetection in a child process. The real one runs if POSEARENA_MMDET_PYTHON names its Python."""

import gc
import json
import os
import subprocess
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from posearena import InputError
from posearena.checkpoints.detectors import load_detector
from posearena.formats.images import write_image
from posearena.inference.detectors import DetectorSettings

IMAGE = np.random.default_rng(0).integers(0, [256, 128, 64], (150, 210, 3)).astype(np.uint8)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A seeded model's settings, and the (N, 6) rows that MMDetection finds in the image."""
    if not (python := os.environ.get("POSEARENA_MMDET_PYTHON")):
        pytest.skip("set POSEARENA_MMDET_PYTHON to an interpreter that has MMDetection")
    folder = tmp_path_factory.mktemp("mmdetection")
    write_image(folder / "photo.png", IMAGE)
    subprocess.run(
        [python, Path(__file__).with_name("mmdetection_reference.py"), folder], check=True
    )
    weights = str(folder / "weights.pth")
    settings = DetectorSettings(str(folder / "config.py"), weights=weights, python=python)
    return settings, np.array(json.loads((folder / "expected.json").read_text()))


def test_the_people_are_those_of_inference_detector(real):
    settings, rows = real
    people = rows[rows[:, 5] == 1, :5]
    assert 0 < len(people) < len(rows)
    with load_detector(settings, device="cpu") as detector:
        first, _, again = detector([IMAGE, IMAGE[:40, ::2], IMAGE])
    assert first == pytest.approx(people, abs=1e-4)
    assert np.array_equal(first, again)
    assert detector.child.returncode is not None


def test_soft_nms_replaces_the_configs_own(real):
    settings, rows = real
    with load_detector(replace(settings, suppression="gaussian"), device="cpu") as detector:
        assert len(detector.candidates(IMAGE)) > np.sum(rows[:, 5] == 1)
        (soft,) = detector([IMAGE])
        detector.settings = replace(settings, suppression="nms")
        (hard,) = detector([IMAGE])
    assert hard == pytest.approx(rows[rows[:, 5] == 1, :5], abs=1e-4)
    assert len(soft) > len(hard)


def test_weights_that_leave_a_layer_random_are_refused(real):
    settings, _ = real
    with pytest.raises(InputError, match=r"does not fit the config.*fc_cls"):
        load_detector(replace(settings, weights=settings.weights.replace("weights.", "partial.")))


@pytest.fixture
def settings(tmp_path):
    for name in "config.py", "weights.pth":
        (tmp_path / name).touch()
    return DetectorSettings(str(tmp_path / "config.py"), weights=str(tmp_path / "weights.pth"))


def scripted(settings, script):
    """The settings, with a shell script for an interpreter."""
    path = Path(settings.source).with_name("python")
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return replace(settings, python=str(path))


@pytest.mark.skipif(find_spec("mmdet") is not None, reason="this interpreter has MMDetection")
def test_an_interpreter_without_mmdetection(settings):
    with pytest.raises(InputError, match=r"No module named 'mmdet'.*--detector\.python"):
        load_detector(settings)


def test_missing_parts_are_named(settings):
    for change, message in [
        ({"python": "/no/such/python"}, "cannot run the interpreter /no/such/python"),
        ({"weights": None}, "needs --detector.weights"),
        ({"weights": "gone.pth"}, "gone.pth: there is no such checkpoint"),
    ]:
        with pytest.raises(InputError, match=message):
            load_detector(replace(settings, **change))
    with pytest.raises(InputError, match="no class named 'person'; name one of cat"):
        load_detector(scripted(settings, """echo '["cat"]'; read request"""))


def test_a_child_that_dies_is_reported_with_its_last_words(settings):
    script = """echo '["person"]'; read request; echo out of memory >&2; exit 7"""
    detector = load_detector(scripted(settings, script))
    with pytest.raises(InputError, match="exit status 7\nout of memory"):
        detector([IMAGE])
    with pytest.raises(InputError, match="closed"):
        detector([IMAGE])


def test_a_forgotten_detector_leaves_no_process(settings):
    detector = load_detector(scripted(settings, """echo '["person"]'; read request"""))
    pid = detector.child.pid
    del detector
    gc.collect()
    with pytest.raises(ChildProcessError):  # It has ended, and has been waited for.
        os.waitpid(pid, os.WNOHANG)
