"""Luck names a winner about once in 20 comparisons at most, and a real gap is still called."""

import json
import shutil

import numpy as np
import pytest
import torch
from scipy.stats import ttest_rel

import posearena
from posearena.benchmarks.footprint import count_flops
from posearena.benchmarks.ranking import latency_gaps, pareto_front, score_gaps
from posearena.benchmarks.results import ModelResult, Setup
from posearena.checkpoints.opening import Opener
from posearena.formats import read_split, write_results
from posearena.formats.validation import Validation
from posearena.metrics.seeds import usual_spread
from tests.staging import Page, flawed


def any_clear(rng, means, seeds, steps, spread):
    """In one simulated comparison, in which the seed and the choice of images both move a score."""
    luck = rng.normal(0, spread, (len(means), seeds, 1)) + rng.normal(
        0, 0.3, (len(means), seeds, 1)
    )
    resamples = rng.normal(0, 0.3, (len(means), seeds, 60)) * (np.arange(60) > 0)
    samples = {str(n): list(mean + luck[n] + resamples[n]) for n, mean in enumerate(means)}
    usual = usual_spread(30, steps, 5000)
    models = {name: ModelResult(name, "", seed_spread=usual) for name in samples}
    return any(gap.clear for gap in score_gaps(samples, models, 150))


@pytest.mark.parametrize(("entries", "seeds"), [(2, 1), (5, 1), (2, 2), (3, 3)])
@pytest.mark.parametrize(("steps", "spread"), [(120, 1.5), (None, 0.44)])  # As measured.
def test_seeds_of_one_model_seldom_differ_clearly(entries, seeds, steps, spread):
    rng = np.random.default_rng(0)
    called = [any_clear(rng, [30] * entries, seeds, steps, spread) for _ in range(300)]
    assert np.mean(called) < 0.07


def test_short_training_and_little_data_widen_the_spread():
    settled = usual_spread(30, 50_000, 6000)
    assert settled == usual_spread(30, None, 6000) > usual_spread(95, None, 6000)
    assert min(usual_spread(30, 200, 6000), usual_spread(30, None, 200)) > 3 * settled


def test_a_real_gap_is_called_and_more_seeds_call_a_smaller_one():
    rng = np.random.default_rng(0)
    large, small, seeded = (
        np.mean([any_clear(rng, [30, 30 + gap], seeds, None, 0.44) for _ in range(100)])
        for gap, seeds in ((3, 1), (1.2, 1), (1.2, 6))
    )
    assert large > 0.9 and small < 0.5 and seeded > 0.85


def test_seeds_that_spread_unusually_widely_are_believed():
    rng = np.random.default_rng(0)
    assert np.mean([any_clear(rng, [30, 30], 5, None, 4) for _ in range(300)]) < 0.1


def test_ways_of_running_one_network_are_paired_by_seed():
    scores = {"mirrored": [31.0, 35.3, 28.4], "plain": [30.1, 34.1, 27.3]}
    setup = Setup("gpn", {}, None, None, None, None, 0, "")
    models = {name: ModelResult(name, "", setup=setup, seed_spread=2) for name in scores}
    samples = {name: [np.full(9, value) for value in each] for name, each in scores.items()}
    (gap,) = score_gaps(samples, models, 5)
    expected = ttest_rel(*scores.values()).confidence_interval()
    assert gap.clear and (gap.points.low, gap.points.high) == pytest.approx(expected)


def test_stalls_do_not_choose_the_fastest_and_a_busy_machine_widens_the_doubt():
    rng = np.random.default_rng(0)
    images = rng.lognormal(0, 0.2, 50)
    times = {n: ms * images + rng.normal(0, 0.3, 50) for n, ms in (("a", 28), ("b", 21), ("c", 21))}
    times["b"][:4] += 450
    times["c"][4:8] += 470
    assert min(times, key=lambda name: times[name].mean()) == "a"
    gaps = latency_gaps(times, 1)
    assert {(gap.leader, gap.rival) for gap in gaps if gap.clear} == {("b", "a"), ("c", "a")}
    assert pareto_front([], gaps, list(times)) == dict.fromkeys(times, True)
    assert not any(gap.clear for gap in latency_gaps(times, 0.5))


def test_results_from_the_true_boxes_stand_apart(every_format, tmp_path):
    truth, files = read_split(every_format / "coco", "val"), {}
    for name, noise in ("helped", 0.5), ("fair", 2):
        write_results(path := tmp_path / name / "results.json", truth, flawed(truth, 0, noise))
        Validation.write(path, truth, true_boxes=name == "helped")
        files[name] = path
    comparison = posearena.compare(None, tmp_path / "out", every_format / "coco", results=files)
    helped, fair = comparison.models
    assert helped.score.value > fair.score.value and helped.counting is None
    assert comparison.most_accurate == [fair] and not comparison.gaps
    assert (
        comparison.finding.startswith("fair scores") and "Not ranked: helped" in comparison.finding
    )


def as_if_for_a_minute(run, folder, cpu_share):
    shutil.copytree(run, folder)
    record = json.loads((folder / "run.json").read_text())
    record["recipe"]["budget"] = {"minutes": 1}
    record["history"] = [point | {"cpu_share": cpu_share} for point in record["history"]]
    (folder / "run.json").write_text(json.dumps(record))
    return f"--checkpoint={folder.name}={folder}"


def test_a_copy_ties_and_a_starved_model_is_not_ranked(cli, compared, scenes, tmp_path):
    entries = [
        as_if_for_a_minute(compared / "gpn", tmp_path / name, share)
        for name, share in (("starved", 0.4), ("one", 0.99), ("copy", 0.95))
    ]
    done = cli("compare", *entries, "--data", scenes, "--out", tmp_path / "out")
    assert "no clear difference between one" in done.stdout and "no clear fastest" in done.stdout
    assert "Not ranked: starved" in done.stdout and "40% of the processor time" in done.stdout
    report = json.loads((tmp_path / "out/report.json").read_text())
    places = [(model["unranked"], model["pareto"]) for model in report["models"]]
    assert places == [("starved", None), (None, True), (None, True)]
    assert len(report["gaps"]) == len(report["latency_gaps"]) == 1
    assert Page(tmp_path / "out/report.html").says("starved (unranked: starved)")


def test_training_takes_three_forward_passes_of_arithmetic_for_each_crop(compared):
    gpn = json.loads((compared / "report.json").read_text())["models"][0]
    module = Opener("32", "cpu", whole=True).model(compared / "gpn", {}).module
    forward = count_flops(lambda: module(torch.zeros(1, 64, 64, 3, dtype=torch.uint8)))
    assert gpn["train_flops"] / gpn["samples"] == pytest.approx(3 * forward, rel=0.05)
    assert 0 < gpn["cpu_share"] <= 1
    assert Page(compared / "report.html").says("equal in crops, and unequal in")
