"""The tasks of a Label Studio export, JSON or JSON-MIN, each with the annotation that counts."""

import re
from typing import Any, NamedTuple

import msgspec

from posearena.errors import InputError, naming
from posearena.formats.probe import Probe
from posearena.wording import counted

_PICTURE = re.compile(r"\.(jpe?g|png|bmp|tiff?|webp)([?&#]|$)", re.IGNORECASE)


class Value(msgspec.Struct):
    """In percent of the picture. A box turns about its top left corner, by degrees."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    keypointlabels: list[str] = []
    rectanglelabels: list[str] = []
    labels: list[str] = []


class Result(msgspec.Struct):
    """A region, something more about the region of that `id`, or a relation between two."""

    id: str | int | None = None
    type: str = ""
    value: Value = msgspec.field(default_factory=Value)
    parent: str | int | None = msgspec.field(default=None, name="parentID")
    from_id: str | int | None = None
    to_id: str | int | None = None
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(msgspec.Struct):
    result: list[Result] | None = None
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # As versions before 1.0 call them.
    meta: dict[str, Any] | None = None


class Task(NamedTuple):
    """`picture` is its address on the server, and `meta` what a program has noted."""

    picture: str
    results: list[Result]
    meta: dict[str, Any]


def read_tasks(probe: Probe, notes: list[str]) -> list[Task]:
    """One for each annotated picture. Predictions and drafts are not labels."""
    is_full = "data" in probe.keys and "annotation_id" not in probe.keys
    listed = probe.json(list[_Task] if is_full else list[dict[str, Any]])
    annotations: dict[str, list[_Annotation]] = {}
    metas = {}
    for number, entry in enumerate(listed):
        with naming(f"{probe.path}: `$[{number}]`"):
            task = entry if is_full else _from_minimal(entry)
            picture = _picture(task.data)
        submitted = [each for each in task.annotations + task.completions if not each.was_cancelled]
        annotations.setdefault(picture, []).extend(submitted)
        metas[picture] = task.meta or {}
    if bare := sum(not each for each in annotations.values()):
        notes.append(
            counted(bare, "picture", "was|were skipped or never annotated, and is|are left out.")
        )
    if several := sum(len(each) > 1 for each in annotations.values()):
        notes.append(
            counted(several, "picture", "has|have several annotations.")
            + " The one that is marked as ground truth counts, or else the latest."
        )
    return [
        Task(picture, max(reversed(each), key=_precedence).result or [], metas[picture])
        for picture, each in annotations.items()
        if each
    ]


def _precedence(annotation: _Annotation) -> tuple[bool, str]:
    return bool(annotation.ground_truth), annotation.updated_at or ""


def _picture(data: dict[str, Any]) -> str:
    """Its key is the project's own choice."""
    texts = {key: value for key, value in data.items() if isinstance(value, str) and value}
    for key in "image", "img":
        if key in texts:
            return texts[key]
    pictures = set(filter(_PICTURE.search, texts.values()))
    if len(pictures) != 1:
        raise InputError(
            f"this Label Studio task names {len(pictures)} pictures, where one is needed"
        )
    return pictures.pop()


def _from_minimal(row: dict[str, Any]) -> _Task:
    """JSON-MIN has a row for each annotation, with each tool's values under the tool's name."""
    values = [each for v in row.values() if isinstance(v, list) for each in v]
    results = [
        value | {"value": value, "type": "rectangle" if "height" in value else "keypoint"}
        for value in values
        if isinstance(value, dict) and "x" in value
    ]
    annotation = {"result": results, "updated_at": row.get("updated_at")}
    annotated = results or row.get("annotation_id")
    try:
        task = {"data": row, "annotations": [annotation] if annotated else []}
        return msgspec.convert(task, _Task, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
