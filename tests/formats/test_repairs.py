"""Labels with a script's usual slips score as the clean file does, and say what was repaired."""

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, write_annotations
from tests.formats.animals import HEIGHT, SHAPE, WIDTH, labels, results, scored
from tests.formats.coco_files import save

SIZE = np.array([WIDTH, HEIGHT] * 2)


def corners(box):
    return [*box[:2], box[0] + box[2], box[1] + box[3]]


SLIPS = {
    "area of 0": (lambda body: {"area": 0}, "`area`"),
    "area of 1": (lambda body: {"area": 1}, "`area`"),
    "area of 100": (lambda body: {"area": 100}, "`area`"),
    "area of the picture": (lambda body: {"area": WIDTH * HEIGHT}, "`area`"),
    "one area of 1": (lambda body: {"area": 1} if body["id"] == 3 else {}, "1 fish"),
    "zeros": (lambda body: {"bbox": [0, 0, 0, 0], "area": 1}, "`bbox`"),
    "minus ones": (lambda body: {"bbox": [-1, -1, -1, -1], "area": -1}, "`bbox`"),
    "unit boxes": (lambda body: {"bbox": [0, 0, 1, 1], "area": 1}, "`bbox`"),
    "fixed boxes": (lambda body: {"bbox": [0, 0, 100, 100], "area": 10_000}, "`bbox`"),
    "whole pictures": (lambda b: {"bbox": [0, 0, WIDTH, HEIGHT], "area": WIDTH * HEIGHT}, "`bbox`"),
    "area as x2 times y2": (lambda b: {"area": np.prod(corners(b["bbox"])[2:])}, "`area`"),
    "some whole pictures": (
        lambda b: (
            {"bbox": [0, 0, WIDTH, HEIGHT], "area": WIDTH * HEIGHT} if b["id"] % 3 < 1 else {}
        ),
        "8 fish",
    ),
    "some corners": (
        lambda b: {"bbox": corners(b["bbox"])} if b["id"] % 2 else {},
        "12 annotations",
    ),
    "fractions": (
        lambda b: {"bbox": (b["bbox"] / SIZE).tolist(), "area": b["area"] / WIDTH / HEIGHT},
        "fractions",
    ),
    "corners": (lambda body: {"bbox": corners(body["bbox"]), "area": None}, "corners"),
    "corners and their product": (
        lambda b: {"bbox": (box := corners(b["bbox"])), "area": box[2] * box[3]},
        "corners",
    ),
    "YOLO's boxes": (
        lambda b: {
            "bbox": (
                (np.add(b["bbox"], [b["bbox"][2] / 2, b["bbox"][3] / 2, 0, 0])) / SIZE
            ).tolist()
        },
        "a centre",
    ),
    "joints in fractions": (
        lambda b: {
            "keypoints": (np.reshape(b["keypoints"], (-1, 3)) / [WIDTH, HEIGHT, 1]).ravel().tolist()
        },
        "joints are in fractions",
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_sizes_are_those_of_the_clean_file(tmp_path, slip):
    truth, (change, words) = labels(bodies=12), SLIPS[slip]
    clean = read_annotations(save(tmp_path / "clean.json", truth))
    truth["annotations"] = [body | change(body) for body in truth["annotations"]]
    repaired = read_annotations(save(tmp_path / "slip.json", truth))
    for field in "joints", "boxes", "areas":
        np.testing.assert_allclose(getattr(repaired.people, field), getattr(clean.people, field))
    assert not clean.notes and words in " ".join(repaired.notes)


@pytest.mark.parametrize(
    ("slip", "given", "wanted"),
    [
        ("some whole pictures", [0, 0, WIDTH, HEIGHT], [0, 0, 0, 0]),
        ("some corners", [WIDTH - 50, 10, WIDTH - 5, 40], [WIDTH - 50, 10, WIDTH - 5, 40]),
    ],
)
def test_a_body_without_joints_shares_its_files_slip(tmp_path, slip, given, wanted):
    truth = labels(bodies=12)
    bodies = [body | SLIPS[slip][0](body) for body in truth["annotations"]]
    bare = bodies[-1] | {"id": 999, "bbox": given, "keypoints": [0] * len(bodies[0]["keypoints"])}
    truth["annotations"] = [*bodies, bare]
    people = read_annotations(save(tmp_path / "slip.json", truth)).people
    assert people.boxes[~people.posed].tolist() == [wanted]


def test_close_ups_whose_boxes_could_be_corners_are_left_alone(tmp_path):
    truth = labels(bodies=1, pictures=20)
    for n, body in enumerate(truth["annotations"]):
        joints = np.reshape(body["keypoints"], (-1, 3))
        joints[:, :2] += 12 + n - joints[:, :2].min(axis=0)
        body |= {"keypoints": joints.ravel().tolist(), "bbox": [2 + n, 2 + n, 90, 100]}
    table = read_annotations(save(tmp_path / "t.json", truth))
    assert table.people.boxes[5].tolist() == [7, 7, 97, 107] and not table.notes


def test_boxes_that_hold_joints_in_one_corner_are_left_alone(tmp_path):
    truth = labels(bodies=20)
    for body in truth["annotations"]:
        body |= {"bbox": [*body["bbox"][:2], 250, 250], "area": 20_000 + body["id"]}
    table = read_annotations(save(tmp_path / "t.json", truth))
    assert np.allclose(table.people.boxes[:, 2] - table.people.boxes[:, 0], 250) and not table.notes


def test_one_area_cannot_stand_for_bodies_of_all_sizes(tmp_path):
    truth = labels()
    truth["annotations"] += labels(shape=SHAPE / 4, seed=1)["annotations"]
    areas = read_annotations(save(tmp_path / "t.json", truth)).people.areas
    truth["annotations"] = [body | {"area": 1000} for body in truth["annotations"]]
    np.testing.assert_allclose(
        read_annotations(save(tmp_path / "t.json", truth)).people.areas, areas
    )


@pytest.mark.parametrize("height", [0, 1.5, 8])
def test_a_straight_worm_is_as_easy_whichever_way_it_lies(tmp_path, height):
    truth = labels(shape=np.array([[0, 0], [30, height], [60, 0], [100, height]]))
    near, far = (scored(tmp_path, truth, results(truth, off)) for off in (1, 30))
    assert (near.metrics["ap"], far.metrics["ap"]) == (pytest.approx(100), 0)
    assert "flat `bbox`" in near.notes[0]


def test_a_thin_bodys_own_mask_area_is_kept(tmp_path):
    truth = labels(shape=np.array([[0, 0], [30, 0], [60, 0], [100, 0]]))
    for body in truth["annotations"]:
        body["area"] = 400 + body["id"]
    areas = read_annotations(save(tmp_path / "t.json", truth)).people.areas
    assert areas.tolist() == list(range(401, 413))


@pytest.mark.parametrize(("bodies", "basis"), [(1, "diagonal"), (90, "nearest neighbour")])
def test_one_joint_gets_a_tolerance_that_no_neighbour_is_within(tmp_path, bodies, basis):
    truth = labels(bodies, shape=np.zeros((1, 2)), joints=["centre"])
    near, far = (scored(tmp_path, truth, results(truth, off)) for off in (2, 55))
    assert (near.metrics["ap"], far.metrics["ap"]) == (pytest.approx(100), 0)
    assert basis in near.notes[0]


@pytest.mark.parametrize("place", [0, -1])
def test_joints_in_the_corner_are_unlabelled_and_stretch_no_box(tmp_path, place):
    truth = labels()
    found = results(truth)
    body = truth["annotations"][0]
    body["keypoints"][3:6] = place, place, 1
    clean = body["area"]
    body |= {"bbox": [place, place, *corners(body["bbox"])[2:]], "area": 1e5}
    assert scored(tmp_path, truth, found).metrics["ap"] == pytest.approx(100)
    people = read_annotations(tmp_path / "truth.json").people
    assert people.visibility[0].tolist() == [2, 0, 2, 2] and people.areas[0] == pytest.approx(clean)


def test_copies_count_once_but_the_same_pose_in_another_picture_is_no_copy(tmp_path):
    truth = labels()
    truth["annotations"].append(truth["annotations"][0] | {"image_id": 51})
    found = results(truth)
    truth["annotations"] += [
        body | {"bbox": np.rint(body["bbox"]).tolist()} for body in truth["annotations"]
    ]
    scores = scored(tmp_path, truth, found)
    assert scores.metrics["ap"] == pytest.approx(100) and "13 annotations" in scores.notes[0]


@pytest.mark.parametrize(("whole", "words"), [(1, "is a fraction"), (100, "percentages")])
def test_results_in_fractions_are_refused(tmp_path, whole, words):
    truth = labels()
    found = results(truth)
    for result in found:
        result["keypoints"] = (np.array(result["keypoints"]) / WIDTH * whole).tolist()
    with pytest.raises(InputError, match=rf"results\.json: .*{words}"):
        scored(tmp_path, truth, found)


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize("dataset", ["coco", "bees"])
def test_real_labels_need_no_repair(samples, dataset, split):
    path = samples / dataset / f"annotations/person_keypoints_{split}.json"
    assert read_annotations(path).notes == ()


def test_no_real_picture_needs_a_repair_in_a_file_of_its_own(samples, tmp_path):
    whole = read_annotations(samples / "coco/annotations/person_keypoints_val.json")
    for row in np.unique(whole.people.image[whole.people.posed]):
        write_annotations(tmp_path / "t.json", whole.subset(np.array([row])))
        assert read_annotations(tmp_path / "t.json").notes == (), whole.images.ids[row]
