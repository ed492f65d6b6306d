import json
from html import escape

import numpy as np
import pytest

from posearena import InputError
from posearena.formats import cvat, read_annotations, read_split, read_splits, xmlfiles
from posearena.formats.listed import read_listed_image
from posearena.formats.video import VideoWriter
from tests.formats.tool_exports import assert_same, picture, varied_labels

SVG = """<line data-type="edge" data-node-from="7" data-node-to="2"></line>
<circle data-node-id="2" data-label-name="tail"></circle>
<circle data-node-id="7" data-label-name="head"></circle>"""
NAN = [np.nan, np.nan]


def label(name="rat", joints=("head", "neck", "tail")):
    parts = "".join(f"<label><name>{j}</name><parent>{name}</parent></label>" for j in joints)
    return f"<label><name>{name}</name><type>skeleton</type><svg>{escape(SVG)}</svg></label>{parts}"


def point(name, x, y=10, more=""):
    return f'<points label="{name}" points="{x},{y}" {more}/>'


def skeleton(x=10, more='label="rat"', outside=0):
    flag = f'outside="{outside}"'
    points = point("tail", x + 30, 40, f'occluded="1" {flag}') + point("head", x, 10, flag)
    return f"<skeleton {more}>{points}{point('neck', 5, 5, 'outside="1"')}</skeleton>"


def image(name, shapes="", more=""):
    return f'<image id="0" name="{name}" width="200" height="100" {more}>{shapes}</image>'


def track(id, frames, more=""):
    """It ends as CVAT's do, with a frame in which every joint is outside."""
    shapes = [
        skeleton(50 * id + n, f'frame="{n}" keyframe="{int(n == frames[0])}"') for n in frames
    ]
    shapes.append(skeleton(0, f'frame="{frames[-1] + 1}" keyframe="1"', outside=1))
    return f'<track id="{id}" label="rat" {more}>{"".join(shapes)}</track>'


def export(folder, body, meta="<task><labels>{}</labels></task>", labels=label()):
    path = folder / "annotations.xml"
    path.write_text(f"<annotations><meta>{meta.format(labels)}</meta>{body}</annotations>")
    return path


def project(*tasks):
    listed = "".join(f"<task><id>{n}</id>{text}</task>" for n, text in enumerate(tasks))
    return f"<project><tasks>{listed}</tasks><labels>{{}}</labels></project>"


def test_skeletons_follow_meta_and_take_the_box_of_their_group(tmp_path):
    box = '<box group_id="1" xtl="0" ytl="10" xbr="60" ybr="50" rotation="90"/>'
    shapes = skeleton(10, 'label="rat" group_id="1"') + box + skeleton(100) + skeleton(outside=1)
    picture(tmp_path / "images/day/a.png")
    labels = read_annotations(export(tmp_path, image("day/a.png", shapes) + image("day/b.png")))
    assert (labels.skeleton.limbs, labels.noun, len(labels)) == ((("head", "tail"),), "rat", 2)
    np.testing.assert_array_equal(labels.people.labelled_joints[0], [[10, 10], NAN, [40, 40]])
    assert labels.people.visibility.tolist() == [[2, 0, 1]] * 2
    np.testing.assert_allclose(
        labels.people.boxes, [[10, 0, 50, 60], [100, 10, 130, 40]], atol=1e-9
    )
    assert labels.path(0) == tmp_path / "images/day/a.png"


def test_categories_must_share_their_joints(tmp_path):
    shapes = skeleton() + skeleton(80, 'label="vole"')
    both = export(
        tmp_path, image("a.png", shapes), labels=label() + label("vole") + label("x", "y")
    )
    assert read_annotations(both).people.category.tolist() == [0, 1]
    export(
        tmp_path, image("a.png", shapes), labels=label() + label("vole", ["tail", "neck", "head"])
    )
    with pytest.raises(InputError, match="'rat' and 'vole'"):
        read_annotations(both)
    assert read_annotations(both, "vole").people.joints[:, 0].tolist() == [[110, 40]]


@pytest.mark.parametrize("held_out", ["Validation", "Test"])
def test_a_projects_subsets_are_its_splits(tmp_path, held_out):
    subsets = "Train", "night", held_out
    body = "".join(image("a.png", skeleton(), f'task_id="{n}"') for n in range(3))
    export(tmp_path, body, project(*(f"<subset>{name}</subset>" for name in subsets)))
    paths = [picture(tmp_path / "images" / name / "a.png") for name in subsets]
    train, val = (read_split(tmp_path, split) for split in ("train", "val"))
    assert [train.path(0), train.path(1), val.path(0)] == paths
    assert (len(train), len(val)) == (2, 1)
    assert list(map(len, read_splits(tmp_path / "annotations.xml").values())) == [2, 1]


