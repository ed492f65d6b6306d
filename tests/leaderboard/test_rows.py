"""What a row tells: its interval, its lead, its model, and whether it is ranked at all."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import posearena
from posearena import leaderboard
from posearena.errors import InputError
from posearena.formats import read_split, write_results
from posearena.leaderboard.facts import Facts
from tests.benchmarks.test_sweep import TINY
from tests.staging import Page, flawed


@pytest.fixture
def truth(every_format):
    return read_split(every_format / "coco", "val")


def post(board, truth, name, noise=1, seed=0, **more):
    return leaderboard.post(board, truth, "val", flawed(truth, seed, noise), name, **more)


def rows(board):
    return {entry.name: entry for entry in leaderboard.listed(leaderboard.standings(board))}


def test_intervals_and_leads_are_those_of_a_report(truth, every_format, tmp_path):
    files = {name: tmp_path / f"{name}.json" for name in "abc"}
    for seed, (path, noise) in enumerate(zip(files.values(), (1, 1, 5), strict=True)):
        write_results(path, truth, flawed(truth, seed, noise))
    board = tmp_path / "board"
    report = posearena.compare(None, tmp_path, every_format / "coco", results=files, board=board)

    entries, gaps = rows(board), {(gap.leader, gap.rival): gap for gap in report.gaps}
    for model in report.models:
        assert vars(entries[model.name].interval) == pytest.approx(vars(model.score), abs=0.01)
    leads = {name: entry.lead for name, entry in entries.items() if entry.lead}
    assert [lead.clear for lead in leads.values()] == [False, True]
    for name, lead in leads.items():
        assert vars(lead.points) == pytest.approx(vars(gaps[name, lead.rival].points), abs=0.01)
    assert max(path.stat().st_size for path in board.rglob("*.json")) < 5000


def test_shared_weights_share_their_luck(truth, tmp_path):
    for board, weights in ("shared", "aa"), ("own", "ab"):
        for noise, own in enumerate(weights, 1):
            post(tmp_path / board, truth, str(noise), noise, facts=Facts(steps=50, weights=own))
    shared, own = (rows(tmp_path / board)["1"].lead.points for board in ("shared", "own"))
    assert own.low < shared.low < shared.value == own.value


def test_true_boxes_stand_apart_under_any_name(cli, truth, every_format, tmp_path):
    board, data, poses = tmp_path / "board", every_format / "coco", flawed(truth, 0, 1)
    write_results(given := tmp_path / "given.json", truth, poses)
    write_results(copy := tmp_path / "copy.json", truth, [each[::-1] for each in poses])
    leaderboard.add(board, data, given, "top-down", true_boxes=True)
    post(board, truth, "honest", 4)
    done = cli("leaderboard", "add", board, data, copy, "--name=again")
    assert "It has the same poses as top-down (true boxes)." in done.stdout
    ranks = [(name, entry.rank, entry.lead) for name, entry in rows(board).items()]
    assert ranks == [
        ("honest", 1, None),
        ("again", None, None),
        ("top-down (true boxes)", None, None),
    ]


def test_adding_again_sets_a_link_or_a_note_and_keeps_the_rest(truth, tmp_path):
    first = post(tmp_path, truth, "a", note="draft", facts=Facts(latency_ms=9, busy=True))
    post(tmp_path, truth, "a", link="https://example.org/a", facts=Facts("resnet", latency_ms=5))
    last = post(tmp_path, truth, "a", note="", facts=Facts(latency_ms=6))
    facts = Facts("resnet", latency_ms=5)
    assert last == replace(first, link="https://example.org/a", note=None, facts=facts)
    assert len(list(tmp_path.rglob("*.json"))) == 1
    with pytest.raises(InputError, match="https://"):
        post(tmp_path, truth, "a", link="example.org")


def test_only_like_hardware_shares_a_plot_and_exports_keep_text(truth, tmp_path):
    board = tmp_path / "board"
    for noise, hardware in enumerate(["CPU", "GPU", "CPU", "GPU", "phone"], 1):
        facts = Facts(latency_ms=10.0 * noise, hardware=hardware)
        post(
            board, truth, f"m_{noise}", noise, facts=facts, note="=50% & <b>", link="https://a.org/"
        )
    standings = leaderboard.standings(board)
    plots = leaderboard.page(standings).pictures().values()
    shown = [[n for n in range(1, 6) if f"m_{n}".encode() in plot] for plot in plots]
    assert shown == [[1, 3], [2, 4]]

    for name in 2 * ["board.html", "board.md", "board.tex", "board.csv"]:
        leaderboard.export(standings, tmp_path / name)
    assert "=50% & <b>" in Page(tmp_path / "board.html").text
    assert r"[m\_1](https://a.org/)" in (tmp_path / "board.md").read_text()
    latex = [line for line in (tmp_path / "board.tex").read_text().splitlines() if " & " in line]
    assert len(latex) == 6 and latex[1].startswith(r"m\_1 & 1 & ") and r"=50\% \& " in latex[1]
    row = next(csv.DictReader((tmp_path / "board.csv").read_text().splitlines()))
    assert (row["note"], row["hardware"], row["latency_ms"]) == ("'=50% & <b>", "CPU", "10.0")


def test_a_runs_folder_tells_of_its_model_until_its_results_change(every_format, truth, tmp_path):
    (recipe := tmp_path / "tiny.json").write_text(json.dumps(TINY))
    run, data = tmp_path / "run", every_format / "coco"
    posearena.fit(recipe, run, data)
    facts = leaderboard.add(tmp_path / "board", data, run, "tiny").facts
    assert (facts.trunk, facts.input_size, facts.budget) == ("test_resnet", 64, "2 steps")
    assert facts.latency_ms > 0 and "thread" in facts.hardware

    checkpoints, board = {"again": run}, tmp_path / "other"
    report = posearena.compare(None, tmp_path / "out", data, checkpoints=checkpoints, board=board)
    posted, (model,) = rows(board)["again"].facts, report.models
    assert (posted.parameters, posted.latency_ms) == (model.parameters, model.median_ms.value)
    assert replace(posted, latency_ms=facts.latency_ms, busy=facts.busy) == facts
    assert posted == Facts.of(tmp_path / "out/again")

    write_results(run / "results.json", truth, flawed(truth, 0))
    assert Facts.of(run / "results.json") == Facts()


def test_tracking_gets_intervals_too(every_format, tmp_path):
    truth = read_split(every_format / "posetrack18", "val")
    for noise in 1, 3:
        post(tmp_path, truth, str(noise), noise)
    best = rows(tmp_path)["1"]
    assert best.interval.low < best.metrics["mota"] < best.interval.high
    assert np.isfinite(best.lead.points.low)
