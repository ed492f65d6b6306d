"""Other tools' results, written from each tool's documented order of joints."""

import json

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, read_results
from posearena.formats.openpose import OpenPose
from posearena.formats.origins import Origin, Place
from posearena.formats.wholebody import WHOLEBODY
from posearena.outputs import claim
from posearena.structures import COCO, Poses, Skeleton
from tests.formats.animals import JOINTS, labels
from tests.formats.coco_files import save
from tests.formats.test_pairing import toolmade

# For each of the tool's joints, its place among COCO-WholeBody's, or -1.
COCO_18 = [0, -1, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
BODY_25 = [*COCO_18[:8], -1, *COCO_18[8:], *range(17, 23)]
MPI_15 = [-1, *COCO_18[1:14], -1]
HALPE_26 = [*range(17), -1, -1, -1, 17, 20, 18, 21, 19, 22]
POINTS = np.random.default_rng(0).uniform(50, 400, (134, 2)).round(2)


@pytest.fixture(scope="module")
def human(tmp_path_factory):
    truth = labels(1, 2, POINTS[:133], WHOLEBODY.joints)
    return read_annotations(save(tmp_path_factory.mktemp("human") / "t.json", truth))


def flat(places, score=0.8):
    return np.insert(POINTS[places], 2, score, axis=1).ravel().tolist()


def assert_joints(poses, places):
    known = np.isin(np.arange(133), places)[:, None]
    np.testing.assert_array_equal(poses.joints, [np.where(known, POINTS[:133], np.nan)])


@pytest.mark.parametrize("order", [BODY_25, COCO_18, MPI_15])
@pytest.mark.parametrize("ending", ["_2d", ""])
def test_openpose_bodies_faces_and_hands(tmp_path, human, order, ending):
    face, left = [*range(23, 91), -1, -1], [*range(91, 112)]
    lists = {
        "pose": flat(order),
        "face": flat(face),
        "hand_left": flat(left),
        "hand_right": [0] * 63,
    }
    person = {f"{part}_keypoints{ending}": numbers for part, numbers in lists.items()}
    save(tmp_path / "tank0_keypoints.json", {"version": 1.3, "people": []})
    save(tmp_path / "tank1_keypoints.json", {"version": 1.3, "people": [person]})
    nobody, found = read_results(tmp_path, human)
    assert not len(nobody) and found.scores == pytest.approx([0.8])
    assert_joints(found, [*order, *face, *left])


def test_body_25b_is_known_by_its_eyes(tmp_path, human):
    numbers = flat([*range(17), -1, -1, *range(17, 23)])
    numbers[3:5] = eye = (POINTS[0] + 2).tolist()
    save(tmp_path / "tank0_keypoints.json", {"people": [{"pose_keypoints_2d": numbers}]})
    [joints] = read_results(tmp_path, human)[0].joints
    np.testing.assert_array_equal(joints[1:23], [eye, *POINTS[2:23]])


def test_a_faulty_openpose_file_is_named(tmp_path, human):
    for n, order in enumerate([BODY_25, COCO_18]):
        save(tmp_path / f"tank{n}_keypoints.json", {"people": [{"pose_keypoints_2d": flat(order)}]})
    with pytest.raises(InputError, match=r"tank1_keypoints\.json, pose 1: .* 54 numbers, not 75"):
        read_results(tmp_path, human)


@pytest.mark.parametrize("order", [[*range(17)], HALPE_26, [*HALPE_26, *range(23, 133)]])
def test_alphapose_skeletons(tmp_path, human, order):
    pose = {"image_id": "tank1.png", "keypoints": flat(order), "score": 2.9, "idx": [0.0]}
    assert_joints(read_results(save(tmp_path / "r.json", [pose]), human)[1], order)


def test_alphaposes_idx_is_a_track_id(tmp_path):
    truth = labels(1, 2)
    truth["annotations"] = [body | {"track_id": 1} for body in truth["annotations"]]
    table = read_annotations(save(tmp_path / "t.json", truth))
    pose = {"keypoints": flat([0, 1, 2, 3]), "score": 2.9, "box": [0, 0, 9, 9]}
    found = [pose | {"image_id": f"tank{n}.png", "idx": 5 + n} for n in range(2)]
    poses = read_results(save(tmp_path / "r.json", found), table)
    assert [each.track_ids.tolist() for each in poses] == [[5], [6]]


def test_openpifpaf_pictures(tmp_path, human):
    pose = {"keypoints": [*flat(range(16)), 0, -3, 0], "score": 0.7, "category_id": 1}
    file = save(tmp_path / "tank1.png.predictions.json", [pose])
    save(tmp_path / "tank0.png.predictions.json", [])
    for path in tmp_path, file:
        assert_joints(read_results(path, human)[1], range(16))


def test_openpifpaf_counts_a_videos_frames_from_one(tmp_path):
    pose = {"keypoints": flat([0, 1, 2, 3]), "id_": 4}
    lines = [{"frame": n + 1, "predictions": [pose | {"score": n}]} for n in range(9)]
    (path := tmp_path / "v.mp4.openpifpaf.json").write_text("\n".join(map(json.dumps, lines)))
    poses = read_results(path, toolmade(["v.mp4", "w.mp4", "v.mp4"], [7, 1, 2]))
    assert [each.scores.tolist() for each in poses] == [[7], [], [2]]
    assert poses[0].track_ids.tolist() == [4]


def summary(score):
    x, y = POINTS[:4].T.tolist()
    keypoints = {"x": x, "y": y, "visible": [1] * 4}
    return [{"name": "fish", "class": 0, "confidence": score, "box": {}, "keypoints": keypoints}]


def test_ultralytics_summaries_as_scripts_save_them(tmp_path):
    stills, video = toolmade(["b.png", "a.png"]), toolmade(["v.mp4"] * 2, [2, 1])
    frames = [[], summary(0.1), summary(0.2)]
    save(tmp_path / "each/a.json", frames[1])
    save(tmp_path / "each/b.png.json", frames[2])
    (tmp_path / "lines.json").write_text("\n".join(map(json.dumps, frames)))
    for path, truth in (
        (tmp_path / "each", stills),
        (save(tmp_path / "named.json", {"a.png": frames[1], "b.png": frames[2]}), stills),
        (save(tmp_path / "frames.json", frames), video),
        (tmp_path / "lines.json", video),
    ):
        poses = read_results(path, truth)
        assert [each.scores.tolist() for each in poses] == [[0.2], [0.1]]
        np.testing.assert_array_equal(poses[0].joints, [POINTS[:4]])


def write(out, skeleton, frames):
    origin = Origin(skeleton, out.with_name("v.mp4"), is_video=True, tracked=True)
    joints = POINTS[None, : len(skeleton)].copy()
    joints[0, 3] = np.nan
    poses = Poses(joints, np.full(joints.shape[:2], 0.8), np.ones(1), track_ids=np.array([7]))
    claim(OpenPose().pose_files(out, origin))
    with OpenPose().pose_writer(out, origin) as take:
        for frame in frames:
            take(Place(frame, origin.source, (500, 500), frame), poses)
    return [json.loads(file.read_text())["people"] for file in sorted(out.glob("*.json"))]


def test_a_human_is_written_as_body_25(tmp_path):
    lost, [person] = write(tmp_path / "out", COCO, [1])
    expected = np.reshape(flat(BODY_25), (25, 3))
    expected[[1, 8], :2] = POINTS[[5, 6]].mean(axis=0), POINTS[[11, 12]].mean(axis=0)
    expected[18:] = 0  # The left ear was not found, and COCO has no feet.
    assert person["pose_keypoints_2d"] == pytest.approx(expected.ravel())
    assert (lost, person["person_id"], person["face_keypoints_2d"]) == ([], [7], [])
    assert (tmp_path / "out/v_000000000001_keypoints.json").exists()


def test_an_animal_keeps_its_order_and_is_read_back_by_name(tmp_path):
    write(tmp_path / "out", Skeleton.from_names(JOINTS[::-1]), range(3))
    [poses] = read_results(tmp_path / "out", toolmade(["v.mp4"], [2]))
    np.testing.assert_array_equal(poses.joints[0], [[np.nan] * 2, *POINTS[2::-1]])


def test_a_run_replaces_an_earlier_one_whole_and_nothing_else(tmp_path):
    def failing():
        yield 0
        raise InputError("the video ends")

    write(out := tmp_path / "out", COCO, range(5))
    with pytest.raises(InputError, match="the video ends"):
        write(out, COCO, failing())
    assert len(list(out.iterdir())) == 5
    assert len(write(out, COCO, range(2))) == 2 and list(tmp_path.iterdir()) == [out]
    save(out / "real_keypoints.json", {"version": 1.3, "people": []})
    with pytest.raises(InputError, match=r"real_keypoints\.json would be overwritten"):
        write(out, COCO, range(2))
