"""A look into a file, which all formats share, so that recognising it decodes nothing twice."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from posearena.errors import InputError
from posearena.formats import seeming
from posearena.formats.coco_records import Dataset
from posearena.formats.jsonfiles import read_json
from posearena.formats.matfiles import MatFile, variables_in
from posearena.gaps import attempt

_Fields = dict[str, msgspec.Raw]
_OPENING_BYTES = 2**15


class Probe:
    """A file or folder. What is decoded of it is kept for as long as the probe lives.

    Attributes:
        suffix: A file's ending in lower case, or nothing for a folder.
        category: The one kind of body that is asked for. A reader needs it only to choose among
            skeletons, with `kinds.chosen_kinds`.
    """

    def __init__(self, path: Path, category: str | None = None) -> None:
        self.path, self.category = path, category
        self.suffix = "" if path.is_dir() else path.suffix.lower()
        self._decoded: dict[Any, Any] = {}
        self._within: dict[Path, Probe] = {}

    def at(self, path: Path) -> "Probe":
        """The one probe of a path within this folder, or beside this file."""
        if path.absolute() == self.path.absolute():
            return self
        return self._within.setdefault(path, Probe(path, self.category))

    @cached_property
    def start(self) -> str:
        """The first few pages as text, from the first character that is not blank."""
        if not self.path.is_file():
            return ""
        with self.path.open("rb") as file:
            start = file.read(_OPENING_BYTES)
        return start.decode(json.detect_encoding(start), "replace").lstrip()

    @property
    def opening(self) -> str:
        """The first character of `start`: `{` or `[` in JSON. A folder has none."""
        return self.start[:1]

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys of a JSON object, or of a JSON list's first record. Other files have none.

        A file that has COCO's lists shows just those, since finding any other key would take a
        second pass over what may be gigabytes. Malformed JSON raises an InputError.
        """
        if self.opening == "{":
            return frozenset(Dataset.__struct_fields__ if self.fit(Dataset) else self.json(_Fields))
        if self.opening != "[":
            return frozenset()
        try:  # A list of results is long, and its reader has its own way through it.
            first = json.JSONDecoder().raw_decode(self.start[1:].lstrip())[0]
        except (ValueError, RecursionError):
            records = self.json(list[msgspec.Raw])
            first = bytes(records[0]) if records else b""
            first = first[:1] == b"{" and msgspec.json.decode(first, type=_Fields)
        return frozenset(first if isinstance(first, dict) else ())

    def json(self, type: Any = Any) -> Any:
        """The file decoded as `type`, with numbers as text allowed. An InputError names a fault."""
        if isinstance(decoded := self._attempt(type), InputError):
            raise decoded
        return decoded

    def fit[T](self, type: type[T]) -> T | None:
        """The file decoded as `type`, or None if it is anything else."""
        decoded = self._attempt(type) if self.opening in ("{", "[") else None
        return None if isinstance(decoded, InputError) else decoded

    def _attempt(self, type: Any) -> Any:
        if type not in self._decoded:
            self._decoded[type] = attempt(read_json, self.path, type, False)
        return self._decoded[type]

    @property
    def description(self) -> str:
        """What it seems to be, for a message. Malformed JSON raises an InputError."""
        if self.path.is_dir():
            return f"seems to be {seeming.folder_kind(self.path)}"
        if not self.opening:
            return "the file is empty"
        kind = seeming.file_kind(self.path)
        if not kind and self.opening in "[{":
            kind = "a JSON object" if self.opening == "{" else "a JSON list"
            if held := ", ".join(sorted(self.keys)[:8]):
                kind += f" that has {'records with ' * (self.opening == '[')}{held}"
        elif self.variables:
            kind = f"{kind}. It has {', '.join(sorted(self.variables)[:8])}"
        return f"seems to be {kind}" if kind else f"begins with {self.start[:30]!r}"

    @cached_property
    def mat(self) -> MatFile:
        return MatFile(self.path)

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names of a `.mat` file's variables, from their headers. Other files have none."""
        return frozenset(variables_in(self.path) if self.suffix == ".mat" else ())

    def fields(self, variable: str) -> tuple[str, ...]:
        """Those of a struct in a `.mat` file, or none."""
        has_it = variable in self.variables
        return (has_it and self.mat.variables[variable].dtype.names) or ()
