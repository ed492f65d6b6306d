import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import posearena
from posearena.checkpoints.checkpoint import Checkpoint
from posearena.errors import InputError
from posearena.formats import read_annotations, read_split
from posearena.lightning_modules.budget import Budget
from posearena.recipes.reading import load_recipe, read_recipe
from posearena.recipes.run import Relabel
from posearena.structures import COCO, Poses
from posearena.training.folder import RunFolder
from posearena.training.relabel import relabel
from tests.builders import SMALL_RCNN
from tests.jobs import wandb_sessions


def test_stages_share_a_whole_budget_in_proportion():
    (run,) = load_recipe("mspaf-curriculum", {"budget.minutes": 8}).values()
    assert [stage.budget for stage in run.curriculum] == [Budget(minutes=6), Budget(minutes=2)]
    (run,) = load_recipe("mspaf-curriculum", {"stages.coco.budget.steps": 7}).values()
    assert [stage.budget.steps for stage in run.curriculum] == [7, 40000]
    assert [stage.optimizer.learning_rate for stage in run.curriculum] == [0.0025, 0.001]


@pytest.mark.parametrize("name", ["gpn", "mspaf", "mask-rcnn"])
def test_every_paradigm_goes_through_a_curriculum(curriculum, datasets, tmp_path, name):
    model = SMALL_RCNN if name == "mask-rcnn" else read_recipe("demo")["models"][name]["model"]
    overrides = {"budget.steps": 8, "model": model}
    first, last = (
        tmp_path / "stage-coco.ckpt",
        posearena.fit(curriculum, tmp_path, datasets, overrides),
    )

    before, after = Checkpoint.load(first), Checkpoint.load(last)
    assert before.skeleton.joints == COCO.joints
    assert {"nose", "head_top", "pelvis"} < set(after.skeleton.joints)
    trunk = [key for key in before.state_dict if key.startswith("network.trunk.")]
    changed = {
        key for key in trunk if not torch.equal(before.state_dict[key], after.state_dict[key])
    }
    assert changed and not any(key.startswith("network.trunk.body") for key in changed)

    record = RunFolder(tmp_path).read()
    assert [point.stage for point in record.history] == ["coco"] * 2 + ["video"] * 6
    assert (record.steps, record.samples) == (8, 48)
    path = tmp_path / "model-labelled/video-mpii-train.json"
    assert json.loads(path.read_text())["info"]["model_labelled"] == ["nose"]
    assert not set(read_annotations(path).images.files) & set(
        read_split(datasets["mpii"], "val").images.files
    )


def test_relabelling_keeps_only_sure_joints_of_matching_poses(datasets):
    truth = read_split(datasets["coco"], "train")
    labels = truth.converted(COCO.only(COCO.joints[1:]))

    def poses_in(row):
        true = truth.people_in(row).as_poses()[::-1]
        scores = true.joint_scores * (0.1 if row == 0 else 0.9)
        return row, Poses(true.joints + (60 if row == 1 else 0.5), scores, true.scores)

    table = relabel(labels, map(poses_in, range(len(truth))), COCO, Relabel("coco", ("Nose",)))
    people = table.converted(COCO).people
    expected = (truth.people.image > 1) & (truth.people.visibility[:, 0] > 0)
    np.testing.assert_array_equal(people.visibility[:, 0] > 0, expected)
    np.testing.assert_allclose(people.joints[expected, 0], truth.people.joints[expected, 0] + 0.5)
    np.testing.assert_array_equal(people.joints[:, 1:], truth.people.joints[:, 1:])
    assert table.skeleton.limbs[-1] in [("left_eye", "nose"), ("right_eye", "nose")]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"stages.video.frozen": ["trunc"]}, "cannot freeze 'trunc'.*trunk.body"),
        ({"stages.video.relabel.joints": ["tail"]}, "not trained on it"),
        ({"stages.video.relabel.joints": ["left_knee"]}, "its own labels"),
        ({"stages.video.relabel.teacher": "video"}, "earlier stage"),
        ({"stages.video.datasets.other": 1}, "--data other=DIR"),
        ({"stages.video.budget.minutes": 1}, "same unit"),
    ],
)
def test_a_later_stages_mistake_stops_the_run_before_it_trains(
    curriculum, datasets, tmp_path, overrides, message
):
    with pytest.raises(InputError, match=message):
        posearena.fit(curriculum, tmp_path, datasets, overrides)
    assert not RunFolder(tmp_path).begun


def test_the_papers_curriculum_runs_on_real_samples(samples, tmp_path, monkeypatch):
    """A smoke test: the MPII pictures are validation pictures, so the weights are thrown away."""
    monkeypatch.setattr("posearena.training.calibration.MOST_PICTURES", 4)
    links = {
        "mpii/images": "mpii/mmpose",
        "mpii/annot/train.json": "mpii/mmpose/test_mpii.json",
        "posetrack/annotations/train": "posetrack/posetrack18_sequence/annotations/train",
        "posetrack/annotations/val": "posetrack/posetrack18_sequence/annotations/train",
        "posetrack/images": "posetrack/posetrack18_sequence/images",
    }
    for link, target in links.items():
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(samples / target)
    data = {
        "coco": samples / "coco",
        "mpii": tmp_path / "mpii",
        "posetrack": tmp_path / "posetrack",
    }
    small = {"crop_size": 64, "input_size": 96, "batch_size": 2, "curve_images": 1}
    overrides = {"budget.steps": 4, "trunk.pretrained": False, "trunk.width": 16, "data": small}
    model = posearena.fit("mspaf-curriculum", tmp_path / "out", data, overrides, score=False)
    assert {"nose", "head_top", "thorax"} < set(posearena.load_estimator(model).skeleton.joints)
    assert RunFolder(tmp_path / "out").read().steps == 4


def test_the_sweep_example_runs_as_an_agent_would_run_it(datasets, tmp_path):
    sweep = yaml.safe_load((Path(__file__).parents[2] / "examples/sweep.yaml").read_text())
    chosen = [f"--{key}=0.002" for key in sweep["parameters"]] + [
        "--steps=2",
        "--data.curve_images=1",
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    given = {"PATH": path, "RECIPE": "demo", "DATA": str(datasets["coco"]), "WANDB_RUN_ID": "r1"}
    subprocess.run(sweep["command"][:-1] + chosen, cwd=tmp_path, env=os.environ | given, check=True)
    record = RunFolder(tmp_path / "runs/sweep/r1").read()
    assert record.recipe["model"]["init_args"]["offset_weight"] == 0.002
    (records,) = wandb_sessions(tmp_path / "runs/sweep/r1")
    logged = {item.nested_key[0] for record in records for item in record.history.item}
    assert sweep["metric"]["name"] in logged
