import json
import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import posearena
from posearena.benchmarks.analysis import analyse
from posearena.benchmarks.results import Entry, Gap, ModelResult
from posearena.formats import read_annotations, write_results
from posearena.metrics.bootstrap import Estimate
from posearena.reporting.advice import ACCURACY, TIME, advice
from posearena.structures import Poses
from tests.formats.animals import labels
from tests.formats.coco_files import save


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """Fish that are 80 px long, in pictures of 1,400."""
    return read_annotations(save(tmp_path_factory.mktemp("fish") / "all.json", labels(pictures=20)))


def exact(poses, rng):
    return poses


def shaky(poses, rng):
    return replace(poses, joints=poses.joints + rng.normal(0, 3, poses.joints.shape))


def mirrored(poses, rng):
    joints = poses.joints.copy()
    joints[:2] = joints[:2, [0, 2, 1, 3]]
    return replace(poses, joints=joints)


def with_ghosts(poses, rng):
    return Poses.concatenate(
        [replace(poses, joints=poses.joints + 2000, scores=poses.scores + 1), poses]
    )


def advised(truth, fault, **known):
    rng = np.random.default_rng(0)
    poses = [fault(truth.people_in(row).as_poses(), rng) for row in range(len(truth))]
    entry = Entry(ModelResult("net", "net.json", **known), poses)
    return advice(analyse("fish", truth, [entry]), truth).changes


def curve(*scores, stage="train", after=0):
    return [
        SimpleNamespace(step=after + 25 * n, ap=score, stage=stage)
        for n, score in enumerate(scores, 1)
    ]


@pytest.mark.parametrize(
    ("fault", "kinds"), [(exact, []), (mirrored, ["inversions"]), (with_ghosts, ["false_people"])]
)
def test_the_fault_that_was_made_is_the_one_to_look_at(truth, fault, kinds):
    changes = advised(truth, fault)
    assert [change.kind for change in changes] == kinds
    assert all("fish" in change.evidence for change in changes)


def test_generated_labels_are_not_doubted(truth):
    poses = [mirrored(truth.people_in(row).as_poses(), None) for row in range(len(truth))]
    comparison = analyse("fish", truth, [Entry(ModelResult("net", ""), poses)])
    assert not advice(replace(comparison, generated=True), truth).changes


def test_only_a_rising_curve_asks_for_more_time(truth):
    settings = {"budget.minutes": 2.5, "budget.steps": None}
    [change] = advised(truth, shaky, history=curve(10, 20, 26, 30), settings=settings)
    assert change.options == "--minutes 5" and "from 20.0 to 30.0 AP" in change.evidence
    flat, fallen = curve(10, 29, 30, 30), curve(10, 20, 35, 30)
    after_another_stage = curve(1, 5, 9, stage="coco") + curve(30, 30, 30, 30, after=75)
    for history in flat, fallen, after_another_stage, curve(30):
        assert not advised(truth, shaky, history=history, settings=settings)


def test_bodies_of_few_pixels_ask_for_a_larger_input_but_never_one_above_the_pictures(truth):
    def options(size):
        known = {"paradigm": "partition", "settings": {"data.input_size": size}}
        return [(c.options, c.evidence.split(" px")[0]) for c in advised(truth, shaky, **known)]

    assert options(448) == [("--data.input_size 896", "The median fish is only 26")]
    assert options(896) == [("--data.input_size 1408", "The median fish is only 51")]
    assert options(1280) == []


@pytest.mark.parametrize(
    ("score_is_clear", "time_is_clear", "expected"),
    [
        (True, True, {"big": [ACCURACY], "small": [TIME]}),
        (True, False, {"big": [ACCURACY, TIME]}),
        (False, True, {"small": [ACCURACY, TIME]}),
        (False, False, {"big": [ACCURACY, TIME]}),
    ],
)
def test_a_tie_on_one_goal_is_settled_by_the_other(truth, score_is_clear, time_is_clear, expected):
    poses = [truth.people_in(row).as_poses() for row in range(len(truth))]
    base = analyse("fish", truth, [Entry(ModelResult("big", ""), poses)])
    models = [
        replace(base.models[0], name=name, score=Estimate(ap), median_ms=Estimate(ms), pareto=True)
        for name, ap, ms in (("big", 99, 20), ("small", 98, 10))
    ]
    comparison = replace(
        base,
        models=models,
        gaps=[Gap("big", "small", Estimate(1), score_is_clear)],
        latency_gaps=[Gap("small", "big", Estimate(10), time_is_clear)],
    )
    assert {each.model: each.goals for each in advice(comparison, truth).choices} == expected


def test_the_command_runs_the_entry_as_it_was_scored(cli, compared, scenes, tmp_path):
    (tmp_path / "it's here").symlink_to(compared / "gpn")
    testing = {"testing.scales": [1, 1.5], "testing.mirror": False, "testing.decoding.cut": 0.5}
    models = {"gpn": tmp_path / "it's here"}
    report = posearena.compare(None, tmp_path / "out", scenes, testing, checkpoints=models)
    [choice] = report.advice.choices
    places = {"VIDEO": scenes, "poses.csv": tmp_path / "again.json"}
    cli(*(places.get(word, word) for word in shlex.split(choice.command)[1:]))
    again, scored = (
        json.loads((tmp_path / n).read_text()) for n in ("again.json", "out/gpn/results.json")
    )
    assert again == scored != json.loads((compared / "gpn/results.json").read_text())
    page = (tmp_path / "out/report.md").read_text()
    assert page.startswith("# Generated scenes\n") and choice.command in page
    assert page.index("## What to use") < page.index("## Accuracy")


def test_a_change_leads_to_its_failures(truth, tmp_path):
    poses = [mirrored(truth.people_in(row).as_poses(), None) for row in range(len(truth))]
    write_results(tmp_path / "found.json", truth, poses)
    posearena.compare(None, tmp_path, truth.inputs[0], results={"net": tmp_path / "found.json"})
    link = 'href="#failures?kind=inversions&amp;model=0" rel="noreferrer">See them'
    assert link in (tmp_path / "report.html").read_text()
    assert "See them" not in (tmp_path / "report.md").read_text()


def test_a_report_is_titled_by_its_labels(cli, tmp_path):
    (tmp_path / "pond/annotations").mkdir(parents=True)
    path = save(tmp_path / "pond/annotations/val.json", labels())
    said = cli("compare", "--data", path, "--results", f"same={path}", "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out/report.json").read_text())["title"] == "pond: val.json"
    assert "For the best accuracy, use same: 100.0 AP." in said.stdout
