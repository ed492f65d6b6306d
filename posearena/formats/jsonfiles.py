"""JSON files read into typed records, with errors that say which record is at fault."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from posearena.errors import InputError
from posearena.formats import seeming

MAX_BYTES = 8 * 2**30

# A string (perhaps a key, perhaps cut short), a whole list of numbers, or punctuation.
_TOKEN = re.compile(rb'"((?:[^"\\]|\\.)*+)"?(\s*:)?|\[[^][{}"]*+\]|[][{},]')
# All up to the next N that is outside a string.
_UP_TO_NAN = re.compile(rb'((?:[^"N]++|"(?:[^"\\]++|\\.)*+"?)*+)(NaN|N|$)', re.DOTALL)


def read_json(path: Path, type: Any = Any, strict: bool = True) -> Any:
    """Decode a file as `type`. Fields that `type` does not declare are skipped unparsed.

    Without `strict`, `"1.5"` passes for a number, `1.0` for an integer and `1` for true, and
    the `NaN` that Python writes is read as null.
    """
    return _decoded(_content(path), path, type, strict)


def read_json_lines(path: Path, type: Any) -> list[Any]:
    """Each line that is not blank, decoded as `read_json` does without `strict`."""
    lines = enumerate(_content(path).splitlines(), 1)
    return [_decoded(line, f"{path}: line {n}", type, False) for n, line in lines if line.strip()]


def _content(path: Path) -> bytes:
    """The file in UTF-8."""
    if path.is_dir():
        raise InputError(f"{path}: a file is needed, and this is {seeming.folder_kind(path)}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: JSON files are limited to {MAX_BYTES >> 30} GiB")
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if (encoding := json.detect_encoding(content)) != "utf-8":  # PowerShell writes UTF-16.
        with suppress(UnicodeDecodeError):  # It is no text then, and the parser will say so.
            return content.decode(encoding).encode()
    return content


def _decoded(content: bytes, path: Path | str, type: Any, strict: bool) -> Any:
    try:
        try:
            return msgspec.json.decode(content, type=type, strict=strict)
        except msgspec.DecodeError as error:
            if strict or isinstance(error, msgspec.ValidationError) or b"NaN" not in content:
                raise
        content = _without_nan(content)
        return msgspec.json.decode(content, type=type, strict=strict)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {_malformation(content, str(error))}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not in UTF-8; save it in that encoding") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None


def _without_nan(content: bytes) -> bytes:
    return _UP_TO_NAN.sub(lambda found: found[1] + found[2].replace(b"NaN", b"null"), content)


def _malformation(content: bytes, complaint: str) -> str:
    """Restate the parser's complaint, which gives at most a byte offset, for a person."""
    if not content or content.isspace():
        return "the file is empty"
    if "truncated" in complaint:
        return f"the file is cut short - at `{_record_at(content, len(content))}`"
    if not (position := re.search(r"\(byte (\d+)\)", complaint)):
        return complaint
    offset = int(position[1])
    if "trailing" in complaint and (kind := seeming.written_as(content)):
        return f"seems to be {kind}"
    if offset == 0:
        start = content[:20].decode(errors="replace")
        kind = seeming.written_as(content)
        return f"seems to be {kind}" if kind else f"begins with {start!r}, and JSON with {{ or ["
    if number := re.search(b"NaN|Infinity", content[offset - 1 : offset + 9]):
        complaint = f"{number[0].decode()} is not a usable number"
    return f"{complaint} - at `{_record_at(content, offset)}`"


def _record_at(content: bytes, offset: int) -> str:
    """The path to the value around a byte, such as `$.annotations[12].keypoints`."""
    steps: list[int | str] = []  # For each open container: an index in a list, or an object's key.
    for token in _TOKEN.finditer(content, 0, offset):
        if token[0] in (b"[", b"{"):
            steps.append(0 if token[0] == b"[" else "")
        elif not steps:
            break
        elif token[0] in (b"]", b"}"):
            steps.pop()
        elif token[2]:
            steps[-1] = "." + token[1].decode(errors="replace")
        elif token[0] == b"," and isinstance(steps[-1], int):
            steps[-1] += 1
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else step for step in steps)
