"""The local leaderboard."""

import csv
import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from posearena import leaderboard
from posearena.errors import InputError
from posearena.formats import read_split, write_results
from tests.staging import Page, flawed

LABELS = "coco/annotations/person_keypoints_val.json"


@pytest.fixture
def results(every_format, tmp_path):
    """Three result files for the generated COCO scenes, best first."""
    truth = read_split(every_format / "coco", "val")
    paths = [tmp_path / f"noise-{noise}/results.json" for noise in (1, 2, 4)]
    for path, noise in zip(paths, (1, 2, 4), strict=True):
        write_results(path, truth, flawed(truth, 0, noise))
    return paths


def names(board, by=None):
    return [[entry.name for entry in each.entries] for each in leaderboard.standings(board, by)]


def test_real_results_are_scored_ranked_and_kept_as_text(cli, real, tmp_path):
    (truth, files), board = real, tmp_path / "board"
    entries = dict(zip(["<script>", "=1+1", "[red]c"], files, strict=True))
    with ThreadPoolExecutor() as pool:  # All at once, each in a process of its own.
        adds = [("add", board, truth, file, f"--name={name}") for name, file in entries.items()]
        list(pool.map(lambda arguments: cli("leaderboard", *arguments), adds))

    shown = json.loads(cli("leaderboard", "show", board, "--json", fresh=True).stdout)
    expected = json.loads((truth.parent / "expected.json").read_text())
    assert [(entry["name"], entry["metrics"]["ap"]) for entry in shown] == [
        (name, pytest.approx(100 * expected[file.name][0])) for name, file in entries.items()
    ]
    ranking, references = cli("leaderboard", "show", board).stdout.split("Published references")
    assert re.search(r"\[red\]c +3 +7\.4", ranking) and "MSPAF" in references

    cli("leaderboard", "show", board, "--out", tmp_path / "board.csv")
    with (tmp_path / "board.csv").open(newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["<script>", "'=1+1", "[red]c"]
    for name in "board.html", "board.md":
        leaderboard.export(leaderboard.standings(board), tmp_path / name)
    page = Page(tmp_path / "board.html")
    assert "script" not in page.tags and set(entries) <= set(page.text)
    assert all(address.startswith("data:") for address in page.addresses)
    assert r"| \<script\> | 1 | 37.9 |" in (tmp_path / "board.md").read_text()


def test_only_the_same_truth_and_protocol_are_ranked_together(every_format, results, tmp_path):
    board, labels = tmp_path / "board", json.loads((every_format / LABELS).read_text())
    (tmp_path / "respaced.json").write_text(json.dumps(labels, indent=4))
    labels["annotations"][0]["area"] += 1
    (tmp_path / "edited.json").write_text(json.dumps(labels))
    leaderboard.add(board, every_format / "coco", results[1].parent, "a run's folder")
    leaderboard.add(board, tmp_path / "respaced.json", results[0], "same labels")
    leaderboard.add(board, tmp_path / "edited.json", results[0], "other labels")
    assert sorted(names(board)) == [["other labels"], ["same labels", "a run's folder"]]

    data = every_format / "posetrack18"
    truth = read_split(data, "val")
    write_results(tmp_path / "tracks", truth, flawed(truth, 0))
    for protocol in "posetrack", "posetrack21":
        leaderboard.add(board, data, tmp_path / "tracks", protocol, protocol)
    assert names(board)[2:] == [["posetrack"], ["posetrack21"]]
    assert [each.by for each in leaderboard.standings(board)] == ["ap", "ap", "mota", "mota"]
    assert "Published" not in str(leaderboard.page(leaderboard.standings(board)[2:]))


def test_adding_again_neither_repeats_nor_replaces(every_format, results, tmp_path):
    board = tmp_path / "board"
    for name, path in ("a", 0), ("a", 0), ("a", 2), ("twin", 0):
        leaderboard.add(board, every_format / LABELS, results[path], name)
    (standing,) = leaderboard.standings(board)
    assert [(e.rank, e.name) for e in standing.entries] == [(1, "a"), (1, "twin"), (3, "a")]
    assert standing.entries[0].truth.generated
    # The people are too small for this metric to exist.
    assert [e.rank for e in leaderboard.standings(board, "ap_large")[0].entries] == [None] * 3


def test_an_add_killed_half_way_loses_nothing_and_needs_no_torch(every_format, results, tmp_path):
    board = tmp_path / "board"
    leaderboard.add(board, every_format / LABELS, results[0], "first")
    dying = """if True:
        import os, pathlib, sys
        from posearena.cli import main

        def write_half(path, content):
            path.write_text(content[: len(content) // 2].decode())
            os._exit(1 if "torch" in sys.modules else 9)

        pathlib.Path.write_bytes = write_half
        main(["leaderboard", "add", *sys.argv[1:], "--name=second"])
    """
    command = [sys.executable, "-c", dying, board, every_format / LABELS, results[1]]
    assert subprocess.run(command, check=False).returncode == 9
    assert len(list(board.rglob("*.json"))) == 2 and names(board) == [["first"]]
    leaderboard.add(board, every_format / LABELS, results[1], "second")
    assert names(board) == [["first", "second"]]


def test_mistakes_are_named(cli, every_format, results, tmp_path):
    board = tmp_path / "board"
    assert "no such board" in cli("leaderboard", "show", board, fails=True).stderr
    with pytest.raises(InputError, match="printable"):
        leaderboard.add(board, every_format / LABELS, results[0], "two\nlines")
    leaderboard.add(board, every_format / LABELS, results[0], "a")
    with pytest.raises(InputError, match="rank by one of ap, ap50"):
        leaderboard.standings(board, "speed")
    with pytest.raises(InputError, match=r"\.md, \.html, \.tex or \.csv"):
        leaderboard.export(leaderboard.standings(board), tmp_path / "board.pdf")
    (entry,) = board.rglob("*.json")
    later = shutil.copy(entry, entry.with_name("later.json"))
    later.write_text(entry.read_text().replace('"format_version": 3', '"format_version": 4'))
    with pytest.raises(InputError, match=r"later\.json was written by a later posearena"):
        leaderboard.standings(board)


def test_a_skeleton_of_ones_own_gets_no_published_references(tmp_path):
    pose = {"image_id": 1, "category_id": 1, "keypoints": [9, 9, 2, 40, 50, 2]}
    labels = {
        "categories": [{"id": 1, "keypoints": ["beak", "tail"]}],
        "images": [{"id": 1}],
        "annotations": [pose],
    }
    (tmp_path / "birds.json").write_text(json.dumps(labels))
    (tmp_path / "found.json").write_text(json.dumps([pose | {"score": 1}]))
    leaderboard.add(tmp_path / "board", tmp_path / "birds.json", tmp_path / "found.json", "mine")
    shown = str(leaderboard.page(leaderboard.standings(tmp_path / "board")))
    assert "mine" in shown and "Published" not in shown
