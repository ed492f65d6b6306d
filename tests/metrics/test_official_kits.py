"""`posearena evaluate` against the numbers that each benchmark's own kit printed."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest

from posearena.metrics import evaluate


def assert_joints_match(scores, name, expected):
    found = np.array([*scores["joints"][name].values(), scores["official"][name]], float)
    np.testing.assert_allclose(found, np.array(expected, float), rtol=0, atol=1e-9)


@pytest.mark.parametrize("case", ["main", "annolist17", "real18_sequence", "real18_frames"])
def test_posetrack_matches_poseval(cli, samples, case):
    folder = samples / "posetrack/golden" / case
    expected = json.loads((folder / "expected.json").read_text())
    scores = json.loads(cli("evaluate", folder / "gt", folder / "pred", "--json").stdout)

    assert scores["protocol"] == "posetrack"
    assert scores["metrics"].keys() == scores["official"].keys()
    for name, key in ("ap", "ap"), ("ap_precision", "pre"), ("ap_recall", "rec"):
        assert_joints_match(scores, name, expected["ap"][key])
    if expected["mot"]:
        for name, key in ("mota", "mota"), ("precision", "pre"), ("recall", "rec"):
            assert_joints_match(scores, name, expected["mot"][key])
        assert_joints_match(scores, "motp", expected["motp_matched_only"])
        for name in "switches", "misses", "false_positives":
            assert list(scores["joints"][name].values()) == expected["mot_event_counts"][name]
    else:  # poseval fails on sequences of one frame.
        assert scores["official"]["mota"] is None
        counts = scores["metrics"]  # Every frame is tracked here, and none has a frame before it.
        assert counts["switches"] == 0 and counts["mota"] < counts["recall"]


def test_the_table_is_the_one_that_poseval_prints(samples):
    folder = samples / "posetrack/golden/real18_sequence"
    printed = json.loads((folder / "expected.json").read_text())["printed"]
    ap, tracking = (row.strip("&\\ ").split("&") for row in (printed[1], printed[4]))
    table = evaluate(folder / "gt", folder / "pred").table
    del table["MOTP"], tracking[8]  # poseval's own also counts pairs that were not matched.
    assert [f"{value:.1f}" for value in table.values()] == [x.strip() for x in ap + tracking]


def test_mpii_matches_its_kit(cli, samples):
    folder = samples / "mpii/ppn"
    files = folder / "mpi_val_groundtruth.mat", folder / "pred_keypoints_mpii_multi.mat"
    scores = json.loads(cli("evaluate", *files, "--json").stdout)
    assert_joints_match(scores, "ap", json.loads((folder / "expected.json").read_text())["ap"])
    assert scores["metrics"] == pytest.approx(scores["official"])

    printed = " ".join(cli("evaluate", *files, fresh=True).stdout.split())
    assert "Head Shoulder Elbow Wrist Hip Knee Ankle Total" in printed
    assert "93.8 90.6 81.1 73.7 76.3 72.8 66.9 79.3" in printed


def test_pckh_matches_the_published_figure(cli, samples):
    folder = samples / "mpii/single"
    files = folder / "detections_our_format.mat", folder / "bearpaw-hg_s8_b1.mat"
    scores = json.loads(cli("evaluate", *files, "--json").stdout)
    assert scores["protocol"] == "pckh"
    assert round(scores["official"]["pckh"], 4) == 89.0919


@pytest.mark.parametrize("model", "abc")
def test_coco_matches_pycocotools(cli, samples, model):
    folder, name = samples / "coco/results", f"sample250_model_{model}.json"
    done = cli("evaluate", folder / "sample250_truth.json", folder / name, "--json")
    scores = json.loads(done.stdout)
    expected = 100 * np.array(json.loads((folder / "expected.json").read_text())[name])
    np.testing.assert_allclose(list(scores["official"].values()), expected, rtol=0, atol=1e-9)
    assert scores["metrics"] == scores["official"]


def test_posetrack_is_scored_in_a_fraction_of_posevals_time(samples):
    folder, seconds = samples / "posetrack/golden/main", []
    for _ in range(3):
        start = time.process_time()
        evaluate(folder / "gt", folder / "pred")
        seconds.append(time.process_time() - start)
    assert min(seconds) < 0.5  # Twice the target, for busy machines. poseval takes 13 seconds.


@pytest.mark.parametrize(
    ("truth", "results", "unwanted"),
    [
        ("coco/results/sample250_truth.json", "coco/results/sample250_model_a.json", ["scipy"]),
        ("posetrack/golden/annolist17/gt", "posetrack/golden/annolist17/pred", []),
    ],
)
def test_scoring_imports_nothing_heavy(samples, truth, results, unwanted):
    script = "import sys, posearena.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "evaluate", samples / truth, samples / results]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "posearena.metrics" in modules
    assert not modules & {"torch", "numba", "cv2", "PIL", "pandas", "h5py", "av", *unwanted}
