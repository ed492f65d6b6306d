"""What is none of the formats is named for what it seems to be."""

import io
import pickle
import zipfile

import numpy as np
import pytest
from PIL import Image

from posearena.errors import InputError
from posearena.formats import read_split
from posearena.metrics import evaluate
from tests.formats.animals import labels, results
from tests.formats.coco_files import save


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


def saved(write):
    write(content := io.BytesIO())
    return content.getvalue()


PICTURE = saved(lambda file: Image.new("RGB", (8, 8)).save(file, "jpeg"))
FILES = [
    ("a.jpg", PICTURE, "a picture"),
    ("a.json", PICTURE, "a picture"),
    ("a.mp4", b"\0\0\0\x18ftypmp42", "a video"),
    ("a.zip", zipped("labels.json"), "a zip archive"),
    ("a.pt", zipped("archive/data.pkl"), "checkpoint"),
    ("a.xlsx", zipped("xl/workbook.xml"), "a spreadsheet"),
    ("a.pkl", pickle.dumps([1]), "pickle"),
    ("a.npy", saved(lambda file: np.save(file, [1])), "a NumPy array"),
    ("a.xml", b"<annotation><object/></annotation>", "Pascal VOC"),
    ("a.json", b'{"version": "5.2", "shapes": []}', "LabelMe"),
    ("a.json", b'{"a": 1}\n{"a": 2}\n', "JSON Lines"),
    ("a.csv", b"name;x;y\na;1;2\n", "a plain table, with the columns 'name', 'x', 'y'"),
    ("a.slp", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ("set/images/a.jpg", PICTURE, "a folder of pictures and nothing else"),
    ("set/a.xml", b"<annotation/>", "a.xml, which is Pascal VOC"),
]


@pytest.mark.parametrize(("name", "content", "kind"), FILES, ids=[name for name, *_ in FILES])
def test_it_is_described_as_labels_and_as_results(tmp_path, name, content, kind):
    truth, path = save(tmp_path / "t.json", labels()), tmp_path / name.partition("/")[0]
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(content)
    for paths in (path, truth), (truth, path):
        with pytest.raises(InputError, match=f"{path.name}: .*{kind}"):
            evaluate(*paths)
    with pytest.raises(InputError, match=kind):
        read_split(path, "train")


def test_swapped_arguments_are_told(tmp_path, cli):
    truth = save(tmp_path / "t.json", labels())
    found = save(tmp_path / "r.json", results(labels()))
    said = cli("evaluate", found, truth, fails=True).stderr
    assert "r.json: holds COCO results" in said and "the labels first" in said
    save(tmp_path / "out/a_keypoints.json", {"people": []})
    with pytest.raises(InputError, match="out: holds openpose results"):
        evaluate(tmp_path / "out", truth)
