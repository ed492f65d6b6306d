"""The records of COCO results: a list, or a COCO file whose annotations all have a score."""

from pathlib import Path

import msgspec

from posearena.errors import InputError
from posearena.formats.coco_records import Image, Result
from posearena.formats.probe import Probe


class _Scored(msgspec.Struct):
    annotations: list[Result]
    images: list[Image] = []


def are_listed(probe: Probe) -> bool:
    if probe.opening == "[":
        return not probe.keys or bool(probe.keys & {"image_id", "keypoints", "score"})
    scored = probe.fit(_Scored)
    return scored is not None and any(each.score is not None for each in scored.annotations)


def read_listed(path: Path) -> list[Result]:
    if not are_listed(probe := Probe(path)):
        raise InputError(f"{path}: {why_not_results(probe)}")
    if probe.opening == "[":
        return probe.json(list[Result])
    scored = probe.json(_Scored)
    names = {str(image.id): image.file_name for image in scored.images}
    for record in scored.annotations:
        record.file_name = names.get(str(record.image_id)) or record.file_name
    return scored.annotations


def why_not_results(probe: Probe) -> str:
    return f"{probe.description}. docs/formats/results.md lists the results that can be scored"
