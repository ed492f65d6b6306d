"""A small COCO dataset with pictures, and what must survive its way through a labelling tool."""

import numpy as np
from PIL import Image

from posearena.formats import read_annotations
from tests.formats import animals
from tests.formats.coco_files import save


def picture(path, size=(200, 100), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size).save(path, **options)
    return path


def varied_labels(folder):
    """Two categories, hidden and unlabelled joints, drawn boxes, and a picture of background."""
    content = animals.labels(bodies=3, pictures=3)
    content["categories"][0]["sigmas"] = [0.03, 0.05, 0.05, 0.1]
    content["categories"].append(content["categories"][0] | {"id": 2, "name": "<eel & co>"})
    content["annotations"] = bodies = content["annotations"][:6]
    for n, body in enumerate(bodies):
        body["category_id"] = 1 + n % 2
        body["bbox"] = np.add(body["bbox"], [-5, -6, 11, 14]).tolist()
        body["area"] = 3000
    bodies[0]["keypoints"][5] = 1
    bodies[1]["keypoints"][:3] = [0, 0, 0]
    for image in content["images"]:
        picture(folder / image["file_name"], (animals.WIDTH, animals.HEIGHT), compress_level=1)
    return read_annotations(save(folder / "labels.json", content))


def assert_same(found, labels, hidden=True):
    def kinds(table):
        return [table.categories[n].name for n in table.people.category]

    assert found.skeleton == labels.skeleton
    assert kinds(found) == kinds(labels)
    assert found.images.files.tolist() == labels.images.files.tolist()
    assert all(found.path(row).is_file() for row in range(len(found)))
    np.testing.assert_array_equal(found.images.sizes[:2], labels.images.sizes[:2])
    for name in "image", "labelled_joints", "boxes", "areas", *["visibility"] * hidden:
        ours, theirs = (getattr(table.people, name) for table in (found, labels))
        np.testing.assert_allclose(ours, theirs, atol=1e-9, rtol=0, err_msg=name)
