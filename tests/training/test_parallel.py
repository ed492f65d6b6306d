"""A comparison's models, trained at the same time on a device each."""

import json
import os
from argparse import ArgumentParser
from dataclasses import replace

import torch

from posearena.cli import compare
from posearena.processes import own_cores
from posearena.recipes.reading import load_recipe
from posearena.training import jobs
from posearena.training.folder import RunFolder
from posearena.training.job_queue import Slot, run_jobs
from tests.jobs import weights


def test_two_models_get_a_device_each_on_equal_terms(curriculum, data_options, tmp_path, capfd):
    recipe, out = tmp_path / "two.yaml", tmp_path / "out"
    recipe.write_text(curriculum.read_text() + "models: {a: {}, b: {}}\n")
    options = "--out", str(out), "--devices=2", "--steps=4", "--no-mirror"
    compare.main(ArgumentParser(), [str(recipe), *data_options, *options])

    lines = capfd.readouterr().err.splitlines()
    for name in "ab":
        assert f"[{name}] {name} is trained: {out / name / 'model.ckpt'}" in lines
    share = max(1, len(cores) // 2) if (cores := own_cores()) else None
    records = [RunFolder(out / name).read() for name in "ab"]
    assert [(record.devices, record.cores) for record in records] == [(1, share)] * 2
    torch.testing.assert_close(weights(out / "a"), weights(out / "b"), rtol=0, atol=0)
    assert json.loads((out / "report.json").read_text())["differences"] == {}
    assert share is None or f"with {share} CPU core" in (out / "report.md").read_text()


def test_a_model_waits_for_the_one_it_learns_from(tmp_path, datasets, monkeypatch):
    given = []
    monkeypatch.setattr(jobs, "run_jobs", lambda *arguments: given.extend(arguments))
    runs = load_recipe("prm-coco", {"trunk.name": "test_resnet", "trainer.devices": 2})
    (first, detector), (second, single) = runs.items()
    runs["tuned"] = replace(detector, init=str(tmp_path / first / "model.ckpt"))
    runs["alone"] = replace(single, proposals=None)
    jobs.train_all(runs, datasets["coco"], tmp_path, parallel="jobs")
    _, needs, slots, _ = given
    assert needs == {first: set(), second: {first}, "tuned": {first}, "alone": set()}
    assert len(slots) == 2


JOB = """
import sys, time
from pathlib import Path
folder, name, seconds, status = Path(sys.argv[1]), *sys.argv[2:]
sys.stderr.write("half a "); sys.stderr.flush()
time.sleep(float(seconds))
print("line after", *sorted(path.name for path in folder.iterdir()), file=sys.stderr)
(folder / name).touch()
sys.exit(int(status))
"""


def schedule(folder, needs, **jobs):
    commands = {n: ["-c", JOB, str(folder), n, *map(str, job)] for n, job in jobs.items()}
    return run_jobs(commands, {n: set(needs.get(n, "")) for n in jobs}, [Slot()] * 2, os.environ)


def test_a_waiting_job_holds_up_no_other_and_lines_stay_whole(tmp_path, capfd):
    assert schedule(tmp_path, {"b": "a"}, a=(1, 0), b=(0, 0), c=(0, 0)) == {}
    assert capfd.readouterr().err.splitlines() == [
        "[c] half a line after",
        "[a] half a line after c",
        "[b] half a line after a c",
    ]


def test_after_a_failure_running_jobs_finish_and_no_more_start(tmp_path, capfd):
    assert schedule(tmp_path, {}, a=(1, 0), b=(0, 3), c=(0, 0)) == {"b": 3}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
    assert "b ended with status 3. Waiting for a." in capfd.readouterr().err
