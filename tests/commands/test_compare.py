"""`compare`, through the real command line."""

import json
import shutil

import pytest
import yaml
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import posearena
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.leaderboard import standings
from tests.builders import MODELS
from tests.staging import Page


def test_pycocotools_gives_the_reports_scores(compared, scenes):
    models = json.loads((compared / "report.json").read_text())["models"]
    assert [model["name"] for model in models] == MODELS
    assert [model["paradigm"] for model in models] == ["partition", "bottom-up", "top-down"]
    truth = COCO(scenes / "annotations/person_keypoints_val.json")
    for model in models:
        results = truth.loadRes(str(compared / model["name"] / "results.json"))
        oracle = COCOeval(truth, results, "keypoints")
        oracle.evaluate(), oracle.accumulate(), oracle.summarize()
        assert model["metrics"]["ap"] == pytest.approx(100 * oracle.stats[0], abs=1e-9)
        assert model["metrics"]["ap"] > 10
        total, *stages = model["latency_ms"].values()
        assert total == pytest.approx(sum(stages)) and min(stages[:3]) > 0 == max(stages[3:])
        assert (model["steps"], model["samples"]) == (150, 150 * 16)
        assert sum(point["ap"] is not None for point in model["history"]) == 5
        assert sum(loss["cost"] for loss in model["errors"].values()) == pytest.approx(
            100 - model["metrics"]["ap"]
        )
        assert model["ceiling"]["decoder"] > model["ceiling"]["model"] == model["score"]["value"]
        assert model["costs"]["peak_bytes"] > 4 * model["parameters"]


def test_the_html_report_is_one_file(compared):
    page = Page(compared / "report.html")
    assert len(page.addresses) >= 7 and all(a.startswith("data:") for a in page.addresses)
    assert page.says("gpn, mspaf and mask-rcnn had the same trunk")


def test_a_second_run_trains_only_what_is_new_and_names_what_differs(
    compared, quick_recipe, scenes, tmp_path
):
    name = "<b>$x|y_1$"
    out = shutil.copytree(compared, tmp_path / "out")
    recipe = tmp_path / "more.yaml"
    extra = {"model": {"class_path": "posearena.lightning_modules.GPN"}, "budget": {"steps": 2}}
    recipe.write_text(f"{quick_recipe.read_text()}  {name!r}: {json.dumps(extra)}\n")
    trained = (out / "gpn/model.ckpt").stat().st_mtime_ns

    comparison = posearena.compare(recipe, out, scenes)

    assert (out / "gpn/model.ckpt").stat().st_mtime_ns == trained
    assert comparison.differences == {"budget.steps": dict.fromkeys(MODELS, 150) | {name: 2}}
    page = Page(out / "report.html")
    assert "b" not in page.tags and name in page.text and "budget.steps" in page.text
    assert r"| \<b\>\$x\|y\_1\$ |" in (out / "report.md").read_text()


def test_a_changed_recipe_is_refused_by_name(compared, quick_recipe, scenes):
    with pytest.raises(InputError, match=r"data\.batch_size was 16 and is now 8"):
        posearena.compare(quick_recipe, compared, scenes, {"data.batch_size": 8})


def test_missing_data_is_reported_without_a_traceback(cli, tmp_path):
    assert "--data" in cli("compare", "coco-small", "--out", tmp_path, fails=True).stderr


def test_a_further_seed_joins_a_finished_comparison(cli, compared, quick_recipe, scenes, tmp_path):
    recipe = yaml.safe_load(quick_recipe.read_text())
    recipe["models"] = {"gpn": recipe["models"]["gpn"]}
    recipe["checkpoints"] = {"bare": "bare.ckpt"}
    (tmp_path / "one.yaml").write_text(yaml.safe_dump(recipe))
    shutil.copy(compared / "mspaf/model.ckpt", tmp_path / "bare.ckpt")
    out, board = shutil.copytree(compared, tmp_path / "out"), tmp_path / "board"

    options = ["--data", scenes, "--out", out, "--board", board, "--seed", 0, "--seed", 7]
    done = cli("compare", tmp_path / "one.yaml", *options, f"--results=file={compared}/mask-rcnn")

    assert "gpn-seed7" in done.stderr and "Training gpn " not in done.stderr
    report = json.loads((out / "report.json").read_text())
    gpn, bare, file = report["models"]
    before = [
        m["metrics"]["ap"] for m in json.loads((compared / "report.json").read_text())["models"]
    ]
    assert [model["metrics"]["ap"] for model in report["models"]] == pytest.approx(before)
    seventh = posearena.evaluate(scenes, out / "gpn-seed7/results.json").metrics["ap"]
    assert gpn["seeds"] == pytest.approx({"0": before[0], "7": seventh}) and seventh != before[0]
    (gap,) = (gap for gap in report["gaps"] if {gap["leader"], gap["rival"]} == {"gpn", "bare"})
    assert gap["points"]["value"] == pytest.approx(abs((before[0] + seventh) / 2 - before[1]))
    assert bare["latency_ms"]["total"] > 0 and bare["steps"] is file["costs"] is None
    assert Page(out / "report.html").says("The training data and budget of bare and file are not")
    posted = {entry.name for entry in standings(board)[0].entries}
    assert posted == {"gpn, seed 0", "gpn, seed 7", "bare", "file"}


@pytest.mark.parametrize("format", ["mpii-single", "posetrack18"])
def test_checkpoints_are_judged_by_the_datasets_own_protocol(compared, format, tmp_path):
    is_video, data = format == "posetrack18", tmp_path / "data"
    generate(data, format, Scenes(1, 3, 4 if is_video else 1, people=(1, 2), height=(0.7, 0.9)))
    checkpoints = {name: compared / name for name in ("gpn", "mask-rcnn")}
    comparison = posearena.compare(None, tmp_path, data, checkpoints=checkpoints)
    for model in comparison.models:
        scores = posearena.evaluate(data, model.results).metrics
        assert 0 < model.score.value == pytest.approx(scores["ap" if is_video else "pckh"])
        assert model.ceiling.decoder > model.score.value and "mota" not in model.metrics
        assert list(model.tracking) == ["multicut", "hungarian"] * is_video
        for tracker, result in model.tracking.items():
            filed = posearena.evaluate(data, tmp_path / model.name / f"{tracker}-results")
            assert result.mota.value == pytest.approx(filed.metrics["mota"])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"init": "nowhere.ckpt"}, "no such checkpoint"),
        ({"trainer": {"gradient_clip": 1}}, "gradient_clip"),
        ({"trainer": {"precision": "bf61"}}, "not bf61"),
        ({"model": "TwoStage", "proposals": {"source": "a"}}, "a is not a Faster or Mask R-CNN"),
    ],
)
def test_a_later_models_mistake_stops_the_first_from_training(scenes, tmp_path, mistake, message):
    recipe = {"model": "GPN", "budget": {"steps": 1}, "models": {"a": {}, "b": mistake}}
    recipe["trunk"] = {"name": "test_resnet", "width": 8, "pretrained": False}
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    with pytest.raises(InputError, match=f"b: .*{message}"):
        posearena.compare(tmp_path / "recipe.json", tmp_path / "out", scenes)
    assert not (tmp_path / "out/a").exists()
