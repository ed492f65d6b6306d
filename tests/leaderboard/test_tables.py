"""Which entries share a table: across formats of labels, and across releases."""

import json
from dataclasses import replace

import pytest

from posearena import leaderboard
from posearena.formats import read_annotations, read_split, write_results
from posearena.leaderboard.identity import labels_hash
from posearena.metrics import PROTOCOLS
from tests.staging import flawed

# The frames of a video, out of order. Releases with formats 1 and 2 did not read `track_id`.
BODY = {"category_id": 1, "bbox": [0, 0, 9, 9], "area": 81, "track_id": 7}
LABELS = {
    "images": [{"id": n, "file_name": f"f{n}.jpg", "width": 20, "height": 20} for n in (2, 3, 1)],
    "categories": [{"id": 1, "name": "person", "keypoints": ["nose"]}],
    "annotations": [BODY | {"id": n, "image_id": n, "keypoints": [5, n, 2]} for n in (1, 2, 3)],
}
RESULTS = [{"image_id": n, "category_id": 1, "keypoints": [5, n, 1], "score": 1} for n in (1, 2)]
# The format of entry, and the hash, that each release gave these labels.
RELEASED = [(1, "2e5e1ae743321af1"), (1, "7c88652b131969cc"), (2, "7c88652b131969cc")]


def names(board):
    return sorted(sorted(e.name for e in each.entries) for each in leaderboard.standings(board))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(("version", "hash"), RELEASED)
def test_a_new_entry_joins_a_table_that_a_release_began(version, hash, tmp_path):
    board, results = tmp_path / "board", write(tmp_path / "results.json", RESULTS)
    old = {
        "protocol": "coco",
        "truth": {"hash": hash, "name": "truth.json", "images": 3, "generated": False},
        "added": "2026-01-01T00:00:00Z",
        **{"metrics": {"ap": 99.0}, "official": {"ap": 99.0}, "table": {"AP": 99.0}, "notes": []},
        "format_version": version,
    }
    for number, name in enumerate(["old", "old (true boxes)"]):
        write(board / f"coco-{hash}/{number}.json", old | {"name": name, "results": str(number)})
    renumbered = json.loads(json.dumps(LABELS).replace('"track_id": 7', '"track_id": 8'))
    renumbered["images"].reverse()
    leaderboard.add(board, write(tmp_path / "renumbered.json", renumbered), results, "early")
    leaderboard.add(board, write(tmp_path / "truth.json", LABELS), results, "new")
    (standing,) = leaderboard.standings(board)
    ranks = {entry.name: entry.rank for entry in standing.entries}
    assert ranks == {"old": 1, "early": 2, "new": 2, "old (true boxes)": None}
    assert "old" in str(leaderboard.page([standing]))

    renumbered = json.loads(json.dumps(LABELS))
    renumbered["annotations"][0]["track_id"] = 8  # MOTA would differ.
    leaderboard.add(board, write(tmp_path / "corrected.json", renumbered), results, "corrected")
    assert ["corrected"] in names(board)


def test_converted_labels_share_a_table_unless_they_score_otherwise(cli, every_format, tmp_path):
    board, scenes = tmp_path / "board", every_format / "coco"
    poses = flawed(read_split(scenes, "val"), 0)
    # The scenes' areas are those of silhouettes, which only the first conversion loses.
    sources = {"dlc": scenes, "yolo": tmp_path / "dlc", "coco": tmp_path / "yolo"}
    for format, source in sources.items():
        cli("data", "convert", source, tmp_path / format, "--format", format)
    for name, path in ({"scenes": scenes} | {name: tmp_path / name for name in sources}).items():
        write_results(results := tmp_path / f"{name}.json", read_annotations(path), poses)
        leaderboard.add(board, path, results, name)
    assert names(board) == [["coco", "dlc", "yolo"], ["scenes"]]
    first, *others = max((each.entries for each in leaderboard.standings(board)), key=len)
    assert all((e.metrics, e.resamples) == (first.metrics, first.resamples) for e in others)
    assert sum(entry.same_as is None for entry in (first, *others)) == 1


@pytest.mark.parametrize("format", ["coco", "mpii", "posetrack18"])
def test_whatever_a_score_reads_changes_the_hash(format, every_format):
    truth = read_split(every_format / format, "val")
    protocol, people = PROTOCOLS[truth.protocol], truth.people
    changes = [{"joints": people.joints + 0.01}, {"areas": people.areas + 1}]
    if people.head_boxes is not None:
        changes += [{"head_boxes": people.head_boxes + 1}]
    truths = [truth, *(replace(truth, people=replace(people, **each)) for each in changes)]
    assert len({labels_hash(each, protocol) for each in truths}) == len(truths)
    turned = truth.converted(truth.skeleton.only(truth.skeleton.joints[::-1]))
    assert labels_hash(turned, protocol) == labels_hash(truth, protocol)
