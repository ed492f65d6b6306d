"""`compare`, through the real command line."""

import json
import shutil
from html.parser import HTMLParser

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import posearena
from posearena.errors import InputError
from tests.models.builders import MODELS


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
        assert total == pytest.approx(sum(stages)) and min(stages) > 0
        assert (model["steps"], model["samples"]) == (150, 150 * 16)
        assert sum(point["ap"] is not None for point in model["history"]) == 5


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_the_html_report_is_one_file(compared):
    page = Page(compared / "report.html")
    assert len(page.addresses) >= 7 and all(a.startswith("data:") for a in page.addresses)
    assert any("Every model had the same trunk" in text for text in page.text)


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
