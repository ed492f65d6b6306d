"""Labels as "CVAT for images 1.1"."""

import json
from collections.abc import Iterator
from html import escape
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from posearena.files import atomic
from posearena.formats.exports import relative_paths
from posearena.formats.supplement import KEY, Supplement
from posearena.structures import Annotations, People

_BOX_LABEL = "box"
_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def write_labels(path: Path, labels: Annotations) -> None:
    from posearena.formats.listed import listed_size  # Slow to import.

    labels = labels.subset(labels.labelled_images)
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:

        def write(element: Element) -> None:
            indent(element, level=1)
            file.write(f"  {tostring(element, 'unicode')}\n")

        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n')
        file.write("  <version>1.1</version>\n")
        write(_meta(labels, path.stem))
        for row, name in enumerate(relative_paths(labels, path)):
            # CVAT knows a picture by its path within the upload.
            name = name.removeprefix(f"images/{path.stem}/")
            width, height = map(str, listed_size(labels, row).tolist())
            image = Element("image", id=str(row), name=name, width=width, height=height)
            people = labels.people_in(row)
            image.extend(_shapes(people[people.posed], labels))
            write(image)
        file.write("</annotations>\n")


def _with_texts(parent: Element, tag: str, /, **texts: object) -> Element:
    element = SubElement(parent, tag)
    for name, text in texts.items():
        SubElement(element, name).text = str(text)
    return element


def _meta(labels: Annotations, name: str) -> Element:
    meta = Element("meta")
    task = _with_texts(meta, "task", name=name, size=len(labels), mode="annotation")
    listed = SubElement(task, "labels")
    for kind in labels.categories:
        _with_texts(listed, "label", name=kind.name, type="skeleton", svg=_drawing(labels))
        for joint in labels.skeleton.spelled:
            _with_texts(listed, "label", name=joint, type="points", parent=kind.name)
    if _own_boxes(labels.people[labels.people.posed]).any():
        _with_texts(listed, "label", name=_BOX_LABEL, type="rectangle")
    SubElement(meta, KEY).text = json.dumps(Supplement.of(labels).plain(), ensure_ascii=False)
    return meta


def _drawing(labels: Annotations) -> str:
    """What CVAT shows of a new skeleton: the most fully labelled body, in a square of 100."""
    skeleton, people = labels.skeleton, labels.people
    angles = np.linspace(0, 2 * np.pi, len(skeleton), endpoint=False)
    places = 50 + 45 * np.column_stack([np.sin(angles), -np.cos(angles)])
    if len(people):
        fullest = people[[int(np.count_nonzero(people.visibility, axis=1).argmax())]]
        known, span = fullest.visibility[0] > 0, fullest.spans[0]
        scale = 80 / max(np.nan_to_num(span[2:] - span[:2]).max(), 1)
        places[known] = 10 + (fullest.joints[0, known] - span[:2]) * scale
    x, y = places.round(1).T.tolist()
    lines = [
        f'<line x1="{x[a]}" y1="{y[a]}" x2="{x[b]}" y2="{y[b]}" data-type="edge" '
        f'data-node-from="{a + 1}" data-node-to="{b + 1}"></line>'
        for a, b in skeleton.limb_ends.tolist()
    ]
    circles = [
        f'<circle r="0.75" cx="{x[n]}" cy="{y[n]}" data-type="element node" '
        f'data-element-id="{n + 1}" data-node-id="{n + 1}" data-label-name="{escape(joint)}">'
        "</circle>"
        for n, joint in enumerate(skeleton.spelled)
    ]
    return "\n".join(lines + circles)


def _own_boxes(people: People) -> np.ndarray:
    """(N,) which boxes say more than the joints do."""
    return (abs(people.boxes - people.spans) > 1e-3).any(axis=1)


def _shapes(people: People, labels: Annotations) -> Iterator[Element]:
    """A skeleton for each body, grouped with its box."""
    spans = people.spans
    for row, boxed in enumerate(_own_boxes(people)):
        kind = labels.categories[0 if people.category is None else people.category[row]]
        common = {"source": "file", "z_order": "0"} | ({"group_id": str(row + 1)} if boxed else {})
        skeleton = Element("skeleton", {"label": kind.name} | common)
        for name, joint, flag in zip(
            labels.skeleton.spelled,
            people.joints[row],
            people.visibility[row].tolist(),
            strict=True,
        ):
            # CVAT wants a place even for a joint that is switched off.
            place = ",".join(map(_number, joint if flag else spans[row, :2]))
            flags = {"outside": str(int(flag == 0)), "occluded": str(int(flag == 1))}
            SubElement(skeleton, "points", {"label": name} | flags | {"points": place})
        yield skeleton
        if boxed:
            corners = dict(zip(_CORNERS, map(_number, people.boxes[row]), strict=True))
            yield Element("box", {"label": _BOX_LABEL, "occluded": "0"} | corners | common)


def _number(value: float) -> str:
    return str(round(float(value), 4))
