import json
from xml.etree import ElementTree

import numpy as np
import pytest

from posearena import InputError
from posearena.formats import label_studio, read_annotations, read_split
from tests.formats.coco_files import save
from tests.formats.tool_exports import assert_same, picture, varied_labels

SIZE = {"original_width": 200, "original_height": 100}
TWO = [[[20, 20], [60, 60]], [[120, 20], [160, 60]]]


def point(id, name, x, y, **more):
    value = {"x": x, "y": y, "width": 0.3, "keypointlabels": [name]}
    return SIZE | {"id": id, "type": "keypointlabels", "value": value} | more


def box(id, x, name="crab", **more):
    value = {"x": x, "y": 10, "width": 30, "height": 60, "rectanglelabels": [name]} | more
    return SIZE | {"id": id, "type": "rectanglelabels", "value": value}


def body(id, x, joints=("eye", "claw"), **more):
    return [
        point(f"{id}{n}", name, x + 20 * n, 20 + 40 * n, **more) for n, name in enumerate(joints)
    ]


def relation(start, end):
    return {"from_id": start, "to_id": end, "type": "relation", "direction": "right"}


def task(results, address="/data/upload/1/0a1b2c3d-a.png", **more):
    return {"data": {"photo": address}, "annotations": [{"result": results}]} | more


def read(folder, *tasks, category=None):
    return read_annotations(save(folder / "project-1.json", list(tasks)), category)


BOXES, POINTS = [box("a", 5), box("b", 55)], body("a", 10) + body("b", 60)


@pytest.mark.parametrize(
    "results",
    [
        [
            box("a", 0, width=99),
            box("b", 1, width=99),
            *body("a", 10, parentID="a"),
            *body("b", 60, parentID="b"),
        ],
        [*POINTS, relation("a0", "a1"), relation("b1", "b0")],
        [*BOXES, *POINTS, relation("a0", "a"), relation("a1", "a0"), relation("a", "b")],
        BOXES + POINTS,
    ],
)
def test_points_are_grouped_by_parents_relations_or_boxes(tmp_path, results):
    labels = read(tmp_path, task(results))
    assert (labels.skeleton.joints, labels.people.joints.tolist()) == (("eye", "claw"), TWO)


def test_one_body_needs_no_grouping_and_may_have_its_labels_apart(tmp_path):
    bare = [each | {"type": "keypoint", "value": {"x": 10, "y": 20}} for each in body("a", 0)[:1]]
    named = {"id": "a0", "type": "labels", "value": {"x": 10, "y": 20, "labels": ["eye"]}}
    labels = read(tmp_path, task([*bare, named, POINTS[1], box("rock", 65, "rock")]))
    assert labels.people.joints.tolist() == TWO[:1]
    turned = read(tmp_path, task([box("a", 35, rotation=90), *POINTS[:2]]))
    assert (turned.noun, turned.people.boxes.tolist()) == ("crab", [[10, 10, 70, 70]])


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (POINTS, "several bodies.*'eye'"),
        ([box("a", 0, width=99), box("b", 55), *POINTS], "several bodies"),
        ([BOXES[0], *(each | {"parentID": "a"} for each in POINTS)], "two points called 'eye'"),
        ([POINTS[0] | {"original_width": None}], "original_width"),
        (BOXES, "no key points"),
        (
            [*BOXES[:1], box("b", 55, "gull"), *POINTS[:2], *body("b", 60, ["beak", "wing"])],
            "'crab' and 'gull'",
        ),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, results, message):
    with pytest.raises(InputError, match=rf"project-1\.json: .*{message}"):
        read(tmp_path, task(results))


def test_only_submitted_annotations_are_labels(tmp_path):
    old, new = ({"result": body("a", x), "updated_at": f"20{x}"} for x in (10, 60))
    labels = read(
        tmp_path,
        task([], "0.png", annotations=[], predictions=[new], drafts=[new]),
        task([], "1.png", annotations=[old | {"was_cancelled": True}]),
        task([], "2.png", annotations=[new, old]),
        task([], "3.png", annotations=[old | {"ground_truth": True}, new]),
        task([], "4.png"),
    )
    assert labels.images.files.tolist() == ["2.png", "3.png", "4.png"]
    assert labels.people.joints.tolist() == TWO[::-1]


def test_json_min(tmp_path):
    row = {"image": "a.png", "id": 1, "annotation_id": 4, "annotator": 1}
    tools = {"box": BOXES, "kp": POINTS}
    values = {name: [SIZE | each["value"] for each in own] for name, own in tools.items()}
    assert read(tmp_path, row | values).people.joints.tolist() == TWO


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("/data/upload/1/0a1b2c3d-a.png", "images/0a1b2c3d-a.png"),
        ("/data/upload/1/0a1b2c3d-a.png", "media/upload/1/0a1b2c3d-a.png"),
        ("/data/upload/1/0a1b2c3d-my_crab_1.png", "images/my crab (1).png"),
        ("/data/local-files/?d=home%2Fbeach%2Fday%201/a.png", "day 1/a.png"),
        ("/data/local-files/?d=Users%5Cme%5Ca.png", "a.png"),
        ("s3://bucket/beach/a.png?signature=1", "images/a.png"),
    ],
)
def test_pictures_are_found_near_the_export(tmp_path, address, file):
    path = picture(tmp_path / file)
    assert read(tmp_path, task(POINTS[:2], address)).path(0) == path


def test_two_tasks_never_share_one_picture(tmp_path):
    picture(tmp_path / "images/a.png")
    labels = read(tmp_path, *(task(POINTS[:2], f"/data/local-files/?d={n}/a.png") for n in "12"))
    assert not any(labels.path(row).exists() for row in range(2))


def test_a_round_trip_keeps_every_label(cli, tmp_path):
    labels, out = varied_labels(tmp_path / "coco"), tmp_path / "out"
    label_studio.LabelStudio().write_dataset(out, {"train": labels, "val": labels})
    found = read_split(out, "val")
    assert_same(found, labels, hidden=False)
    offered = {each.get("value") for each in ElementTree.parse(out / "interface.xml").iter("Label")}
    assert offered == {"fish", "<eel & co>", *labels.skeleton.joints}
    splits = json.loads(cli("data", "check", out, "--json").stdout)["splits"]
    assert [each["format"] for each in splits.values()] == ["label-studio"] * 2
    np.testing.assert_array_equal(found.people.visibility > 0, labels.people.visibility > 0)
