import json

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, read_split
from posearena.formats.matfiles import cell_array, write_mat

STICKMEN = """\
family one.jpg 1 6
51 41 51 101
31 41 21 71
NaN NaN NaN NaN
22 72 11 101
81 71 91 101
51 1 51 31
nobody.jpg 0
single.jpg
0 0 0 0
31 41 21 71
0 0 0 0
0 0 0 0
0 0 0 0
51 1 51 31
"""


def joints_by_name(truth, person):
    joints, visibility = truth.people.joints[person].tolist(), truth.people.visibility[person]
    return {name: joints[k] for k, name in enumerate(truth.skeleton.joints) if visibility[k]}


@pytest.mark.parametrize("text", [STICKMEN, "\ufeff" + STICKMEN.replace("\n", " \r\n\r\n")])
def test_stickmen_become_the_persons_own_left_and_right(tmp_path, text):
    (tmp_path / "sticks.txt").write_bytes(text.encode())
    truth = read_annotations(tmp_path / "sticks.txt")
    assert truth.images.files.tolist() == ["family one.jpg", "nobody.jpg", "single.jpg"]
    assert truth.people.image.tolist() == [0, 2]
    assert joints_by_name(truth, 0) == {
        "right_shoulder": [30, 40], "right_elbow": [20, 70], "right_wrist": [10, 100],
        "left_elbow": [80, 70], "left_wrist": [90, 100],
        "head_top": [50, 0], "head_bottom": [50, 30],
    }  # fmt: skip
    assert len(joints_by_name(truth, 1)) == 4


def test_stickmen_are_results_too(cli, tmp_path):
    (tmp_path / "truth.txt").write_text(STICKMEN)
    (tmp_path / "found.txt").write_text(STICKMEN.replace("11 101", "40 101"))
    files = tmp_path / "truth.txt", tmp_path / "found.txt"
    scores = json.loads(cli("evaluate", *files, "--json").stdout)
    assert list(scores["table"]) == ["Head", "Shoulder", "Elbow", "Wrist", "Total"]
    assert scores["metrics"]["ap"] == pytest.approx(100 * 6 / 7)
    lenient = json.loads(cli("evaluate", *files, "--json", "--head-factor", 2).stdout)
    assert lenient["metrics"]["ap"] == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STICKMEN.replace("22 72 11 101", "22 72 11"), "line 5 should be x1 y1 x2 y2"),
        (STICKMEN.removesuffix("51 1 51 31\n"), "line 15 .* the file has ended"),
        (STICKMEN.replace("nobody.jpg 0", "1 2 3 4"), "line 8 should give a picture's name"),
        ("\n", "the file is empty"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, text, message):
    (tmp_path / "sticks.txt").write_text(text)
    with pytest.raises(InputError, match=f"sticks.txt: {message}"):
        read_annotations(tmp_path / "sticks.txt")


def test_pascal_skips_listed_pictures_without_labels(tmp_path):
    joints = np.zeros((14, 3), np.uint8)
    joints[[0, 2, 13]] = [[5, 1, 1], [9, 9, 0], [3, 90, 2]]
    labels = tmp_path / "PersonJoints/2008_000003.mat"
    write_mat(labels, joints=cell_array([joints]), boxes=cell_array([[1, 1, 21, 101]]))
    (tmp_path / "val_id.txt").write_text("2008_000002\n2008_000003\n")
    truth = read_split(tmp_path, "val")
    assert truth.images.files.tolist() == ["2008_000003.jpg"]
    assert joints_by_name(truth, 0) == {"head_top": [4, 0], "right_ankle": [2, 89]}
    assert truth.people.boxes.tolist() == [[0, 0, 20, 100]]
    assert "1 listed picture has" in truth.notes[0]

    write_mat(labels, joints=cell_array([joints[:13]]), boxes=cell_array([[1, 1, 21, 101]]))
    with pytest.raises(InputError, match=r"2008_000003\.mat: person 1 needs 14 x 3"):
        read_split(tmp_path, "val")


def test_a_folder_of_no_known_layout_is_explained(tmp_path):
    with pytest.raises(InputError, match="found no train split, such as"):
        read_split(tmp_path, "train")
