"""The formats that `data convert` and `data suggest` can write."""

from pathlib import Path

from posearena.errors import InputError
from posearena.formats import FORMATS
from posearena.formats.base import Format

LABEL_FORMATS = {format.name: format for format in FORMATS if format.holds is not None}


def label_format(name: str | None, path: Path) -> Format:
    """The one that is named, or else the last of that ending: `.json` is COCO's."""
    if name is None:
        ending = path.suffix.lower()
        name = next((n for n, f in reversed(LABEL_FORMATS.items()) if ending in f.suffixes), None)
    if name not in LABEL_FORMATS:
        given = "say which labels to write: " if name is None else f"{name!r} is no such name: "
        raise InputError(f"{given}--format is one of {', '.join(sorted(LABEL_FORMATS))}")
    LABEL_FORMATS[name].require_libraries()
    return LABEL_FORMATS[name]
