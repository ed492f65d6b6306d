"""COCO files as people really have them: the clean file's result, a note, or a plain refusal."""

import json
import re
import tracemalloc

import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, write_annotations, write_results
from posearena.formats.results import read_boxes
from posearena.metrics import evaluate
from posearena.structures import COCO
from tests.formats.coco_files import random_results, random_truth, reference_scores, save

CLEAN = reference_scores(random_truth(), random_results(random_truth()))
POSED = next(n for n, p in enumerate(random_truth()["annotations"]) if n and p["num_keypoints"])


def each(records, **changes):
    """Change fields of every record: a function maps the old value, and `...` removes it."""
    for record in records:
        for field, change in changes.items():
            if change is ...:
                del record[field]
            else:
                record[field] = change(record[field]) if callable(change) else change


def ids_from_zero(truth, results):
    each(truth["images"], id=lambda n: n - 3)
    each(truth["annotations"] + results, image_id=lambda n: n - 3)
    each(truth["annotations"], id=lambda n: n - 1)


def ids_as_text(truth, results):
    each(truth["images"] + truth["categories"], id=str)
    each(truth["annotations"], id=str, image_id=str, category_id=str)


def ids_as_names(truth, results):
    each(truth["images"], id="frame_{}".format)
    each(truth["annotations"] + results, image_id="frame_{}".format)


def numbers_from_a_data_frame(truth, results):
    each(truth["images"], id=float, width=float, height=float)
    each(truth["annotations"], image_id=float, iscrowd=float, bbox=lambda box: list(map(str, box)))
    each(truth["annotations"][::2], iscrowd=bool)


def empty_parent_category(truth, results):
    truth["categories"].insert(0, {"id": 0, "name": "people", "supercategory": "none"})
    truth["categories"][1] |= {"id": 7, "name": "pedestrian"}
    each(truth["annotations"] + results, category_id=7)


def results_of_another_category_id(truth, results):
    each(results, category_id=0)


def joints_in_another_order_and_spelling(truth, results):
    truth["categories"][0]["keypoints"] = [j.replace("_", " ").title() for j in COCO.joints[::-1]]
    reverse = lambda flat: np.reshape(flat, (-1, 3))[::-1].ravel().tolist()  # noqa: E731
    each(truth["annotations"] + results, keypoints=reverse)


def no_optional_fields(truth, results):
    each(truth["annotations"], id=..., num_keypoints=..., segmentation=...)
    each([p for p in truth["annotations"] if not p["iscrowd"]], iscrowd=...)
    each([p for p in truth["annotations"] if not any(p["keypoints"])], keypoints=...)
    each(truth["images"], width=..., height=None)
    each(results, category_id=...)


def cvat_keeps_the_place_of_joints_marked_outside(truth, results):
    def moved(flat):
        return [n for x, y, v in np.reshape(flat, (-1, 3)) for n in (x if v else 99, y, v)]

    each(truth["annotations"], keypoints=moved, attributes={"occluded": False, "track_id": 4})


def label_studio_keeps_boxes_and_poses_apart(truth, results):
    each(truth["categories"], name="default", sigmas=COCO.sigmas)
    truth["categories"].insert(0, {"id": 0, "name": "person"})
    truth["annotations"].append({"image_id": 3, "category_id": 0, "bbox": [1, 2, 3, 4]})
    return "1 annotation is not of category 1"


def stale_counts(truth, results):
    each(truth["annotations"], num_keypoints=0)
    return "`num_keypoints` 0"


def unnamed_joints(truth, results):
    each(truth["categories"], keypoints=...)
    return "taken to be COCO's"


def other_objects(truth, results):
    truth["categories"].append({"id": 2, "name": "ball"})
    truth["annotations"].append({"image_id": 3, "category_id": 2, "bbox": [1, 2, 3, 4]})
    results.append(results[0] | {"category_id": 2, "score": 1})
    return "1 annotation is not of category 1"


def annotations_of_a_removed_image(truth, results):
    truth["annotations"].insert(0, truth["annotations"][POSED] | {"image_id": 999})
    return "`$.annotations[0]` is for image 999"


