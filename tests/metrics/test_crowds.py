"""Pictures with more bodies than COCO's kit scores."""

import json

import pytest

import posearena
from posearena import leaderboard
from posearena.formats import read_split
from posearena.metrics import score
from tests.formats.animals import labels, results, scored
from tests.formats.coco_files import reference_scores, save

SIGMAS = [0.07] * 4


def test_every_pose_counts_and_official_is_still_the_kits(tmp_path):
    truth = labels(bodies=100)
    scores = scored(tmp_path, truth, results(truth, off=1))
    assert scores.metrics["ap"] == scores.table["AP"] == pytest.approx(100)
    kit = reference_scores(truth, results(truth, off=1), SIGMAS)
    assert scores.official == pytest.approx(kit, abs=1e-9, nan_ok=True) and kit["ap"] < 21
    assert "more than 20" in scores.notes[-1]


def test_twenty_bodies_keep_the_cap(tmp_path):
    truth = labels(bodies=20)
    found = [result | {"score": 1} for result in results(truth, off=40)[:5]] + results(truth)
    kit = reference_scores(truth, found, SIGMAS)
    assert scored(tmp_path, truth, found).metrics == pytest.approx(kit, abs=1e-9, nan_ok=True)


def test_boxes_have_no_cap_either(tmp_path):
    truth = labels(bodies=100, pictures=1)
    truth["annotations"] += labels(bodies=50, pictures=1, seed=1)["annotations"]
    boxes = [body | {"score": 0.9} for body in truth["annotations"]]
    scores = posearena.evaluate(
        save(tmp_path / "t.json", truth), save(tmp_path / "b.json", boxes), "boxes"
    )
    assert (scores.metrics["ar"], scores.official["ar"]) == pytest.approx((100, 100 / 1.5))


def test_the_report_finds_no_error_in_perfect_results(tmp_path):
    truth = labels(bodies=100)
    found = {"exact": save(tmp_path / "r.json", results(truth))}
    comparison = posearena.compare(None, tmp_path, save(tmp_path / "t.json", truth), results=found)
    (model,) = comparison.models
    assert model.score.value == pytest.approx(100) and model.errors["missed_people"].count == 0


def test_capped_entries_are_ranked_apart_and_can_be_added_again(tmp_path):
    truth = labels(bodies=40)
    files = save(tmp_path / "t.json", truth), save(tmp_path / "r.json", results(truth))
    leaderboard.add(board := tmp_path / "board", *files, "exact")
    (path,) = board.glob("*/*.json")
    old = json.loads(path.read_text())
    del old["uncapped"]
    old |= {"format_version": 1, "metrics": old["official"]}
    save(board / path.parent.name.removesuffix("-uncapped") / path.name, old)
    path.unlink()

    leaderboard.add(board, *files, "exact")

    ranked = [
        [(e.rank, round(e.metrics["ap"])) for e in s.entries] for s in leaderboard.standings(board)
    ]
    assert ranked == [[(1, 100)], [(1, 50)]]
    assert "at most 20 poses a picture" in str(leaderboard.page(leaderboard.standings(board)))


def test_the_real_hive_scores_100_against_itself(samples):
    truth = read_split(samples / "bees", "train")
    scores = score(truth, [truth.people_in(row).as_poses() for row in range(len(truth))])
    assert scores.metrics["ap"] == pytest.approx(100) and scores.official["ap"] < 96
