"""The per-body table, the crops, and the files beside a report."""

import base64
import json
import re
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from posearena.benchmarks.bodies import Bodies
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.images import write_image
from posearena.leaderboard import charts
from posearena.leaderboard.tables import Table
from posearena.reporting.failures import cards
from posearena.reporting.failures.cases import Failures
from posearena.reporting.failures.suspects import Suspects
from posearena.structures import Images
from tests.staging import by_image, compare_poses, flawed, lined_up


@pytest.mark.parametrize("format", ["coco", "mpii-single", "waf", "posetrack-cvpr17"])
def test_the_rows_and_the_cards_add_up_to_the_error_table(every_format, format, tmp_path):
    truth = read_split(every_format / format, "val")
    comparison = compare_poses(every_format / format, tmp_path, {"=a": flawed(truth, 0, 3)})
    table = pd.read_csv(tmp_path / "report.files/bodies.csv")
    assert set(table.model) == {"'=a"} and table.body.count() == comparison.people
    html = (tmp_path / "report.html").read_text("utf-8")
    shown = json.loads(re.search('id="failure-data">(.*?)</script>', html)[1])["cards"]
    poses = [card["poses"][0] for card in shown]
    assert all(card["crop"] for card in shown)
    for kind, loss in comparison.models[0].errors.items():
        if kind in table:
            assert table[kind].sum() == sum(p["kinds"].count(kind) for p in poses) == loss.count
        elif kind != "ranking":
            rows = (table.error == kind).sum()
            assert rows == sum(kind in pose["errors"] for pose in poses) == loss.count


def test_errors_in_pixels_are_those_that_were_planted(every_format, tmp_path):
    truth = read_split(every_format / "coco", "val")
    people = truth.people[truth.people.posed]
    lengths = np.random.default_rng(0).uniform(0, 1, people.visibility.shape)
    joints = people.labelled_joints + lengths[..., None] * (0.6, -0.8)
    joints[0, 0] = np.nan  # A joint that is not found has no distance.
    poses = by_image(truth, people.image, joints, np.ones(len(people)))
    compare_poses(every_format / "coco", tmp_path, {"a": poses})
    table = pd.read_csv(tmp_path / "report.files/error-in-pixels.csv", index_col="Joint")
    lengths[np.isnan(joints[..., 0])] = np.nan
    bodies = pd.read_csv(tmp_path / "report.files/bodies.csv")
    np.testing.assert_allclose(bodies.filter(like="_px"), lengths, atol=0.01)
    for joint, own in ("All joints", lengths), ("nose", lengths[:, 0]):
        expected = *np.nanpercentile(own, [50, 90]), np.sqrt(np.nanmean(own**2))
        found = table.loc[joint, ["Median", "90th percentile", "RMSE"]].tolist()
        assert found == pytest.approx(expected, abs=0.06)


def test_a_joint_is_drawn_on_its_own_pixel_and_the_cards_keep_to_their_room(tmp_path, monkeypatch):
    truth = lined_up([1, 1])
    big = replace(truth.people, joints=(4 * truth.people.joints).round())
    images = Images(truth.images.ids, truth.images.files, 4 * truth.images.sizes)
    truth = replace(truth, people=big, images=images, root=tmp_path)
    picture = np.zeros((*images.sizes[0, ::-1], 3), np.uint8)
    x, y = big.joints[0, -1].astype(int)
    picture[y - 8 : y + 9, x - 8 : x + 9] = 255
    for row in range(2):
        write_image(truth.path(row), picture)
    bodies = Bodies.of(truth, {"blind": [big.as_poses()[:0]] * 2})
    failures = Failures(bodies, Suspects.none(bodies))
    first, second = cards.make_cards(failures)
    for card in first, second:
        crop = np.array(Image.open(BytesIO(base64.b64decode(card.crop.partition(",")[2]))))
        lit = (np.argwhere(crop[..., 0] > 200).mean(axis=0)[::-1] + 0.5) / len(crop)
        assert 1000 * lit == pytest.approx(card.label[-1], abs=4)
    monkeypatch.setattr(cards, "MOST_BYTES", len(first.crop) + len(second.crop))
    assert len(cards.make_cards(failures)) == 1


def test_a_new_report_removes_the_old_ones_files_and_keeps_the_users(every_format, tmp_path):
    data, files = every_format / "coco", tmp_path / "report.files"
    truth = read_split(data, "val")
    files.mkdir()
    (files / "bodies.csv").write_text("mine")
    with pytest.raises(InputError, match=r"bodies\.csv would be overwritten"):
        compare_poses(data, tmp_path, {"a": flawed(truth, 0)})
    (files / "bodies.csv").rename(tmp_path / "figure.svg")
    compare_poses(data, tmp_path, {"a": flawed(truth, 0)})
    alone = {path.name for path in files.iterdir()}
    (tmp_path / "figure.svg").rename(files / "figure.svg")
    compare_poses(data, tmp_path, {"a": flawed(truth, 0), "b": flawed(truth, 1)})
    assert {"accuracy-2.tex", "counting-1.svg"} <= {path.name for path in files.iterdir()} - alone
    compare_poses(data, tmp_path, {"a": flawed(truth, 0)})
    assert {path.name for path in files.iterdir()} == alone | {"figure.svg"}


def test_a_table_keeps_text_as_text_and_figures_as_numbers():
    table = Table(["@name", "AP, %"], [["=1+1", "-1,200.5"], [r"[a]_b & \input{c}--$", "n/a"]])
    assert table.csv().splitlines()[:2] == ['\'@name,"AP, %"', "'=1+1,-1200.5"]
    assert table.latex().splitlines()[2:-2] == [
        r"@name & AP, \% \\",
        r"\midrule",
        r"=1+1 & $-$1,200.5 \\",
        r"{[}a]\_b \& \textbackslash{}input\{c\}-{}-\$ & n/a \\",
    ]


@pytest.mark.parametrize("y", [[], [0, 0], [np.nan, 1e-7], [-40, 3e6]])
def test_a_plot_is_well_formed_and_holds_its_points(y):
    name = "<蜂>&\x00" * 30
    series = [charts.Series(name, 0, range(len(y)), y)]
    for draw in charts.lines, charts.scatter:
        plot = ElementTree.fromstring(draw(series, "x", "y"))
        size = np.array(plot.get("viewBox").split()[2:], float)
        marks = [mark for mark in plot.findall("{*}polygon") if "y: " in mark[0].text]
        assert len(marks) == np.isfinite(y).sum()
        for mark in marks:
            corners = np.array([pair.split(",") for pair in mark.get("points").split()], float)
            assert (corners >= 0).all() and (corners <= size).all()
            assert mark[0].text.startswith("<蜂>& <蜂>")
