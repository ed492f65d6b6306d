"""A small protocol, once it is listed, works wherever the shipped ones do."""

import json

import numpy as np
import pytest

import posearena
from posearena import leaderboard
from posearena.cli import main
from posearena.errors import InputError
from posearena.formats import read_split, write_results
from posearena.metrics import PROTOCOLS, score
from posearena.metrics.joint_matching import JointProtocol
from posearena.metrics.pose_matching import PoseProtocol
from posearena.metrics.threshold import operating_threshold
from tests.metrics.staging import predicted, standing
from tests.staging import by_image, flawed, lined_up


class Pck5(JointProtocol):
    name, metric = "pck5", "pck"
    reach = 5

    def headline(self, matches, weights=None, people=None):
        return matches.recall(weights, people)


class Nearness(PoseProtocol):
    """1 on the spot, and 0 at a mean error of 10 pixels."""

    name = "nearness"

    def similarity(self, truth, poses, person, pose):
        errors = np.linalg.norm(poses.joints[pose] - truth.people.joints[person], axis=2)
        labelled = truth.people.visibility[person] > 0
        return 1 - (errors * labelled).sum(axis=1) / labelled.sum(axis=1).clip(1) / 10


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    for protocol in Pck5(), Nearness():
        monkeypatch.setitem(PROTOCOLS, protocol.name, protocol)


def test_pck_is_the_share_of_joints_within_five_pixels():
    truth = standing([{0: 100, 1: 300}] * 2)
    scores = score(truth, predicted([{0: 105, 1: 305.1}, {0: 100, 1: 298, 2: 500}]), "pck5")
    assert scores.metrics == scores.official == {"pck": 75} and scores.table == {"PCK": 75}


def test_another_similarity_gets_ap_over_the_ten_thresholds():
    truth = lined_up([2] * 5)
    joints = truth.people.joints + np.array([2.8, 0])  # 0.72 passes five of the thresholds.
    scores = score(truth, by_image(truth, truth.people.image, joints, np.ones(10)), "nearness")
    assert scores.table == pytest.approx({"AP": 50, "AP50": 100, "AP75": 0, "AR": 50})


@pytest.mark.parametrize(("name", "label"), [("pck5", "PCK"), ("nearness", "AP")])
def test_every_command_takes_it(every_format, tmp_path, capsys, monkeypatch, name, label):
    data, metric = every_format / "coco", PROTOCOLS[name].metric
    truth = read_split(data, "val")
    poses = {"good": flawed(truth, 0, 2), "poor": flawed(truth, 0, 5)}
    for model, found in poses.items():
        write_results(tmp_path / f"{model}.json", truth, found)
    expected = [score(truth, found, name).metrics[metric] for found in poses.values()]

    main(["evaluate", str(data), str(tmp_path / "good.json"), "--protocol", name, "--json"])
    assert json.loads(capsys.readouterr().out)["metrics"][metric] == pytest.approx(expected[0])

    entries = [f"--results={tmp_path / model}.json" for model in poses]
    places = [f"--data={data}", f"--out={tmp_path}", f"--board={tmp_path / 'board'}"]
    main(["compare", *entries, *places, "--protocol", name])
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["protocol"], report["metric"]) == (name, metric)
    assert report["finding"].startswith(f"good scores highest: {expected[0]:.1f} {label},")
    for model, value in zip(report["models"], expected, strict=True):
        assert model["score"]["value"] == pytest.approx(value)
        assert sum(loss["cost"] for loss in model["errors"].values()) == pytest.approx(100 - value)

    (standing,) = leaderboard.standings(tmp_path / "board")
    assert [entry.metrics[standing.by] for entry in standing.entries] == pytest.approx(expected)
    assert f"Ranked by {label}" in str(leaderboard.page([standing]))
    monkeypatch.delitem(PROTOCOLS, name)  # A colleague's installation lacks it.
    assert leaderboard.standings(tmp_path / "board") == [standing]
    assert f"in the {name} protocol" in str(leaderboard.page([standing]))


@pytest.mark.parametrize("name", ["pck5", "nearness"])
def test_its_operating_threshold_parts_real_poses_from_false_ones(name):
    truth = lined_up([1] * 4)
    joints = np.concatenate([truth.people.joints, truth.people.joints + 900])
    poses = by_image(truth, np.tile(truth.people.image, 2), joints, np.repeat([0.9, 0.3], 4))
    assert operating_threshold(truth, poses, name) == pytest.approx(0.6, abs=0.002)


@pytest.mark.parametrize(("name", "complaint"), [("boxes", "one of coco"), ("mpii", "no head")])
def test_compare_refuses_a_protocol_that_does_not_fit(every_format, tmp_path, name, complaint):
    with pytest.raises(InputError, match=complaint):
        posearena.compare(None, tmp_path, every_format / "coco", results={"a": "a"}, protocol=name)