@pytest.mark.parametrize(
    "change",
    [
        ids_from_zero,
        ids_as_text,
        ids_as_names,
        numbers_from_a_data_frame,
        empty_parent_category,
        results_of_another_category_id,
        joints_in_another_order_and_spelling,
        no_optional_fields,
        cvat_keeps_the_place_of_joints_marked_outside,
        label_studio_keeps_boxes_and_poses_apart,
        stale_counts,
        unnamed_joints,
        other_objects,
        annotations_of_a_removed_image,
    ],
)
def test_a_variant_gives_the_clean_files_scores(tmp_path, change):
    truth = random_truth()
    results = random_results(truth)
    note = change(truth, results)
    scores = evaluate(save(tmp_path / "t.json", truth), save(tmp_path / "r.json", results))
    assert scores.metrics == pytest.approx(CLEAN, abs=1e-9)
    assert [note in text for text in scores.notes] == ([True] if note else [])


@pytest.mark.parametrize("area", [..., 0, None])
def test_missing_boxes_and_areas_are_derived_and_said_so(tmp_path, area):
    truth = random_truth(joints=["nose", "left_hip", "right_hip"])
    truth["annotations"] = truth["annotations"][:1]
    each(
        truth["annotations"], keypoints=[10, 20, 2, 0, 0, 0, 30, 70, 1], iscrowd=0, num_keypoints=2
    )
    each(truth["annotations"], area=area, bbox=...)
    table = read_annotations(save(tmp_path / "t.json", truth))
    assert table.people.boxes.tolist() == [[10, 20, 30, 70]]
    assert table.people.areas == pytest.approx([0.53 * 20 * 50])
    assert [re.findall("`(.+)`", note) for note in table.notes] == [["bbox"], ["area"]]


@pytest.mark.parametrize(
    ("listed", "limbs"),
    [
        ([[1, 3]], [("left_hip", "left_ankle")]),
        ([[0, 2]], [("left_hip", "left_ankle")]),
        ([], [("left_hip", "left_knee"), ("left_knee", "left_ankle")]),
        ([[31, 32]], [("left_hip", "left_knee"), ("left_knee", "left_ankle")]),
    ],
)
def test_limbs(tmp_path, listed, limbs):
    truth = random_truth(joints=["LHip", "l_knee", "Ankle L"])
    each(truth["categories"], skeleton=listed)
    table = read_annotations(save(tmp_path / "t.json", truth))
    assert list(table.skeleton.limbs) == limbs
    assert len(table.notes) == (listed != [[1, 3]])


@pytest.mark.parametrize(
    ("records", "changes", "message"),
    [
        ("annotations", {"keypoints": [1, 2, 2]}, "`$.annotations[1].keypoints` has 3 numbers"),
        ("annotations", {"keypoints": [[1, 2, 2]]}, "`$.annotations[1].keypoints` has 1 lists"),
        ("annotations", {"keypoints": ["a"]}, "`$.annotations[1].keypoints` is not a list"),
        ("annotations", {"keypoints": [np.inf]}, "not a usable number - at `$.annotations[1]"),
        ("annotations", {"bbox": [1, 2, 3, "inf"]}, "`$.annotations[1].bbox` holds NaN, null or"),
        ("annotations", {"image_id": ...}, "`image_id` - at `$.annotations[1]`"),
        ("images", {"id": random_truth()["images"][0]["id"]}, "more than once"),
        ("images", {"width": -1}, "`$.images[1].width`"),
        ("results", {"keypoints": [1] * 34}, "`$[1].keypoints` has 34 numbers, not 51"),
        ("results", {"image_id": 999}, "`$[1]` is for image 999"),
        ("results", {"score": np.nan}, "`$[1].score` holds NaN"),
        ("results", {"score": "nan"}, "`$[1].score` holds NaN"),
        ("results", {"score": ...}, "`score` - at `$[1]`"),
    ],
)
def test_a_bad_record_is_named_with_its_file(tmp_path, records, changes, message):
    truth = random_truth()
    results = random_results(truth)
    each(truth.get(records, results)[1:2], **changes)
    paths = save(tmp_path / "t.json", truth), save(tmp_path / "r.json", results)
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        evaluate(*paths)
    assert str(refusal.value).startswith(f"{paths[records == 'results']}: ")


