"""A file's format follows from its structure, wherever in the file that shows."""

import json

import msgspec
import pytest

from posearena.errors import InputError
from posearena.formats import read_annotations
from posearena.formats.matfiles import write_mat
from posearena.formats.skeletons import POSETRACK18
from posearena.formats.sources import labels_of
from tests.formats import animals
from tests.formats.coco_files import save

PADDING = {"info": {"description": "x" * 100_000}}
HEAD = {"bbox_head": [0, 0, 30, 40]}


def labels(image=None, person=None, human=False):
    """Twelve bodies in two pictures, whose records have these keys too."""
    joints = {"joints": POSETRACK18.joints, "shape": animals.SHAPE.repeat(5, axis=0)[:17]}
    truth = animals.labels(**joints if human else {})
    truth["images"] = [record | (image or {}) for record in truth["images"]]
    truth["annotations"] = [record | (person or {}) for record in truth["annotations"]]
    return truth


@pytest.mark.parametrize(
    ("truth", "format"),
    [
        (labels(person={"scores": [1] * 4}), "coco"),
        (labels({"vid_id": "a"}), "coco"),
        (labels({"vid_id": 1}, {"scores": [1] * 4, "track_id": 1}), "coco"),
        (labels({"is_labeled": True}), "coco"),
        (labels(person=HEAD), "coco"),
        (labels(person={"attributes": HEAD | {"annolist": [], "center_bbox": 0}}), "coco"),
        (labels(human=True) | {"info": HEAD | {"vid_id": 1, "is_labeled": 1}}, "coco"),
        (labels() | {"root": "pictures", "scores": {}}, "coco"),
        (labels(person=HEAD, human=True), "posetrack18"),
        (labels(person={"scores": [1] * 17}, human=True), "posetrack18"),
        (labels({"vid_id": "a", "is_labeled": True}), "posetrack18"),
        (labels(person=HEAD | {"track_id": 1}), "posetrack18"),
        (labels({"is_labeled": 1, "has_labeled_person": 1}, human=True), "posetrack21"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_coco_and_posetrack_are_told_apart_by_their_records(tmp_path, truth, format, encoding):
    path = tmp_path / "labels.json"
    for document in truth, dict(reversed(truth.items())), {"licenses": PADDING} | truth:
        path.write_text(json.dumps(document), encoding)
        table = read_annotations(path)
        assert (table.format, len(table.people)) == (format, 12)
        assert table.people.joints[0, 0].tolist() == truth["annotations"][0]["keypoints"][:2]


def test_the_last_record_may_be_the_only_one_that_tells(tmp_path):
    truth = labels(human=True) | PADDING
    assert read_annotations(save(tmp_path / "a.json", truth)).format == "coco"
    truth["annotations"][-1] |= HEAD
    assert read_annotations(save(tmp_path / "a.json", truth)).format == "posetrack18"


GROUP = {"im_name": "a.jpg", "center_bbox": [11, 100, 11, 100], "group_scale": 1.2}
SINGLE = {"extra": PADDING, "image": "a.jpg", "scale": 1, "center": [5, 5]}


@pytest.mark.parametrize(
    ("document", "format"),
    [
        (PADDING | {"annolist": [{"image": [{"name": "a.jpg"}]}]}, "posetrack17"),
        (PADDING | {"root": [GROUP | {"scores": 1}]}, "mpii"),
        ([SINGLE | {"scores": 1}], "mpii-single"),
    ],
)
def test_other_json_formats_whatever_comes_first_or_the_name_is(tmp_path, document, format):
    (path := tmp_path / "labels.txt").write_text(json.dumps(document), "utf-16")
    table = read_annotations(path)
    assert (table.format, table.images.files.tolist()) == (format, ["a.jpg"])


def test_a_file_that_reads_differently_as_either_is_refused(tmp_path):
    truth = labels({"is_labeled": True})
    truth["images"].append({"id": 99, "file_name": "skipped.png", "is_labeled": False})
    save(tmp_path / "clip.json", truth)
    for path in tmp_path / "clip.json", tmp_path:
        with pytest.raises(InputError, match=r"clip\.json: could be COCO or PoseTrack.*`vid_id`"):
            read_annotations(path)
    truth["images"] = [image | {"vid_id": "a"} for image in truth["images"]]
    table = read_annotations(save(tmp_path / "clip.json", truth))
    assert table.labelled_images.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"fish": [], "version": 1}', r"has fish, version\. .*known format \(coco, "),
        ("a.json", '[{"id": 1, "score": 1}]', "has records with id, score"),
        ("a.json", '{"images": [], "annotations": []}', "missing required field `categories`"),
        ("a.json", '{"annolist": [', "cut short"),
        ("a.json", "// labels\n{}", "begins with '// labels"),
        ("a.json", " ", "the file is empty"),
        ("a.txt", "0 0.5 0.5 0.2 0.2 0.4 0.4 2", "no labels in a known format"),
        ("a.xml", "<annotations/>", "no labels in a known format"),
    ],
)
def test_a_file_of_no_format_is_described(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_annotations(tmp_path / name)


def test_a_matlab_file_of_no_format_is_described(tmp_path):
    write_mat(tmp_path / "a.mat", pred=[1])
    with pytest.raises(InputError, match=r"a\.mat: seems to be a MATLAB .* It has pred\."):
        read_annotations(tmp_path / "a.mat")


def test_a_folder_is_sequences_only_if_its_files_are_posetracks(tmp_path):
    for name in "1_val.json", "2_val.json":
        save(tmp_path / "clips" / name, labels(person=HEAD, human=True))
    assert read_annotations(tmp_path / "clips").images.sequences[::2].tolist() == ["1_val", "2_val"]
    (tmp_path / "clips/3_val.json").touch()
    with pytest.raises(InputError, match=r"3_val\.json: the file is empty"):
        read_annotations(tmp_path / "clips")

    save(tmp_path / "coco/fish.json", labels(person={"scores": [1] * 4}))
    with pytest.raises(InputError, match=r"fish\.json holds coco labels"):
        read_annotations(tmp_path / "coco")
    (tmp_path / "coco/fish.json").rename(tmp_path / "coco/val.json")
    assert read_annotations(tmp_path / "coco").format == "coco"


@pytest.mark.parametrize("name", ["val.json", "annotations/val.json", "_annotations.coco.json"])
def test_coco_labels_are_decoded_once_and_no_others_at_all(tmp_path, monkeypatch, name):
    path, decoded, decode = save(tmp_path / name, labels()), [], msgspec.json.decode
    if "val" in name:
        save(path.with_stem("train"), animals.labels(pictures=9))
    (tmp_path / "tank0.png").touch()

    def counted(content, **options):
        decoded.append(len(content))
        return decode(content, **options)

    monkeypatch.setattr(msgspec.json, "decode", counted)
    for read, source in (
        (read_annotations, path),
        (read_annotations, tmp_path),
        (labels_of, tmp_path),
    ):
        assert read(source).format == "coco"
    assert decoded == [path.stat().st_size] * 3
