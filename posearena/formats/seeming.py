"""What a file or folder seems to be, when it is not what was asked for."""

import csv
import json
import re
from collections import Counter
from itertools import islice
from pathlib import Path

_START_BYTES = 4096
_MOST_LISTED = 2000  # Files of a folder.
LFS_OPENING = "version https://git-lfs"
LFS_POINTER = "a Git LFS pointer to a file that is not downloaded yet; run `git lfs pull`"
_PICTURE, _VIDEO = "a picture", "a video"
_MODEL = "a model's checkpoint; `posearena predict` gives its results"
_PICKLE = "a Python pickle, which is never opened, since it could run code"
_SHEET = "a spreadsheet"
# The first that matches a file's opening bytes says what it is.
_SIGNATURES = {
    LFS_OPENING.encode(): LFS_POINTER,
    rb"\xff\xd8\xff|\x89PNG|GIF8|BM....\0\0\0\0|II\*\0|MM\0\*": _PICTURE,
    rb"RIFF....WEBP|....ftyp(hei|avif)": _PICTURE,
    rb"....(ftyp|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3|\0\0\x01[\xba\xb3]|0&\xb2u": _VIDEO,
    rb"PK.{28}[^/]{0,200}/data\.pkl": _MODEL,
    rb"PK.*(xl/|opendocument\.spreadsheet)|\xd0\xcf\x11\xe0": _SHEET,
    rb"\x93NUMPY|PK.{28}\w+\.npy": "a NumPy array, which does not say what its numbers mean",
    rb"PK[\x03\x05]": "a zip archive; unpack it, and give the folder",
    rb"\x1f\x8b|BZh[1-9]|\xfd7zXZ|7z\xbc\xaf|Rar!|.{257}ustar": "an archive; unpack it first",
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"\x89HDF": "an HDF5 file, but none of SLEAP's or DeepLabCut's that is read here",
    rb"MATLAB \d": "a MATLAB file of no benchmark that is read here",
    rb"%PDF": "a PDF document",
}
_TEXTS = {
    r"(?i)<!doctype html|<html": "a web page, perhaps saved in place of a download",
    r"(<\?xml[^>]*>\s*)?<annotation[\s/>]": "Pascal VOC XML, which has boxes and no skeletons",
    r"<[?!A-Za-z]": "XML, but not CVAT's",
    r'\{.*"shapes"\s*:': "LabelMe JSON, whose points belong to no skeleton; convert it to COCO",
    r'\{.*"(_via_\w+|regions)"\s*:': "VGG Image Annotator JSON, which has no skeletons",
    r"\{[^\n]*\}\s*\n\s*\{": "JSON Lines, with a record on each line",
    r"(\d+( +-?[\d.e-]+){4,}\s*(\n|$))+": "one picture's YOLO labels; give the dataset's data.yaml",
    r"((#[^\n]*)?\n)*[\w-]+:( |\r?\n)": "YAML, but not a dataset's",
}
_BY_ENDING = {
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"), _PICTURE),
    **dict.fromkeys((".mp4", ".mov", ".avi", ".mkv", ".mts"), _VIDEO),
    **dict.fromkeys((".ckpt", ".pt", ".pth", ".onnx", ".safetensors"), _MODEL),
    **dict.fromkeys((".pkl", ".pickle"), _PICKLE),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), _SHEET),
}


def signed_as(start: bytes) -> str | None:
    """What a file's first bytes show it to be, if they are a signature."""
    start = start[:_START_BYTES]
    return next((kind for s, kind in _SIGNATURES.items() if re.match(s, start, re.DOTALL)), None)


def written_as(start: bytes) -> str | None:
    """`signed_as`, or else the kind of text."""
    if kind := signed_as(start):
        return kind
    text = start[:_START_BYTES].decode(json.detect_encoding(start), "replace").lstrip()
    if kind := next((kind for s, kind in _TEXTS.items() if re.match(s, text, re.DOTALL)), None):
        return kind
    if text[:1] in "[{" or "\0" in text:
        return None
    tables = (list(csv.reader(text.splitlines()[:2], delimiter=each)) for each in ",;\t")
    header, *rows = max(tables, key=lambda table: len(table[0]))
    if len(header) > 1 and rows and len(rows[0]) == len(header):
        return f"a plain table, with the columns {', '.join(map(repr, header[:6]))}"
    return None


def file_kind(path: Path) -> str | None:
    with path.open("rb") as file:
        return written_as(file.read(_START_BYTES)) or _BY_ENDING.get(path.suffix.lower())


def is_media(path: Path) -> bool:
    return _BY_ENDING.get(path.suffix.lower()) in (_PICTURE, _VIDEO)


def visible_files(folder: Path) -> list[Path]:
    """Some of those in it, and in its folders."""
    levels = (islice(folder.glob("[!.]*/" * depth + "[!.]*"), _MOST_LISTED) for depth in range(3))
    return [path for level in levels for path in sorted(level) if path.is_file()]


def folder_kind(folder: Path) -> str:
    """By its pictures or videos, if most files are those, and by the commonest of the others."""
    if not (files := visible_files(folder)):
        return "an empty folder"
    if any(file.name == "model.ckpt" for file in files):
        return "a model's folder; `posearena predict` gives its results"
    others = [file for file in files if not is_media(file)]
    what = "files"
    if 2 * len(others) < len(files):
        media = _BY_ENDING[next(filter(is_media, files)).suffix.lower()]
        what = "videos" if media == _VIDEO else "pictures"
        if not others:
            return f"a folder of {what} and nothing else"
        what += ", with a few files"
    [(ending, _)] = Counter(file.suffix for file in others).most_common(1)
    example = next(file for file in others if file.suffix == ending)
    kind, name = file_kind(example), example.relative_to(folder)
    return f"a folder of {what} such as {name}" + (f", which is {kind}" if kind else "")
