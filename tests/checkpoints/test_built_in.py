"""Predicting without Lightning, and without numba. The module and compiled code are the oracles."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from posearena import lightning_modules
from posearena.checkpoints.built_in import BUILT_IN, Predictor
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import Model
from posearena.compiling import briefly
from posearena.inference import Testing
from posearena.inference.wrappers import tested
from posearena.settings import plain
from tests.builders import STAR, TINY, small_module

PICTURE = np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype=np.uint8)
CROPS = {"size": (32, 64), "sigma": 1.3, "min_score": 0.001, "max_oks": 0.7}
BOXES = {"proposals": 6, "box_width": 8, "max_people": 3}
FAINT = {"decoder": {"threshold": 0.01, "max_people": 4}}
UNUSUAL = {
    "GPN": {"stacks": 2} | FAINT,
    "MSPAF": {"stages": 2, "blocks": 1} | FAINT,
    "PAF": {"stages": 2, "layers": 1, "batch_norm": False} | FAINT,
    "OneStage": FAINT,
    "TwoStage": {"stacks": 2, "prm": False} | CROPS,
    "TopDown": {"threshold": 0.01} | CROPS,
    "FasterRCNN": {"heads": BOXES},
    "MaskRCNN": {"heads": BOXES | {"keypoint_width": 8}, "sigma": 0.05, "max_oks": 0.7},
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_predictor_in_plain_python_finds_its_modules_poses(name):
    model = Model(f"posearena.lightning_modules.{name}", plain(UNUSUAL[name]))
    torch.manual_seed(0)
    module = Checkpoint(model, TINY, STAR, 64, {}).module(trained=False)
    assert type(module) is getattr(lightning_modules, name)
    predictor = Checkpoint(model, TINY, STAR, 64, module.state_dict()).predictor()
    assert (type(predictor), predictor.paradigm) == (Predictor, module.paradigm)

    boxes = [np.array([[5, 5, 40, 45, 0.9]])] if name == "TwoStage" else None
    (wanted,) = module.estimator(64, "32")([PICTURE], boxes)
    with briefly():
        (found,) = predictor.estimator(64, "32")([PICTURE], boxes)
    assert len(wanted)
    for field in "joints", "joint_scores", "scores":
        np.testing.assert_allclose(getattr(found, field), getattr(wanted, field), atol=1e-3)


def test_a_run_predicts_without_lightning(compared, scenes, tmp_path):
    code = "import sys; sys.modules['lightning'] = None; from posearena.cli import main; main()"
    line = "predict", compared / "mask-rcnn", scenes / "val", "--out", tmp_path / "a.csv"
    environment = os.environ | {"FRESH_PYTHON": "1"}
    subprocess.run([sys.executable, "-c", code, *line], check=True, env=environment)
    assert len((tmp_path / "a.csv").read_text().splitlines()) > 1


@pytest.mark.parametrize("name", ["mask-rcnn", "top-down"])
def test_sparing_faint_boxes_changes_no_real_pose(name):
    torch.manual_seed(0)
    estimator = tested(small_module(name, STAR).eval().estimator(64, "32"), Testing())
    scores = np.linspace(0.1, 0.9, 9)
    given = np.column_stack([5 * np.arange(9)[:, None] + [0, 0, 20, 40], scores])
    boxes = [given] if name == "top-down" else None
    estimator.sigma = 30  # Flat maps then score as much as their boxes.
    (every,) = estimator([PICTURE], boxes)
    estimator.operating_threshold = threshold = np.sort(every.scores)[-2:].mean()
    estimator.only_real = True
    (fewer,) = estimator([PICTURE], boxes)
    assert 0 < len(fewer) < len(every)
    np.testing.assert_allclose(
        fewer.above(threshold).joints, every.above(threshold).joints, atol=0.01
    )
