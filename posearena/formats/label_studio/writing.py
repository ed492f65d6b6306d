"""Labels as tasks for Label Studio to import, and the labelling interface that shows them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from posearena.files import json_list, write_bytes
from posearena.formats.exports import relative_paths
from posearena.formats.label_studio.reading import JOINTS_KEY
from posearena.formats.supplement import KEY, Supplement
from posearena.structures import Annotations


def write_tasks(path: Path, labels: Annotations) -> None:
    labels = labels.subset(labels.labelled_images)
    meta = {KEY: Supplement.of(labels).plain(), JOINTS_KEY: labels.skeleton.spelled}
    with json_list(path) as extend:
        for row, picture in enumerate(relative_paths(labels, path)):
            data = {"image": f"/data/local-files/?d={quote(picture)}"}
            annotation = {"result": list(_results(labels, row))}
            extend([{"data": data, "annotations": [annotation], "meta": meta}])


def _results(labels: Annotations, row: int) -> Iterator[dict[str, Any]]:
    """A box for each body, which is the parent of its points."""
    from posearena.formats.listed import listed_size  # Slow to import.

    size, people = listed_size(labels, row), labels.people_in(row)
    common = {"to_name": "image", "original_width": int(size[0]), "original_height": int(size[1])}
    people = people[~people.crowd]
    for n, corners in enumerate(100 * people.boxes.reshape(-1, 2, 2) / size):
        (x, y), (width, height) = corners[0].tolist(), (corners[1] - corners[0]).tolist()
        kind = labels.categories[0 if people.category is None else people.category[n]]
        value = {"x": x, "y": y, "width": width, "height": height, "rectanglelabels": [kind.name]}
        yield common | {
            "id": f"b{n}",
            "from_name": "box",
            "type": "rectanglelabels",
            "value": value,
        }
        for k, (x, y) in enumerate((100 * people.joints[n] / size).tolist()):
            if people.visibility[n, k]:
                name = labels.skeleton.spelled[k]
                value = {"x": x, "y": y, "width": 0.3, "keypointlabels": [name]}
                point = {"id": f"b{n}j{k}", "parentID": f"b{n}", "from_name": "joint"}
                yield common | point | {"type": "keypointlabels", "value": value}


def write_interface(path: Path, labels: Annotations) -> None:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    boxes = SubElement(view, "RectangleLabels", name="box", toName="image")
    for kind in labels.categories:
        SubElement(boxes, "Label", value=kind.name)
    points = SubElement(view, "KeyPointLabels", name="joint", toName="image")
    for index, joint in enumerate(labels.skeleton.spelled):
        SubElement(points, "Label", value=joint, model_index=str(index))
    indent(view)
    write_bytes(path, f"{tostring(view, 'unicode')}\n".encode())
