"""Opening a trained model's file."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import posearena
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.checkpoints.model import Model
from posearena.errors import InputError
from posearena.formats import read_results, read_split
from posearena.formats.listed import read_listed_image
from tests.builders import MODELS


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_is_plain_values_and_predicts_what_was_reported(compared, scenes, name):
    truth = read_split(scenes, "val")
    assert torch.load(compared / name / "model.ckpt", weights_only=True)["format_version"] == 4
    estimator = posearena.load_estimator(compared / name)
    poses = estimator(read_listed_image(truth, row) for row in range(len(truth)))
    for ours, saved in zip(
        poses, read_results(compared / name / "results.json", truth), strict=True
    ):
        np.testing.assert_array_equal(ours.joints, saved.joints)
        np.testing.assert_array_equal(ours.scores, saved.scores)


def test_bad_checkpoints_are_named(compared, tmp_path):
    good, bad = compared / "gpn/model.ckpt", tmp_path / "bad.ckpt"
    for content in b"", b"not a checkpoint", good.read_bytes()[:5000]:
        bad.write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.ckpt is damaged"):
            posearena.load_estimator(bad)
    torch.save(torch.load(good) | {"format_version": 99}, bad)
    with pytest.raises(InputError, match="later posearena"):
        posearena.load_estimator(bad)


def test_loading_a_checkpoint_imports_nothing_foreign(compared, tmp_path, monkeypatch):
    (tmp_path / "foreign.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    replace(Checkpoint.load(compared / "gpn"), model=Model("foreign.Net")).save(tmp_path / "x.ckpt")
    with pytest.raises(InputError, match="not part of posearena"):
        posearena.load_estimator(tmp_path / "x.ckpt")


def test_a_checkpoint_that_lacks_a_weight_is_named(compared, tmp_path):
    content = torch.load(compared / "gpn/model.ckpt", weights_only=True)
    content["state_dict"].popitem()
    torch.save(content, tmp_path / "short.ckpt")
    with pytest.raises(InputError, match=r"short\.ckpt: the checkpoint does not fit"):
        posearena.load_estimator(tmp_path / "short.ckpt")
