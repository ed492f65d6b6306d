"""A project's folders: its `config.yaml`, and which file holds the labels of each video."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from posearena.errors import InputError, naming
from posearena.formats.dlc.tables import Table
from posearena.formats.results.paths import split_path, stem_of
from posearena.formats.supplement import KEY, Supplement
from posearena.gaps import attempt

CONFIG = "config.yaml"
LABELLED = "labeled-data"
COLLECTED = "CollectedData"
SUPPLEMENT = f"{KEY}.yaml"  # DeepLabCut refuses a key of ours in its own file.

_SAME_PIXELS = 0.01  # A spreadsheet rounds what it saves.


class _Config(msgspec.Struct):
    scorer: Any = None
    video_sets: dict[Any, Any] | None = None
    bodyparts: list[Any] | str | None = None
    multianimalbodyparts: list[Any] | None = None
    skeleton: list[list[Any] | None] | None = None


@dataclass(frozen=True)
class Project:
    """What a project's own files say. A table that lies in no project has the defaults.

    Attributes:
        videos: Their names, which are those of their folders of labels.
    """

    scorer: str
    videos: set[str]
    parts: list[str]
    limbs: list[tuple[str, str]]
    supplement: Supplement

    @classmethod
    def around(cls, folder: Path) -> Self:
        """That of a folder within `labeled-data`."""
        own = project_folder(folder)
        with naming(own / CONFIG):
            try:
                plain = _yaml(own / CONFIG) if is_config(own / CONFIG) else {}
                config = msgspec.convert(plain, _Config)
            except msgspec.ValidationError as error:
                raise InputError(str(error)) from None
        with naming(own / SUPPLEMENT):
            supplement = Supplement.parse(_yaml(own / SUPPLEMENT))
        parts = config.bodyparts if isinstance(config.bodyparts, list) else None
        return cls(
            str(config.scorer),
            {stem_of(split_path(str(video))[0]) for video in config.video_sets or ()},
            list(map(str, parts or config.multianimalbodyparts or ())),
            [limb for chain in config.skeleton or () for limb in pairwise(map(str, chain or ()))],
            supplement,
        )

    def table_of(self, folder: Path, notes: list[str]) -> tuple[Path, Table]:
        """The project's own scorer's labels. DeepLabCut trains on the H5, so that comes first."""
        files = collected_in(folder)
        stems = sorted({path.stem for path in files})
        stem = own if (own := f"{COLLECTED}_{self.scorer}") in stems else stems[0]
        if stems[1:] and stem != own:
            raise InputError(
                f"{folder} has both {stems[0]} and {stems[1]}, and no config.yaml names one of "
                "them as its `scorer`. Give the file to use"
            )
        if stems[1:]:
            notes.append(f"In {folder.name}, only the labels of the scorer {self.scorer} are read.")
        *others, path = (each for each in files if each.stem == stem)
        if not others:
            return path, Table.read(path)
        if isinstance(table := attempt(Table.read, path), InputError):
            notes.append(f"{others[0].name} is read in place of {table}")
            return others[0], Table.read(others[0])
        if isinstance(copy := attempt(Table.read, others[0]), InputError) or _differ(table, copy):
            notes.append(
                f"In {folder.name}, {others[0].name} differs from {path.name}. The H5 is read, as "
                "DeepLabCut does; its `convertcsv2h5` brings corrections over from the CSV."
            )
        return path, table


def project_folder(folder: Path) -> Path:
    """What the paths in a folder's tables start from."""
    within = folder if folder.parent.name == LABELLED else folder.resolve()
    return within.parent.parent if within.parent.name == LABELLED else folder


def is_config(path: Path) -> bool:
    if path.suffix.lower() not in (".yaml", ".yml") or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(2**20)
    return b"video_sets" in start and b"bodyparts" in start


def collected_in(folder: Path) -> list[Path]:
    """Its tables of labels, each H5 after its CSV."""
    return sorted(path for end in ("csv", "h5") for path in folder.glob(f"{COLLECTED}*.{end}"))


def labelled_folders(path: Path) -> list[Path]:
    """Those of a project, of its `labeled-data`, or of one video."""
    within = path / LABELLED if (path / LABELLED).is_dir() else path
    if collected_in(path) or not (within != path or path.resolve().name == LABELLED):
        return [path] if collected_in(path) else []
    return list(filter(collected_in, sorted(within.glob("[!.]*/"))))


def _yaml(path: Path) -> Any:
    import yaml  # It is slow to import.

    from posearena.yamltext import load_yaml

    try:
        return load_yaml(path.read_bytes()) if path.is_file() else None
    except yaml.YAMLError as error:
        raise InputError(f"cannot be read as YAML: {error}") from None


def _differ(one: Table, other: Table) -> bool:
    if (one.rows, one.parts, one.values.shape) != (other.rows, other.parts, other.values.shape):
        return True
    return not np.allclose(one.values, other.values, 0, _SAME_PIXELS, equal_nan=True)
