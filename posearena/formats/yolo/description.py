"""What a YOLO dataset says of itself: in its YAML or, from Label Studio, in `notes.json`."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from posearena.errors import InputError, naming
from posearena.formats.jsonfiles import read_json
from posearena.formats.records import read_lines
from posearena.formats.supplement import KEY, Supplement

SUFFIXES = (".yaml", ".yml")
MAX_JOINTS, MAX_CLASSES = 2000, 100_000

_OPENING_BYTES = 2**20
_USUAL_STEMS = ("data", "dataset")
_Names = list[Any] | dict[Any, Any]


class _Fields(msgspec.Struct):
    path: str | None = None
    names: _Names | str | None = None
    nc: Annotated[int, msgspec.Meta(ge=0, le=MAX_CLASSES)] | None = None
    kpt_shape: tuple[Annotated[int, msgspec.Meta(ge=1, le=MAX_JOINTS)], Literal[2, 3]] | None = None
    kpt_names: _Names | None = None
    kpt_oks_sigmas: list[float] | None = None
    flip_idx: list[int] | None = None


class _Category(msgspec.Struct):
    id: int
    name: str
    keypoints: list[str] = []


class _Notes(msgspec.Struct):
    categories: list[_Category] = []


@dataclass(frozen=True)
class Description:
    """Whatever is empty is not stated.

    Attributes:
        source: The YAML, or the folder of a dataset that has none.
        root: The YAML's `path`.
        entries: All of its keys, among which are the splits.
        shape: The number of joints, and of values for each.
        joints: Their names, for each class.
    """

    source: Path
    root: str = ""
    entries: dict[str, Any] = field(default_factory=dict)
    classes: dict[int, str] = field(default_factory=dict)
    shape: tuple[int, int] | None = None
    joints: dict[int, list[str]] = field(default_factory=dict)
    sigmas: list[float] | None = None
    mirror: list[int] | None = None
    supplement: Supplement = field(default_factory=Supplement)
    notes: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent


def _has_key(path: Path, keys: bytes) -> bool:
    with path.open("rb") as file:
        text = file.read(_OPENING_BYTES).replace(b"\0", b"")  # PowerShell writes UTF-16.
    return re.search(rb"""(?<![\w-])(%s)["']? *:""" % keys, text) is not None


def is_description(path: Path) -> bool:
    """Judged without parsing, so that another tool's YAML is never an error here."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    # A network's YAML has `nc` and `kpt_shape` too.
    return _has_key(path, b"kpt_shape|names|nc") and not _has_key(path, b"backbone")


def has_poses(path: Path) -> bool:
    return _has_key(path, b"kpt_shape")


def descriptions_in(folder: Path) -> list[Path]:
    """Those that are likeliest to be the dataset's own."""
    found = list(filter(is_description, sorted(folder.glob("[!.]*.[yY]*"))))
    found = list(filter(has_poses, found)) or found
    return [path for path in found if path.stem in (*_USUAL_STEMS, folder.name)] or found


def read_description(source: Path) -> Description:
    """Of a YAML, or of a folder that has none. A `download` script is never looked at."""
    if source.is_dir():
        return _of_label_studio(source)
    import yaml  # Slow to import.

    from posearena.yamltext import MAX_BYTES, load_yaml

    with naming(source), source.open("rb") as file:
        try:
            content = load_yaml(file.read(MAX_BYTES + 1))
            fields = msgspec.convert(content, _Fields, strict=False)
        except (yaml.YAMLError, msgspec.ValidationError) as error:
            raise InputError(str(error)) from None
        names = [fields.names] if isinstance(fields.names, str) else fields.names
        classes = _by_class(names or [f"class_{n}" for n in range(fields.nc or 0)], "names")
        return Description(
            source,
            fields.path or "",
            {str(key): value for key, value in content.items()},
            {n: f"class_{n}" if name is None else str(name) for n, name in classes.items()},
            fields.kpt_shape,
            _joint_names(fields.kpt_names or {}, classes),
            fields.kpt_oks_sigmas or None,
            fields.flip_idx or None,
            Supplement.parse(content.get(KEY)),
        )


def _by_class(values: _Names, key: str) -> dict[int, Any]:
    if isinstance(values, list):
        return dict(enumerate(values))
    if odd := [each for each in values if not re.fullmatch("[0-9]{1,9}", str(each))]:
        raise InputError(f"`{key}` has the key {odd[0]!r}, where a class's number belongs")
    return dict(sorted((int(number), value) for number, value in values.items()))


def _joint_names(listed: _Names, classes: dict[int, Any]) -> dict[int, list[str]]:
    """Ultralytics has a list for each class's number. People also write one list for all."""
    values = list(listed.values()) if isinstance(listed, dict) else listed
    if values and not any(isinstance(each, list | dict) for each in values):
        listed = {min(classes, default=0): list(_by_class(listed, "kpt_names").values())}
    elif isinstance(listed, dict):
        numbers = {str(name): number for number, name in classes.items()}
        listed = {
            key if key in classes else numbers.get(key, key): names for key, names in listed.items()
        }
    lists = _by_class(listed, "kpt_names")
    if not all(isinstance(names, list) for names in lists.values()):
        raise InputError("`kpt_names` needs a list of joints for each class")
    return {number: list(map(str, names)) for number, names in lists.items() if names}


def _of_label_studio(folder: Path) -> Description:
    description = Description(folder)
    if (path := folder / "classes.txt").is_file():
        description = replace(description, classes={n - 1: name for n, name in read_lines(path)})
    if (path := folder / "notes.json").is_file():
        categories = read_json(path, _Notes).categories
        if joints := {each.id: each.keypoints for each in categories if each.keypoints}:
            note = (
                "The joints are named in the order of notes.json, which is right if their "
                "`model_index` in Label Studio counts up from 0."
            )
            return replace(description, joints=joints, notes=(note,))
    return description
