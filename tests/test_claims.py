"""`python -m bench.claims`, on generated scenes and a few steps."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from bench.claims import parts
from bench.claims.__main__ import row
from bench.claims.studies import STUDIES, Claim
from bench.harness import ROOT
from posearena import evaluate, generate
from posearena.benchmarks.lineup import Lineup
from posearena.drawing.scenes import Scenes
from posearena.files import write_json
from posearena.formats import read_split, write_annotations
from posearena.metrics.bootstrap import Estimate


@pytest.mark.parametrize("name", STUDIES)
def test_each_claim_is_between_two_entries_of_its_study(name, tmp_path):
    write_json(recipe := tmp_path / "recipe.json", STUDIES[name].recipe)
    entries = Lineup.of(recipe, STUDIES[name].settings, [], {}, {}, {}).entries
    for claim in STUDIES[name].claims:
        assert entries[claim.better] != entries[claim.worse]


def test_the_parts_share_out_the_pictures_and_withhold_their_joints(scenes, tmp_path):
    whole = read_split(scenes, "train")
    tables = [read_split(path, "train") for path in parts.split(scenes, tmp_path).values()]
    assert [len(table) for table in tables] == [120, 64, 16]
    assert sorted(name for each in tables for name in each.images.names) == sorted(
        whole.images.names
    )
    has = [[j in each.skeleton.joints for j in ("nose", "left_eye", "left_ear")] for each in tables]
    assert has == [[1, 1, 0], [0, 0, 1], [1, 0, 1]]
    assert ("nose", "left_shoulder") in tables[-1].skeleton.limbs
    assert all(table.path(0).exists() for table in tables)


def test_model_labelled_noses_are_counted_against_the_withheld_ones(scenes, tmp_path):
    part = read_split(scenes, "train").subset(np.arange(50, 90))
    known = np.flatnonzero(part.people.visibility[:, 0])
    part.people.visibility[known[:3], 0] = 0
    part.people.joints[known[3:5], 0] += 50
    write_annotations(tmp_path / "relabelled/model-labelled/last-second-train.json", part)
    counts = re.findall(r"(?<![\d.])\d+(?= )", parts.noses(scenes, tmp_path))
    assert list(map(int, counts)) == [len(known), len(known) - 3, len(known) - 5, 0]


@pytest.mark.parametrize(
    ("gain", "ending"),
    [
        (Estimate(2, 0.5, 3.5), "2.0 (0.5 to 3.5) | Yes |"),
        (Estimate(-0.01, -1, 1), "0.0 (-1.0 to 1.0) | Not clear |"),
        (Estimate(-2, -3.5, -0.5), "-2.0 (-3.5 to -0.5) | No |"),
    ],
)
def test_a_claim_is_judged_by_its_interval(gain, ending):
    line = row(Claim("It helps", "a", "b", 1), [3, 1], gain).replace("\N{MINUS SIGN}", "-")
    assert line == f"| It helps | 1.0 | 3.0 and 1.0 | {ending}"


def test_a_study_prints_the_scores_of_its_result_files(tmp_path):
    coco = tmp_path / "coco"
    generate(coco, "coco", Scenes(train=60, val=8, people=(1, 2), height=(0.7, 0.9)))
    write_json(coco / "results/val_person_boxes.json", [])
    small = {
        "trunk": {"name": "resnet10t", "width": 32, "pretrained": False, "frozen_stride": 0},
        "trunk.options": {"channels": [16, 32, 48, 64], "stem_width": 16},
        "data": {"input_size": 96, "crop_size": 64, "batch_size": 8},
        "budget.steps": 100,
    }
    command = [sys.executable, "-m", "bench.claims", "decoders", "--runs", tmp_path, "--set"]
    command += [f"{key}={json.dumps(value)}" for key, value in small.items()]
    environment = os.environ | {"POSEARENA_SAMPLES": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=environment)

    assert done.returncode == 0, done.stderr
    files = (tmp_path / f"claims/decoders/{name}/results.json" for name in ("partition", "paf"))
    scores = [evaluate(coco, path).metrics["ap"] for path in files]
    assert min(scores) > 0
    told = "{:.1f} and {:.1f} | {:z.1f} (".format(*scores, np.subtract(*scores))
    assert f"beats PAF | 4.8 | {told}" in done.stdout.replace("\N{MINUS SIGN}", "-")

    # Other testing needs no training, but the results must be made again.
    again = subprocess.run(
        [*command, "testing.mirror=true"],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=environment,
    )
    assert again.returncode == 0 and "Training" not in again.stderr, again.stderr
    assert again.stdout != done.stdout