@pytest.mark.parametrize("kind", ["task", "job"])
def test_tracks_are_on_the_frames_of_a_video_or_their_pictures(tmp_path, kind):
    meta = f"<{kind}><mode>interpolation</mode><labels>{{}}</labels></{kind}>"
    meta += "<source>cage.mp4</source>" * (kind == "task")
    path = export(tmp_path, track(1, [3, 4]) + track(0, [1, 2, 3]), meta)
    with VideoWriter(tmp_path / "cage.mp4", 10) as video:
        for n in range(6):
            video.write(np.full((96, 128, 3), 40 * n, np.uint8))
    labels = read_annotations(path)
    assert labels.images.frames.tolist() == [1, 2, 3, 4]
    assert labels.people.track_ids.tolist() == [0, 0, 1, 0, 1]
    assert read_listed_image(labels, 2).mean() == pytest.approx(120, abs=5)
    paths = [picture(tmp_path / f"images/frame_{n:06}.PNG") for n in range(6)]
    labels = read_annotations(path)
    assert ([labels.path(row) for row in range(4)], labels.images.frames) == (paths[1:5], None)


def test_a_project_numbers_frames_on_through_its_videos(tmp_path):
    task = "<mode>interpolation</mode><size>10</size><source>{}</source>"
    stepped = "<start_frame>4</start_frame><frame_filter>step=2</frame_filter>"
    body = track(0, [6], 'task_id="0"') + track(1, [25, 26], 'task_id="1"')
    meta = project(task.format("a.mp4") + stepped, task.format("b.mp4"))
    images = read_annotations(export(tmp_path, body, meta)).images
    assert images.names.tolist() == ["a.mp4#6", "b.mp4#1", "b.mp4#2"]
    assert len(set(images.sequences)) == 2


def test_tracks_through_pictures_need_a_plain_order(tmp_path):
    path = export(tmp_path, track(0, [1]), "<task><size>2</size><labels>{}</labels></task>")
    picture(tmp_path / "images/1.png")
    second = picture(tmp_path / "images/2.png")
    labels = read_annotations(path)
    assert (labels.path(0), labels.people.track_ids) == (second, None)
    (tmp_path / "images/1.png").rename(tmp_path / "images/10.png")
    with pytest.raises(InputError, match="CVAT for images"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("shapes", "joints"),
    [
        ('<points label="rat" points="5,6;30,40"/>', [[[5, 6], [30, 40]]]),
        (point("ant", 5) + point("ant", 70), [[[5, 10]], [[70, 10]]]),
        (point("head", 5) + point("tail", 70), [[[5, 10], [70, 10]]]),
        (
            "".join(
                point(name, x, 10, f'group_id="{group}"')
                for name, x, group in [("head", 5, 1), ("head", 90, 2), ("tail", 30, 1)]
            ),
            [[[5, 10], [30, 10]], [[90, 10], NAN]],
        ),
    ],
)
def test_loose_points_are_read_where_they_are_unambiguous(tmp_path, shapes, joints):
    labels = read_annotations(export(tmp_path, image("a.png", shapes), labels=""))
    np.testing.assert_array_equal(labels.people.labelled_joints, joints)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (point("head", 5) + point("head", 9) + point("tail", 7), "two points called 'head'"),
        (point("rat", 5) + '<points label="rat" points="5,6;7,8"/>', "which joint each is"),
        (skeleton().replace("head", "nose"), r"image 'a\.png': 'nose' is not one of the joints"),
        (skeleton().replace("10,10", "10,5,10,5"), "not a usable number"),
        (skeleton()[:-3], "malformed"),
        ("<a>" * 60 + "</a>" * 60, "nested more than 50 deep"),
    ],
)
def test_faults_are_named(tmp_path, shapes, message):
    with pytest.raises(InputError, match=rf"annotations\.xml: .*{message}"):
        read_annotations(export(tmp_path, image("a.png", shapes)))


def test_entities_and_huge_elements_are_refused(tmp_path, monkeypatch):
    path = export(tmp_path, image("&e;"))
    path.write_text(f'<!DOCTYPE annotations [<!ENTITY e "a.png">]>{path.read_text()}')
    with pytest.raises(InputError, match="DOCTYPE"):
        read_annotations(path)
    monkeypatch.setattr(xmlfiles, "MAX_PIECE_BYTES", 2**20)
    with pytest.raises(InputError, match="limited to 1 MiB"):
        read_annotations(export(tmp_path, image("a" * 2**22)))


def test_a_round_trip_keeps_every_label(cli, tmp_path):
    labels = varied_labels(tmp_path / "coco")
    cvat.Cvat().write_dataset(tmp_path / "out", {"train": labels, "val": labels})
    assert_same(read_split(tmp_path / "out", "val"), labels)
    cli("data", "convert", tmp_path / "coco/labels.json", path := tmp_path / "one/all.xml")
    assert_same(read_annotations(path), labels)
    scores = json.loads(cli("evaluate", tmp_path / "coco/labels.json", path, "--json").stdout)
    assert scores["metrics"]["ap"] == pytest.approx(100)
    (tmp_path / "out/val.xml").unlink()
    assert [len(read_split(tmp_path / "out", split)) for split in ("train", "val")] == [2, 1]


def test_two_pictures_never_come_to_one_file(tmp_path):
    picture(tmp_path / "images/a.png")
    labels = read_annotations(export(tmp_path, image("1/a.png", skeleton()) + image("2/a.png")))
    assert not any(labels.path(row).exists() for row in range(2))
