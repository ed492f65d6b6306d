"""The score that `fit` ends with, the commands that take its folder, and going on from it."""

import json
import shlex
import shutil

import pytest

import posearena
from posearena import leaderboard
from posearena.errors import FinishedError, InputError
from posearena.formats import read_split
from posearena.leaderboard.pages import figure
from tests.builders import SMALL_RCNN

RECIPE = {
    "model": {"class_path": "posearena.lightning_modules.GPN"},
    "trunk": {"name": "test_resnet", "width": 16, "pretrained": False},
    "data": {"input_size": 64, "crop_size": 64, "batch_size": 2, "curve_images": 1},
    "budget": {"steps": 2},
}
TWO_STAGE = {"model.class_path": "TwoStage", "model.init_args": {"size": [32, 32], "min_score": 0}}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    (path := tmp_path_factory.mktemp("recipe") / "tiny.json").write_text(json.dumps(RECIPE))
    return path


@pytest.fixture(scope="module")
def hive(datasets, tmp_path_factory):
    """One file with no splits, in which every third body is a wasp and the others are bees."""
    folder = tmp_path_factory.mktemp("hive")
    shutil.copytree(datasets["coco"] / "train", folder / "images")
    labels = json.loads((datasets["coco"] / "annotations/person_keypoints_train.json").read_text())
    (kind,) = labels["categories"]
    labels["categories"] = [kind | {"id": 1, "name": "wasp"}, kind | {"id": 2, "name": "bee"}]
    for number, body in enumerate(labels["annotations"]):
        body["category_id"] = 2 if number % 3 else 1
    (path := folder / "labels.json").write_text(json.dumps(labels))
    return path


@pytest.fixture(scope="module")
def run(recipe, hive, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "bees"
    posearena.fit(recipe, out, hive, TWO_STAGE, category="bee")
    return out


def test_a_runs_folder_is_scored_on_the_share_and_category_that_it_had(cli, run, hive, tmp_path):
    truth, results = read_split(hive, "val", "bee"), json.loads((run / "results.json").read_text())
    assert {each["image_id"] for each in results} == set(truth.images.ids.tolist())
    assert len(results) == len(truth.people) and posearena.load_estimator(run).category == "bee"
    done = cli("evaluate", hive, run, "--json")
    assert "true boxes" in done.stderr and "3 of their pictures are held out" in done.stderr
    cli("leaderboard", "add", tmp_path, hive, run, "--name", "ours")
    ((entry,),) = (standing.entries for standing in leaderboard.standings(tmp_path))
    assert (entry.name, entry.truth.images) == ("ours (true boxes)", 3)
    assert entry.metrics["ap"] == json.loads(done.stdout)["metrics"]["ap"]
    comparison = posearena.compare(None, tmp_path / "report", hive, results={"ours": run})
    assert (comparison.images, comparison.category) == (3, "bee")


def test_a_finished_run_predicts_again_only_if_it_must(recipe, run, hive, tmp_path, capsys):
    results = (out := shutil.copytree(run, tmp_path / "run")) / "results.json"

    def rewritten(**overrides):
        before = results.stat().st_ino
        posearena.fit(recipe, out, hive, TWO_STAGE | overrides, category="bee")
        score = figure(posearena.evaluate(hive, out).metrics["ap"])
        assert f"Validation AP: {score}, on 3 pictures" in capsys.readouterr().out
        return results.stat().st_ino != before

    assert not rewritten()
    assert rewritten(**{"testing.mirror": False})
    results.write_text("[]")
    assert rewritten(**{"testing.mirror": False})
    with pytest.raises(InputError, match=r"data\.category was bee and is now wasp"):
        posearena.fit(recipe, out, hive, TWO_STAGE, category="wasp")


def test_other_data_and_a_folder_without_results_get_advice(run, hive, datasets, tmp_path):
    for data, category in (datasets["coco"], None), (hive, "wasp"):
        with pytest.raises(InputError, match=r"3 validation pictures of .*labels.json .*predict"):
            posearena.evaluate(data, run, category=category)
    out = shutil.copytree(run, tmp_path / "run")
    for lost, advice in ("results.json", "its `fit` command again"), ("model.ckpt", "not finished"):
        (out / lost).unlink()
        with pytest.raises(InputError, match=advice):
            leaderboard.add(tmp_path / "board", hive, out, "a")


def test_a_comparisons_models_have_its_scores(cli, compared, scenes):
    for model in json.loads((compared / "report.json").read_text())["models"]:
        scores = posearena.evaluate(scenes, compared / model["name"])
        assert scores.metrics["ap"] == model["metrics"]["ap"] > 0
        record = json.loads((compared / model["name"] / "validation.json").read_text())
        assert record["made_from"] is None
    assert "Give one model" in cli("evaluate", scenes, compared, fails=True).stderr


def test_a_detector_is_scored_by_its_boxes(recipe, datasets, tmp_path, capsys):
    heads = {k: SMALL_RCNN["init_args"]["heads"][k] for k in ("proposals", "box_width")}
    overrides = {"model.class_path": "FasterRCNN", "model.init_args.heads": heads}
    posearena.fit(recipe, tmp_path, datasets["coco"], overrides)
    score = posearena.evaluate(datasets["coco"], tmp_path, "boxes").metrics["ap"]
    assert f"Validation box AP: {figure(score)}, on 19 pictures" in capsys.readouterr().out


def test_results_of_another_program_are_kept_and_stop_the_run_before_it_trains(
    recipe, hive, tmp_path
):
    (tmp_path / "results.json").write_text('{"mine": 1}')
    with pytest.raises(InputError, match="would be overwritten"):
        posearena.fit(recipe, tmp_path, hive)
    assert not (tmp_path / "model.ckpt").exists()


def test_more_steps_and_more_labels_offer_a_command_that_goes_on(
    cli, recipe, hive, datasets, tmp_path
):
    posearena.fit(recipe, out := tmp_path / "my run", hive, score=False)
    with pytest.raises(FinishedError, match=r"'budget\.minutes': 0\.5"):
        posearena.fit(recipe, out, hive, {"budget.minutes": 0.5})
    for overrides in {"budget.steps": 1}, {"budget.steps": 3, "seed": 1}:
        with pytest.raises(InputError, match="Choose another --out"):
            posearena.fit(recipe, out, hive, overrides)
    asked = "fit", recipe, "--steps=5", "--data", hive, "--out", out, "--data", datasets["coco"]
    _, *offered = shlex.split(cli(*asked, fails=True).stderr.splitlines()[-1])
    done = cli(*offered)
    assert "Starting afresh: nothing" in done.stderr and "on 3 pictures" in done.stdout
    record = json.loads((tmp_path / "my run-2/run.json").read_text())
    assert (record["steps"], record["recipe"]["init"]) == (3, str(out))


def test_a_finished_comparison_offers_to_go_on_from_each_model(cli, compared, quick_recipe, scenes):
    asked = "compare", quick_recipe, "--data", scenes, "--out", compared, "--steps", 200
    offered = cli(*asked, fails=True).stderr.splitlines()[-1]
    assert f"--models.mspaf.init {compared / 'mspaf'} " in offered
    assert offered.endswith(f"--steps 50 --out {compared}-2")
