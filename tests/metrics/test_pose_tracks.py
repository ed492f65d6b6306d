"""Tracking scores of whole poses, on COCO files with track ids."""

import copy
import json

import numpy as np
import pytest

from posearena.formats import read_annotations, read_results, result_files, write_results
from posearena.formats.clips import Timing, sequence_rows
from posearena.metrics import evaluate, protocol_named
from tests.formats.animals import SHAPE, labels, results, scored
from tests.formats.coco_files import save


def clips(seed=0, videos=2, frames=12, bodies=4):
    """Fish that swim close together, and a tracker that is off, misses, invents and swaps."""
    rng, truth, found = np.random.default_rng(seed), labels(1, 1), []
    [template], truth["images"], truth["annotations"] = truth["annotations"], [], []
    for video in range(videos):
        places, ids = rng.uniform(100, 140, (bodies, 2)), np.arange(bodies)
        for frame in range(frames):
            image = len(truth["images"]) + 1
            name = f"clip{'ab'[video]}_{frame}.png"
            truth["images"].append(
                {"id": image, "file_name": name, "video_id": video, "frame_id": frame}
            )
            places += rng.normal(0, 3, places.shape)
            ids = rng.permutation(bodies + 1)[:bodies] if rng.random() < 0.2 else ids
            for body, place in enumerate(places):
                triples = np.insert(SHAPE + place, 2, 2, axis=1).ravel().tolist()
                record = template | {"image_id": image, "keypoints": triples, "track_id": body}
                record |= {"id": len(truth["annotations"]) + 1, "bbox": [*place, 70, 80]}
                if rng.random() < 0.9:
                    truth["annotations"].append(record)
                if rng.random() < 0.9:
                    [pose] = results({"annotations": [record]}, rng.normal(0, 6))
                    found.append(pose | {"track_id": int(ids[body])})
    return truth, found


def exact(truth):
    pairs = zip(results(truth), truth["annotations"], strict=True)
    return [pose | {"track_id": f"fish {body['track_id']}"} for pose, body in pairs]


def test_figures_are_those_of_trackeval_and_motmetrics(tmp_path):
    """Both were given this scene's OKS: TrackEval 1.3.0 for HOTA and IDF1, motmetrics 1.4.0."""
    metrics = scored(tmp_path, *clips()).metrics
    expected = {
        "hota": 39.8165732,
        "deta": 55.0673016,
        "assa": 28.9141772,
        "idf1": 53.3333333,
        "mota": 36.4705882,
        "motp": 86.6902905,
        "switches": 13.0,
        "misses": 23.0,
        "false_positives": 18.0,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected, abs=1e-6)


def test_ap_is_that_of_the_file_without_tracks(tmp_path):
    truth, found = clips()
    truth["images"].reverse()
    plain = copy.deepcopy(truth)
    for body in plain["annotations"]:
        del body["track_id"]
    tracked, untracked = (scored(tmp_path, each, found).metrics for each in (truth, plain))
    assert "mota" not in untracked
    np.testing.assert_equal({key: tracked[key] for key in untracked}, untracked)


def as_cvat(truth):
    for image in truth["images"]:
        del image["video_id"], image["frame_id"]
    for body in truth["annotations"]:
        body["attributes"] = {"occluded": False, "track_id": body.pop("track_id")}


def respelled(truth):
    for image in truth["images"]:
        image |= {"vid_id": f"v{image.pop('video_id')}", "frame_index": str(image.pop("frame_id"))}
        image["file_name"] = f"{99 - image['id']}.png"
    for body in truth["annotations"]:
        body["instance_id"] = float(body.pop("track_id"))


@pytest.mark.parametrize("change", [as_cvat, respelled])
def test_other_spellings_in_any_order_score_the_same(tmp_path, change):
    truth, found = clips()
    expected = scored(tmp_path, truth, found).metrics
    change(truth)
    np.random.default_rng(0).shuffle(truth["images"])
    assert scored(tmp_path, truth, found).metrics == pytest.approx(expected, nan_ok=True)


def test_a_videos_rate_is_read_where_the_file_gives_one(tmp_path):
    truth, _ = clips()
    truth["videos"] = [{"id": 0, "name": "a", "fps": "200"}, {"id": 1, "fps": None}]
    table = read_annotations(save(tmp_path / "t.json", truth))
    assert [Timing.of(table, rows).fps for rows in sequence_rows(table).values()] == [200, 30]


def test_a_pose_on_a_crowd_is_no_error(tmp_path):
    truth, _ = clips(bodies=1)
    found = exact(truth)
    truth["annotations"][3] |= {"iscrowd": 1, "track_id": None}
    metrics = scored(tmp_path, truth, found).metrics
    assert [metrics[key] for key in ("mota", "idf1", "hota")] == pytest.approx([100] * 3)


@pytest.mark.parametrize("side", [0, 1])
def test_ids_that_tell_nobody_apart_are_not_scored(tmp_path, side):
    truth, found = clips()
    for record in (truth["annotations"], found)[side]:
        record["track_id"] = 0
    scores = scored(tmp_path, truth, found)
    assert "mota" not in scores.metrics and "share a track id" in " ".join(scores.notes)


def test_written_tracks_are_scored_resampled_and_ranked(tmp_path, cli):
    truth, found = clips()
    path, flawed = save(tmp_path / "t.json", truth), save(tmp_path / "flawed.json", found)
    table, coco = read_annotations(path), protocol_named("coco")
    poses = [table.people_in(row).as_poses() for row in range(len(table))]
    write_results(out := tmp_path / "exact.json", table, poses)
    assert result_files(out, table, tracked=True)[0][1].recognises(out)
    assert evaluate(path, out).table["MOTA"] == 100

    weights = np.repeat([[1, 1], [2, 0]], 12, axis=1)
    first = table.subset(np.arange(12))
    expected = [
        evaluate(path, flawed).metrics["mota"],
        coco.scores(coco.match(first, read_results(flawed, table)[:12])).metrics["mota"],
    ]
    assert coco.mota(coco.match(table, read_results(flawed, table)), weights) == pytest.approx(
        expected
    )

    for results_file in flawed, out:
        cli("leaderboard", "add", tmp_path / "b", path, results_file, "--name", results_file.stem)
    board = json.loads(cli("leaderboard", "show", tmp_path / "b", "--by", "hota", "--json").stdout)
    assert [(entry["name"], entry["rank"]) for entry in board] == [("exact", 1), ("flawed", 2)]
