import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import posearena
from posearena.errors import InputError
from posearena.formats import read_annotations, read_results
from posearena.formats.origins import Origin, Place
from posearena.formats.pose_output import ListedOutput, PoseOutput, pose_format
from posearena.structures import Poses, Skeleton
from tests.formats.animals import labels
from tests.formats.coco_files import save

FISH = Skeleton.from_names(["head", "fin", "tail"])
POSES = Poses(
    np.array([[[1.5, 2], [0, 0], [5, 6]], [[7, 8], [9, 10], [np.nan, np.nan]]]),
    np.array([[0.5, 0.25, 0], [1, 0.75, 0]]),
    np.array([0.875, 0.125]),
)
TRACKED = replace(POSES, track_ids=np.array([7, 3]))


def output(path, skeleton=FISH, tracked=False):
    origin = Origin(skeleton, Path("clip.mp4"), True, tracked=tracked)
    return PoseOutput(path, pose_format(path, None), origin)


def frame(number, name="clip.mp4"):
    return Place(number, Path(name), (64, 48), number, number / 4)


def test_a_joint_that_was_not_found_is_empty_and_one_at_the_origin_is_not(tmp_path):
    with output(tmp_path / "poses.csv").writer() as write:
        write(frame(0), Poses.empty(3))
        write(frame(2), POSES)
    assert (tmp_path / "poses.csv").read_text().splitlines() == [
        "frame,seconds,track,joint,x,y,score,pose,pose_score,file",
        "2,0.5,,head,1.5,2.0,0.5,0,0.875,clip.mp4",
        "2,0.5,,fin,0.0,0.0,0.25,0,0.875,clip.mp4",
        "2,0.5,,tail,,,,0,0.875,clip.mp4",
        "2,0.5,,head,7.0,8.0,1.0,1,0.125,clip.mp4",
        "2,0.5,,fin,9.0,10.0,0.75,1,0.125,clip.mp4",
        "2,0.5,,tail,,,,1,0.125,clip.mp4",
    ]


def test_the_table_in_python_is_the_file_in_pandas(tmp_path):
    frames = [TRACKED, Poses.empty(3), TRACKED[::-1]]
    with output(tmp_path / "tracks.csv", tracked=True).writer() as write:
        for number, poses in enumerate(frames):
            write(frame(number), poses)
    table = posearena.to_table(frames, FISH, fps=4)
    saved = pd.read_csv(tmp_path / "tracks.csv").drop(columns="file")
    pd.testing.assert_frame_equal(table, saved, check_dtype=False)
    assert table["track"].tolist()[::3] == [7, 3, 3, 7]
    assert table.loc[2, ["x", "y", "score"]].tolist() == [5, 6, 0]  # The tracker filled it in.
    assert posearena.to_table(POSES, FISH)[["seconds", "track"]].isna().all(axis=None)
    assert posearena.to_table([], FISH).columns.equals(table.columns)


@pytest.mark.parametrize("name", ["=SUM(A1).jpg", "-2+3.jpg", '@a,"b"\n.jpg', "né.jpg"])
def test_a_files_name_stays_a_path_and_is_no_formula(tmp_path, name):
    with output(tmp_path / "poses.csv").writer() as write:
        write(frame(0, name), POSES)
    [saved] = set(pd.read_csv(tmp_path / "poses.csv")["file"])
    assert Path(saved) == Path(name) and saved[0] not in "=+-@"


def test_a_long_video_is_written_in_flat_memory(tmp_path):
    def peak(count):
        tracemalloc.start()
        with output(tmp_path / "poses.csv").writer() as write:
            for number in range(count):
                write(frame(number), POSES)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(2000) < peak(200) + 100_000


@pytest.fixture
def written(tmp_path):
    truth = read_annotations(save(tmp_path / "truth.json", labels(pictures=3)))
    poses = [truth.people_in(row).as_poses() for row in range(3)]
    poses[1] = poses[1][:0]
    poses[2].joints[0, 1] = np.nan
    ListedOutput(output(tmp_path / "poses.csv", truth.skeleton), truth).write(poses)
    return tmp_path / "poses.csv", truth, poses


@pytest.mark.parametrize("dialect", [{"na_rep": "NA", "quoting": 2}, {"sep": ";", "decimal": ","}])
def test_the_table_is_read_back_in_any_order_as_r_and_spreadsheets_save_it(written, dialect):
    path, truth, poses = written
    table = pd.read_csv(path).sample(frac=1, random_state=0)
    table = table[table.columns[::-1]].rename(columns=lambda name: name.replace("_", " ").title())
    table.to_csv(path, encoding="utf-8-sig", **dialect)
    for found, wanted in zip(read_results(path, truth), poses, strict=True):
        by_x = [each.joints[each.joints[:, 0, 0].argsort()] for each in (found, wanted)]
        np.testing.assert_allclose(*by_x)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("x", None, "row 3 has just one of"),
        ("x", "wide", "cannot be read as a table of poses"),
        ("y", np.inf, "row 3 has an infinite number"),
        ("pose", None, "row 3 lacks"),
        ("joint", "head", "row 3 repeats a joint"),
    ],
)
def test_a_faulty_row_is_named(written, column, value, message):
    path, truth, _ = written
    table = pd.read_csv(path).astype(object)
    table.loc[1, column] = value
    table.to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        read_results(path, truth)