def loose_points(truth):
    each(truth["categories"] + truth["annotations"], keypoints=...)
    return "label skeletons rather than loose points"


def a_category_nobody_has(truth):
    each(truth["categories"], id=5)
    return "no annotation is of category 5"


def a_joint_named_twice(truth):
    truth["categories"][0]["keypoints"][0] = "Left Eye"
    return "'left_eye' twice"


@pytest.mark.parametrize("change", [loose_points, a_category_nobody_has, a_joint_named_twice])
def test_an_unusable_file_is_explained(tmp_path, change):
    truth = random_truth()
    message = change(truth)
    with pytest.raises(InputError, match=f"t.json: .*{message}"):
        read_annotations(save(tmp_path / "t.json", truth))


def test_written_files_keep_the_ids_and_mean_the_same_to_pycocotools(tmp_path):
    dataset = random_truth(joints=["beak", "tail"])
    results = random_results(dataset)
    empty_parent_category(dataset, results)
    dataset["categories"][1]["sigmas"] = sigmas = [0.03, 0.1]
    truth = read_annotations(save(tmp_path / "t.json", dataset))
    poses = read_results(save(tmp_path / "r.json", results), truth)
    write_annotations(tmp_path / "t2.json", truth)
    write_results(tmp_path / "r2.json", truth, poses)
    written = [json.loads((tmp_path / name).read_text()) for name in ("t2.json", "r2.json")]
    assert reference_scores(*written, sigmas) == reference_scores(dataset, results, sigmas)
    assert read_annotations(tmp_path / "t2.json").skeleton == truth.skeleton


def test_a_detectors_boxes_are_grouped_by_image(tmp_path):
    truth = read_annotations(save(tmp_path / "t.json", random_truth(images=2)))
    box = {"image_id": int(truth.images.ids[1]), "bbox": [10, 20, 5, 8], "score": 0.5}
    path = save(tmp_path / "boxes.json", [box | {"category_id": n} for n in (18, 1)])
    assert [found.tolist() for found in read_boxes(path, truth)] == [
        [],
        [[10, 20, 15, 28, 0.5]],
    ]


def test_ochumans_native_file(tmp_path):
    names = ["right_shoulder", "neck", "nose", "left_wrist"]
    posed = {"bbox": [10, 20, 30, 60], "keypoints": [1, 2, 1, 3, 4, 1, 5, 6, 2, 7, 8, 3]}
    masked = {"bbox": [0, 0, 9, 9], "keypoints": None, "segms": {"outer": []}}
    image = {"image_id": "000001", "file_name": "000001.jpg", "annotations": [posed, masked]}
    path = save(tmp_path / "ochuman.json", {"keypoint_names": names, "images": [image]})
    truth = read_annotations(path)
    slots = [COCO.joints.index(name) for name in names if name != "neck"]
    assert (truth.skeleton, truth.images.ids.tolist()) == (COCO, ["000001"])
    assert truth.people.joints[0, slots].tolist() == [[1, 2], [5, 6], [7, 8]]
    assert truth.people.visibility[:, slots].tolist() == [[2, 2, 1], [0, 0, 0]]
    assert truth.people.areas.tolist() == [800, 81]


def test_memory_is_a_small_multiple_of_the_table(tmp_path):
    truth = random_truth()
    each(truth["annotations"], segmentation=[[1.5] * 100])
    truth["annotations"] = [
        person | {"keypoints": [copy, *person["keypoints"][1:]]}
        for person in truth["annotations"]
        for copy in range(100)
    ]
    path = save(tmp_path / "t.json", truth)
    tracemalloc.start()
    table = read_annotations(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Python floats for the keypoints alone would take 1,600 bytes a person.
    assert peak - path.stat().st_size < 1500 * len(table.people)
