"""The logic of `make bench`, with no peer's environment."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from bench import bees
from bench.__main__ import ROWS, record
from bench.harness import ROOT, Measurement, Setting, in_turn, shortfalls
from bench.loading import Example, peaked
from bench.peers.environments import remote
from posearena import InputError, generate
from posearena.drawing.scenes import Scenes


def bench(*arguments, samples):
    command = [sys.executable, "-m", "bench", *map(str, arguments)]
    environment = os.environ | {"POSEARENA_SAMPLES": str(samples)}
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)


def test_a_row_runs_and_updates_only_its_own_entry(tmp_path):
    coco = tmp_path / "coco"
    generate(coco, "coco", Scenes(train=3, val=3))
    (coco / "results").mkdir()
    (coco / "results/val_person_boxes.json").write_text("[]")
    earlier = {"decode_paf": {"ours": 1, "peer": 2, "ratio": 2}}
    (tmp_path / "bench.json").write_text(json.dumps(earlier))

    done = bench("score_coco", "--runs", tmp_path, samples=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "| score_coco |" in done.stdout
    records = json.loads((tmp_path / "bench.json").read_text())
    row = records.pop("score_coco")
    assert records.pop("score_coco_command")["ours"] > row["ours"]
    assert records == earlier
    assert row == {"ours": row["ours"], "peer": row["peer"], "ratio": row["peer"] / row["ours"]}
    details = json.loads((tmp_path / "bench-details.json").read_text())["score_coco"]
    assert 0 < details["quality"][0] == pytest.approx(details["quality"][1])


def test_missing_samples_are_named(tmp_path):
    done = bench("score_coco", "--runs", tmp_path, samples=tmp_path)
    assert done.returncode
    assert "POSEARENA_SAMPLES" in done.stderr
    assert "coco/val" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_void_row_loses_its_timing_and_keeps_its_reason(tmp_path):
    path, row = tmp_path / "bench.json", ROWS["decode_paf"]
    record(path, row, {name: Measurement(1, 4, "a scene", "AP", (9, 9)) for name in "ab"})
    record(path, row, {"a": Measurement(1, 8, "a scene", "AP", (2, 9), ["worse"])})
    assert json.loads(path.read_text()) == {"b": {"ours": 1, "peer": 4, "ratio": 4}}
    assert json.loads((tmp_path / "bench-details.json").read_text())["a"]["faults"] == ["worse"]


@pytest.mark.parametrize(
    ("quality", "blamed"),
    [
        ((50, 50.4), []),
        ((50, 50.6), ["posearena"]),
        ((52, 50), []),
        ((54, 50), ["the peer"]),
        ((np.nan, 50), ["posearena", "the peer"]),
    ],
)
def test_each_side_may_trail_by_its_own_slack(quality, blamed):
    faults = shortfalls("AP", quality, ours=0.5, peer=3)
    assert [fault.split(" has ")[0] for fault in faults] == blamed


def test_taking_turns_cancels_a_steady_drift():
    clock = iter(range(8))
    ours, peer = in_turn("abcd", lambda job: (job, next(clock)), lambda job: (job, next(clock)))
    assert [job for job, _ in ours] == [job for job, _ in peer] == list("abcd")
    assert sum(time for _, time in ours) == sum(time for _, time in peer)


def test_a_remote_object_keeps_its_state_and_its_failure_is_told():
    with remote(Path(sys.executable), "builtins:list", [1, 2]) as call:
        call("append", np.arange(100_000))
        assert call("pop").sum() == np.arange(100_000).sum()
        assert call("copy") == [1, 2]
        with pytest.raises(InputError, match="remove failed"):
            call("remove", 3)


def test_a_target_counts_only_where_its_joint_is():
    maps = np.zeros((3, 8, 16))
    maps[:, 2, 11] = 1
    joints = np.array([[[11.3, 2.2], [2, 5], [40, 2]], [[5, 5]] * 3])
    labelled = np.array([[True] * 3, [False] * 3])
    assert peaked([Example((32, 64), maps, joints, labelled)]) == 50


@pytest.mark.parametrize("loss", [0.1, np.nan])
def test_the_bees_peer_is_chosen_without_the_validation_set_and_kept(tmp_path, monkeypatch, loss):
    generate(tmp_path / "bees", "coco", Scenes(train=7, val=2))
    trained, scored, models = [], [], {}

    def peer(method, *arguments):
        """Top-down at its finer scale finds every body, and any other candidate none."""
        if method == "train":
            *candidate, split, seconds, folder = arguments
            models[folder] = tuple(candidate)
            trained.append((seconds, pictures(split)))
            return {"losses": {"model": [loss]}}
        folder, split = arguments
        scored.append(pictures(split))
        bodies = json.loads(split.labels.read_text())["annotations"]
        found = [body | {"score": 1} for body in bodies if models[folder] == bees.CANDIDATES[-1]]
        (folder / "results.json").write_text(json.dumps(found))
        return folder / "results.json"

    def pictures(split):
        images = json.loads(split.labels.read_text())["images"]
        return {split.images / image["file_name"] for image in images}

    def ours(setting, minutes, folder):
        return {"ap": 60 * minutes, "train_seconds": 60 * minutes}

    monkeypatch.setattr(bees, "interpreter", Path)
    monkeypatch.setattr(bees, "remote", lambda *_: nullcontext(peer))
    monkeypatch.setattr(bees, "_ours", ours)
    setting = Setting(tmp_path / "coco", tmp_path / "runs", tmp_path)
    row = bees.train_bees(setting)["train_bees"]

    train, val = (set((tmp_path / "bees" / name).iterdir()) for name in ("train", "val"))
    assert (trained[-1], scored[-1]) == ((600, train), val)
    for (_, learnt), held in zip(trained[:-1], scored[:-1], strict=True):
        assert held
        assert learnt == train - held
    assert row.details["pipeline"] == "top-down-at-0.375"
    assert row.quality == (120, pytest.approx(100))
    assert row.timing["ratio"] == 5
    assert bool(row.faults) == np.isnan(loss)
    assert bees.train_bees(setting)["train_bees"] == row
    assert len(trained) == len(bees.CANDIDATES) + 1
