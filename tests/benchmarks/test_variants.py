"""One checkpoint entered in several ways, and detectors and refiners on the command line."""

import json
import shutil

import pytest
import yaml

import posearena
from posearena.errors import InputError
from tests.staging import Page

TWO_STAGE = {"class_path": "posearena.lightning_modules.TwoStage", "init_args": {"size": [32, 32]}}
FASTER = {
    "class_path": "posearena.lightning_modules.FasterRCNN",
    "init_args": {"heads": {"proposals": 8, "box_regions": 8, "box_width": 16}},
}
VARIANTS = {
    "gpn": {},
    "plain": {"model": "gpn", "testing": {"mirror": False, "decoding": {"inference": "none"}}},
    "tuned": {
        "model": "gpn",
        "testing": {"decoding": {"inference": "none"}},
        "tune": {"cut": [50, 0.5, 0.001], "cut_pixels": [0.001]},
    },
    "helped": {"model": "gpn", "detector": "mask-rcnn", "refiner": "single"},
    "single": {},
    "detected": {"model": "single", "detector": {"source": "mask-rcnn", "suppression": "gaussian"}},
    "filed": {"model": "single", "boxes": "boxes.json"},
}


@pytest.fixture(scope="module")
def recipe(compared, quick_recipe, scenes, tmp_path_factory):
    """A recipe with variants, in a folder that holds all its models, trained."""
    out = shutil.copytree(compared, tmp_path_factory.mktemp("variants") / "out")
    content = yaml.safe_load(quick_recipe.read_text()) | {"variants": VARIANTS}
    rows = {"plain": [12.3, 45.6]}
    content["published"] = [{"source": "Made <up>", "columns": ["AP", "Total"], "rows": rows}]
    del content["models"]["mspaf"]
    content["models"] |= {
        "single": {"model": TWO_STAGE, "budget": {"steps": 5}},
        "faster": {"model": FASTER, "budget": {"steps": 1}},
    }
    (path := out / "recipe.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    for name in "single", "faster":
        posearena.fit(path, out / name, scenes, model=name)
    return path


@pytest.fixture(scope="module")
def report(cli, recipe, scenes):
    out = recipe.parent
    cli("detect", out / "mask-rcnn", scenes, "--suppression=gaussian", "--out", out / "boxes.json")
    done = cli("compare", recipe, "--data", scenes, "--out", out)
    assert "Training" not in done.stderr and "12.3" in done.stdout.split("Made <up>")[1]
    return {m["name"]: m for m in json.loads((out / "report.json").read_text())["models"]}


def test_variants_are_entered_and_a_detector_is_not(report, recipe, compared):
    assert list(report) == [*list(VARIANTS)[:4], "mask-rcnn", "single", "detected", "filed"]
    results = {name: (recipe.parent / name / "results.json").read_bytes() for name in report}
    assert results["gpn"] == (compared / "gpn/results.json").read_bytes()
    assert len({results[name] for name in ("gpn", "plain", "helped")}) == 3
    assert report["gpn"]["costs"]["flops"] == 2 * report["plain"]["costs"]["flops"]


def test_a_detector_is_timed_and_scored_and_given_boxes_are_marked(report, recipe, scenes):
    box_ap = posearena.evaluate(scenes, recipe.parent / "boxes.json", "boxes").metrics["ap"]
    for name in "detected", "filed":
        assert 0 < report[name]["setup"]["box_ap"] == pytest.approx(box_ap)
    timed = {
        name: [m["latency_ms"][s] > 0 for s in ("detect", "refine")] for name, m in report.items()
    }
    assert [timed[n] for n in ("helped", "detected", "filed")] == [[1, 1], [1, 0], [0, 0]]
    parts = sum(report[name]["parameters"] for name in ("gpn", "mask-rcnn", "single"))
    assert report["helped"]["parameters"] == parts
    page = Page(recipe.parent / "report.html")
    assert page.says("single (unranked: true boxes)") and page.says("boxes.json (untimed)")


def test_a_tuned_variant_takes_the_one_cut_that_neither_joins_nor_splits_everyone(report):
    setup = report["tuned"]["setup"]
    assert setup["testing"]["decoding"] == {"inference": "none", "cut": 0.5, "cut_pixels": 0.001}
    assert "--testing.decoding.cut 0.5" in " ".join(setup["arguments"])


def test_a_papers_figures_stand_beside_ours(report, recipe):
    lines = (recipe.parent / "report.md").read_text().split("## Beside the paper")[1].splitlines()
    rows = [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines if "plain" in line]
    ours = f"{report['plain']['table']['AP']:.1f}"
    assert rows[:2] == [["the paper", "12.3", "45.6"], ["here", ours, "n/a"]]


def test_people_are_counted(report, recipe, scenes):
    labels = json.loads((scenes / "annotations/person_keypoints_val.json").read_text())
    poses = json.loads((recipe.parent / "gpn/results.json").read_text())
    threshold = posearena.load_estimator(recipe.parent / "gpn").operating_threshold
    errors = [
        sum(pose["image_id"] == image["id"] and pose["score"] >= threshold for pose in poses)
        - sum(person["image_id"] == image["id"] for person in labels["annotations"])
        for image in labels["images"]
    ]
    counting = report["gpn"]["counting"]
    assert counting["squared_error"] == pytest.approx(sum(e * e for e in errors) / len(errors))
    assert sum(row[true] for true, row in enumerate(counting["confusion"])) == errors.count(0)


def test_predicts_options_give_a_variants_results(cli, report, recipe, scenes, tmp_path):
    runs, out = recipe.parent, tmp_path / "out.json"
    stages = "--detector", runs / "mask-rcnn", "--refiner", runs / "single"
    cli("predict", runs / "gpn", scenes, "--out", out, "--mirror", "--scales", 1, *stages)
    assert out.read_bytes() == (runs / "helped/results.json").read_bytes()
    posearena.predict(runs / "gpn", scenes, out, mirror=False, decoding={"inference": "none"})
    assert out.read_bytes() == (runs / "plain/results.json").read_bytes()


def test_a_variant_that_shares_a_networks_runs_has_the_poses_of_its_own(
    report, recipe, scenes, tmp_path
):
    runs, decoding = recipe.parent, report["tuned"]["setup"]["testing"]["decoding"]
    posearena.predict(runs / "gpn", scenes, out := tmp_path / "out.json", decoding=decoding)
    assert out.read_bytes() == (runs / "tuned/results.json").read_bytes()
    assert out.read_bytes() != (runs / "gpn/results.json").read_bytes()


def test_a_detectors_predictions_are_boxes_for_a_two_stage_model(recipe, scenes, tmp_path):
    runs, boxes, out = recipe.parent, tmp_path / "boxes.json", tmp_path / "out.json"
    with pytest.raises(InputError, match="give --detector or --boxes"):
        posearena.predict(runs / "single", scenes, out)
    posearena.predict(runs / "faster", scenes, boxes)
    posearena.predict(runs / "single", scenes, out, boxes=boxes)
    assert 0 < len(json.loads(out.read_text())) <= len(json.loads(boxes.read_text()))
    posearena.predict(runs / "faster", scenes / "val", boxes)
    assert all(len(record["bbox"]) == 4 for record in json.loads(boxes.read_text()))


def test_a_two_stage_model_tracks_with_a_detector(recipe, scenes, tmp_path):
    runs, out = recipe.parent, tmp_path / "out.json"
    (frames := tmp_path / "frames").mkdir()
    for number in range(8):
        shutil.copy(min((scenes / "val").iterdir()), frames / f"{number}.jpg")
    posearena.track(runs / "single", frames, out, detector=runs / "mask-rcnn")
    assert all("track_id" in record for record in json.loads(out.read_text()))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("plain.model", "nobody", "no model or checkpoint named nobody"),
        ("plain.testing.mirorr", True, "no testing.mirorr"),
        ("plain.testing.decoding.cutt", 2, "no testing.decoding.cutt"),
        ("tuned.tune.cutt", [2], "no testing.decoding.cutt"),
        ("tuned.tune.cut", [], "from 1 to 100 combinations"),
        ("plain.tracker.smoth", False, "no variants.plain.tracker.smoth"),
        ("plain.testing.stage", 4, "plain: testing.stage is 4"),
        ("plain.testing.decoder", "paf", "no decoder 'paf'"),
        ("single.testing.scales", [2], "scales does not apply"),
        ("helped.refiner", "gpn", "a refiner is a single-person network"),
        ("helped.detector.source", "gpn", "gpn is not a Faster or Mask R-CNN"),
        ("helped.detector.source", "absent", "absent: there is no such file"),
        ("other.model", "gpn", "names none of the variants"),
    ],
)
def test_a_variants_mistakes_surface_before_training(recipe, scenes, tmp_path, key, value, message):
    with pytest.raises(InputError, match=message):
        posearena.compare(recipe, tmp_path, scenes, {f"variants.{key}": value})
    assert not any(tmp_path.iterdir())
