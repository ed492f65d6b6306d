"""`compare` on other tools' result files: no training, no images and no torch."""

import json
import re
import subprocess
import sys
import warnings

import pytest

import posearena
from posearena.errors import InputError
from posearena.formats import read_annotations, read_split, results_name, write_results
from posearena.leaderboard import standings
from posearena.structures import Poses
from tests.staging import Page, flawed

NAMES = ["<script>", "=1+1", "_a|b$x$"]


def written(folder, truth, **results):
    paths = {name: folder / name / results_name(truth) for name in results}
    for name, poses in results.items():
        write_results(paths[name], truth, poses)
    return paths


def test_real_results_go_into_a_report_and_onto_a_board(real, tmp_path):
    truth, files = real
    entries = [f"--results={name}={file}" for name, file in zip(NAMES, files, strict=True)]
    options = [f"--data={truth}", f"--out={tmp_path}", f"--board={tmp_path / 'board'}"]
    command = [sys.executable, "-X", "importtime", "-m", "posearena", "compare", *entries, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)

    expected = json.loads((truth.parent / "expected.json").read_text())
    scores = pytest.approx([100 * expected[file.name][0] for file in files])
    report = json.loads((tmp_path / "report.json").read_text())
    assert [model["metrics"]["ap"] for model in report["models"]] == scores
    assert [model["score"]["value"] for model in report["models"]] == scores
    assert report["models"][0]["latency_ms"]["total"] is None
    assert report["finding"].startswith("<script> scores highest: 37.9 AP, 16.4 above =1+1")
    (standing,) = standings(tmp_path / "board")
    assert [entry.metrics["ap"] for entry in standing.entries] == scores

    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags and set(NAMES) <= set(page.text)
    assert page.says("Speed cannot be measured") and page.says("drawn on grey")
    assert all(address.startswith("data:") for address in page.addresses)
    markdown = (tmp_path / "report.md").read_text()
    assert r"| \_a\|b\$x\$ |" in markdown and "<script>" not in markdown
    assert all((tmp_path / file).is_file() for file in re.findall(r"\]\((.+?)\)", markdown))


@pytest.mark.parametrize("format", ["crowdpose", "mpii", "mpii-single", "waf", "posetrack-cvpr17"])
def test_other_protocols_agree_with_evaluate(every_format, format, tmp_path):
    truth = read_split(every_format / format, "val")
    nobody = [Poses.empty(len(truth.skeleton))] * len(truth)
    files = written(tmp_path, truth, silent=nobody, good=flawed(truth, 0, 1.5))
    comparison = posearena.compare(None, tmp_path, every_format / format, results=files)
    silent, good = comparison.models
    expected = posearena.evaluate(every_format / format, files["good"]).metrics[comparison.metric]
    assert good.score.low < good.score.value == pytest.approx(expected) and comparison.generated
    assert silent.errors["missed_people"].cost == 100
    assert comparison.finding.startswith("good scores highest")
    assert not re.search(r"\bnan\b|\bNone\b", (tmp_path / "report.md").read_text())


def test_on_video_each_tracker_is_scored_and_posted(every_format, tmp_path):
    data = every_format / "posetrack18"
    truth = read_split(data, "val")
    files = written(tmp_path, truth, tool=flawed(truth, 0, 1))
    comparison = posearena.compare(None, tmp_path, data, results=files, board=tmp_path / "board")
    tracking = comparison.models[0].tracking
    assert list(tracking) == ["multicut", "hungarian", "own ids"]
    own = posearena.evaluate(data, files["tool"]).metrics["mota"]
    assert tracking["own ids"].mota.value == pytest.approx(own)
    assert (comparison.resampled, comparison.units) == ("sequence", 3)
    (standing,) = standings(tmp_path / "board")
    assert {entry.name: entry.metrics[standing.by] for entry in standing.entries} == {
        f"tool + {tracker}": pytest.approx(each.mota.value) for tracker, each in tracking.items()
    }


def test_equally_good_results_show_no_clear_difference(every_format, tmp_path):
    truth = read_split(every_format / "coco", "val")
    files = written(tmp_path, truth, one=flawed(truth, 1, 2), other=flawed(truth, 2, 2))
    recipe = tmp_path / "tools.yaml"  # Its paths are relative to it.
    recipe.write_text(f"results: { ({name: f'{name}/results.json' for name in files}) }")
    comparison = posearena.compare(recipe, tmp_path, every_format / "coco")
    assert comparison.gaps[0].points.value > 0 and not comparison.gaps[0].clear
    assert comparison.finding.startswith("There is no clear difference between")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"data": None}, "nothing to compare"),
        ({"results": {"a": "absent.json"}}, "absent.json: there is no such file"),
        ({"results": {"a\x1b[2J": "a.json"}}, "printable"),
        ({"results": {"a": "a.json"}, "seeds": [1, 2]}, "seed is for training"),
        ({"results": {"a": "a.json"}, "data": None}, "--data"),
        ({"results": {"a": "a.json"}, "checkpoints": {"a": "a.ckpt"}}, "two entries are named"),
        ({"checkpoints": {"../up": "a.ckpt"}}, "names its folder"),
    ],
)
def test_mistakes_are_named(every_format, tmp_path, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        posearena.compare(None, tmp_path, **{"data": every_format / "coco"} | arguments)


def test_a_truth_that_names_no_pictures_is_resampled_by_record(samples, tmp_path):
    truth, results = (
        samples / "mpii/single" / name
        for name in ("detections_our_format.mat", "bearpaw-hg_s8_b1.mat")
    )
    comparison = posearena.compare(None, tmp_path, truth, results={"hourglass": results})
    (model,) = comparison.models
    assert comparison.units == comparison.people == 2958
    assert model.score.value == pytest.approx(posearena.evaluate(truth, results).metrics["pckh"])
    assert 0 < model.score.high - model.score.low < 2


@pytest.mark.parametrize(
    ("name", "many"), [("bee", "bees"), ("<b>{0}$_蜂$", "<b>{0}$_蜂$")], ids=["plain", "odd"]
)
def test_the_bodies_are_called_by_their_categorys_name(datasets, tmp_path, name, many):
    labels = json.loads((datasets["coco"] / "annotations/person_keypoints_train.json").read_text())
    labels["categories"][0] |= {"name": name, "sigmas": [0.07] * 17}
    (path := tmp_path / "labels.json").write_text(json.dumps(labels))
    truth = read_annotations(path)
    results = written(tmp_path, truth, a=flawed(truth, 0, 1), b=flawed(truth, 1, 9))
    with warnings.catch_warnings(action="error"):  # Such as of a letter that the font lacks.
        posearena.compare(None, tmp_path, path, results=results)
    page = Page(tmp_path / "report.html")
    assert {f"Counting {many}", f"Missed {many}"} <= set(page.text) and "b" not in page.tags
    markdown = (tmp_path / "report.md").read_text("utf-8")
    assert not re.search("people(?!.svg)|person|someone|<b>", markdown, re.IGNORECASE)
