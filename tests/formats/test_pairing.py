"""Results meet the pictures that they were made for."""

import pytest

from posearena.errors import InputError
from posearena.formats import read_split
from posearena.metrics import evaluate
from tests.formats.animals import labels, results, scored
from tests.formats.coco_files import save


def named(truth, spell=str):
    """Exact results with their pictures' names, and with ids that are other pictures'."""
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    return [
        result
        | {"image_id": 101 - result["image_id"], "file_name": spell(names[result["image_id"]])}
        for result in results(truth)
    ]


@pytest.mark.parametrize(
    "spell", [str, "C:\\frames\\{}".format, lambda name: name.replace(".png", ".jpg")]
)
def test_a_file_name_outweighs_an_id(tmp_path, spell):
    truth = labels()
    assert scored(tmp_path, truth, named(truth, spell)).metrics["ap"] == pytest.approx(100)


def test_results_for_other_pictures_are_refused_although_their_ids_are_listed(tmp_path):
    truth = labels()
    with pytest.raises(InputError, match=r"for image 'other_tank0\.png', which the annotations"):
        scored(tmp_path, truth, named(truth, "other_{}".format))


def test_a_name_in_two_folders_needs_a_true_id(tmp_path):
    truth = labels()
    for image in truth["images"]:
        image["file_name"] = f"day{image['id']}/frame.png"
    found = [result | {"file_name": "frame.png"} for result in results(truth)]
    assert scored(tmp_path, truth, found).metrics["ap"] == pytest.approx(100)
    with pytest.raises(InputError, match=r"2 of the annotations' pictures could be its 'frame"):
        scored(tmp_path, truth, [result | {"image_id": 50} for result in found[6:]])
    in_folders = named(truth, "/mnt/{}".format)
    assert scored(tmp_path, truth, in_folders).metrics["ap"] == pytest.approx(100)
    with pytest.raises(InputError, match="do not list"):
        scored(tmp_path, truth, named(truth, lambda name: name.replace("day", "night")))


def test_ids_that_are_really_file_names_are_refused_and_true_ones_are_not(tmp_path):
    truth = labels()
    for image in truth["images"]:
        image["file_name"] = f"{101 - image['id']:06}.png"
    assert scored(tmp_path, truth, results(truth)).metrics["ap"] == pytest.approx(100)
    by_stem = [result | {"image_id": 101 - result["image_id"]} for result in results(truth)]
    with pytest.raises(InputError, match="numbers in the pictures' file names"):
        scored(tmp_path, truth, by_stem)


def test_an_unsplit_export_takes_results_for_all_its_pictures(tmp_path):
    truth = labels(pictures=20)
    save(tmp_path / "export/_annotations.coco.json", truth)
    scores = evaluate(tmp_path / "export", save(tmp_path / "export/val.json", results(truth)))
    assert scores.metrics["ap"] == pytest.approx(100) and "2 of their pictures" in scores.notes[0]


def test_one_splits_folder_is_scored_whole(tmp_path):
    truth = labels(pictures=20)
    for split in "train", "valid":
        save(tmp_path / split / "_annotations.coco.json", truth)
    half = save(tmp_path / "r.json", results(truth)[:60])
    assert evaluate(tmp_path / "valid", half).metrics["ar"] == pytest.approx(50)
    assert len(read_split(tmp_path / "train", "train")) == 18
