"""MOTChallenge's scores, and the files that they are read from."""

import json
import re

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.metrics import evaluate


def save(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(f"{cell:g}" for cell in row) + "\n" for row in rows))
    return path


def crowd(folder, seed, name="MOT17", frames=30, bodies=8):
    """Two sequences of a tight crowd with distractors in it, and a tracker with every fault."""
    rng = np.random.default_rng(seed)
    for sequence in f"{name}-01", f"{name}-02":
        places, ids, true, found = rng.uniform(50, 110, (bodies, 2)), np.arange(bodies), [], []
        classes = rng.choice([1, 1, 1, 1, 1, 2, 3, 6, 7, 8, 12], bodies)
        for frame in range(1, frames + 1):
            places += rng.normal(0, 3, places.shape)
            ids = rng.permutation(bodies + 2)[:bodies] if rng.random() < 0.15 else ids
            labelled, tracked = (rng.random(2) < 0.9) * 0.85
            for body, place in enumerate(places):
                if rng.random() < labelled:
                    counts = classes[body] < 4 and rng.random() < 0.95
                    true.append([frame, body + 1, *place, 50, 90, counts, classes[body], 1])
                if rng.random() < tracked:
                    box = rng.normal([*place, 50, 90], 6)
                    found.append([frame, ids[body] + 1, *box, 1, -1, -1, -1])
        save(folder / "truth" / sequence / "gt/gt.txt", sorted(true, key=lambda row: row[1]))
        save(folder / "results" / f"{sequence}.txt", found)
        (folder / "truth" / sequence / "seqinfo.ini").write_text(f"[Sequence]\nseqLength={frames}")
    return folder / "truth", folder / "results"


KEYS = "hota", "deta", "assa", "idf1", "mota", "motp", "switches", "misses", "false_positives"
TRACKEVAL = {
    "MOT15": [21.4119873, 31.5152435, 14.772751, 34.0715503, -22.6890756, 71.1216426, 57, 62, 173],
    "MOT17": [21.1866936, 34.2908406, 13.2578091, 30.6976744, -6.8421053, 70.9060982, 49, 52, 102],
    "MOT20": [21.5218699, 35.6534656, 13.1752433, 31.6301703, 1.0526316, 70.9351618, 49, 54, 85],
}  # fmt: skip


@pytest.mark.parametrize("benchmark", TRACKEVAL)
def test_figures_are_those_of_trackeval(cli, tmp_path, benchmark):
    """TrackEval 1.3.0 was given these files. Only MOT15's rules cannot be told from them."""
    rules = ["--protocol", "mot15"] * (benchmark == "MOT15")
    scores = json.loads(cli("evaluate", *crowd(tmp_path, 0, benchmark), *rules, "--json").stdout)
    assert scores["protocol"] == benchmark.lower()
    assert [scores["metrics"][key] for key in KEYS] == pytest.approx(TRACKEVAL[benchmark], abs=1e-6)


def test_a_sequence_scores_the_same_however_it_is_given(cli, tmp_path):
    truth, results = crowd(tmp_path, 1, "MOT20")
    expected, file = evaluate(truth, results).sequences["MOT20-02"], results / "MOT20-02.txt"
    assert evaluate(truth / "MOT20-02", results).metrics == expected
    assert evaluate(truth / "MOT20-02", file).metrics == expected
    assert evaluate(truth / "MOT20-02/gt/gt.txt", file).metrics == expected
    assert re.search(rf"MOT20-02 +{expected['hota']:.1f}", cli("evaluate", truth, results).stdout)


WALK = [[frame, 1, 10.5 * frame, 20, 30, 60, 1, -1, -1, -1] for frame in (1, 2, 3)]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", " "),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",1,-1,-1,-1", ""),
        lambda text: "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + text,
        lambda text: re.sub(r"[\d.]+", lambda number: f"{float(number[0]):.18e}", text),
    ],
)
def test_files_as_people_save_them_give_the_same_boxes(tmp_path, change):
    plain, other = save(tmp_path / "plain.txt", WALK), tmp_path / "other.txt"
    other.write_bytes(change(plain.read_text()).encode())
    assert evaluate(plain, other).metrics["hota"] == evaluate(other, plain).metrics["hota"] == 100


def test_no_tracks_score_nothing(tmp_path):
    metrics = evaluate(save(tmp_path / "gt.txt", WALK), save(tmp_path / "none.txt", [])).metrics
    assert [metrics[key] for key in ("hota", "idf1", "mota", "misses")] == [0, 0, 0, 3]


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("0,1,5,5,9,9", "line 2 has a frame below 1"),
        ("31,1,5,5,9,9", "line 2 is past frame 30"),
        ("1,1,5,5,9,9", "line 2 repeats the id"),
        ("2,-1,5,5,9,9\n2,-1,6,6,9,9", "line 3 has the id -1"),
        ("2,1,5,5,9", "line 2 needs the numbers"),
        ("2,1.5,5,5,9,9", "line 2 has a fraction"),
        ("2,1,5,5,9,tall", "line 2: 'tall' is not a number"),
        ("1e300,1,5,5,9,9", "line 2 has a number past"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, lines, complaint):
    truth, _ = crowd(tmp_path, 0, bodies=1)
    (file := tmp_path / "tracks.txt").write_text(f"1,1,5,5,9,9\n{lines}\n")
    with pytest.raises(InputError, match=f"tracks.txt: {complaint}"):
        evaluate(truth / "MOT17-01", file)


def test_every_sequence_needs_its_results(tmp_path):
    truth, results = crowd(tmp_path, 0)
    (results / "MOT17-02.txt").unlink()
    with pytest.raises(InputError, match=r"MOT17-02\.txt: there is no such file"):
        evaluate(truth, results)
    with pytest.raises(InputError, match="has 2 sequences"):
        evaluate(truth, results / "MOT17-01.txt")
