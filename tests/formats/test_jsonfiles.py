import json
import re

import pytest

from posearena.errors import InputError
from posearena.formats import jsonfiles
from posearena.formats.jsonfiles import read_json

CONTENT = {"note": 'tricky "[{,\\', "people": [{"at": [1, 2]}, {"name": "Zoë", "at": [3, 4]}]}
TEXT = json.dumps(CONTENT, ensure_ascii=False, indent=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "file.json"
    path.write_text(TEXT, encoding, newline="\r\n")
    assert read_json(path) == CONTENT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (TEXT[: TEXT.index("4")].encode(), "cut short - at `$.people[1].at[1]`"),
        (TEXT.replace("4", "NaN").encode(), "NaN is not a usable number - at `$.people[1].at[1]`"),
        (
            TEXT.replace("2", "-Infinity").encode(),
            "Infinity is not a usable number - at `$.people[0]",
        ),
        (TEXT.replace("4", "4,").encode(), "trailing comma"),
        (TEXT.encode("cp1252"), "UTF-8"),
        (b"[" * 1_000_000, "nested too deeply"),
        (b'{"a": "' + b'\\"' * 200_000, "cut short - at `$.a`"),
    ],
    ids=range(8),
)
def test_a_malformed_file_is_named_with_the_place_and_cause(tmp_path, content, message):
    path = tmp_path / "file.json"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"file.json: .*{re.escape(message)}"):
        read_json(path)


def test_every_truncation_is_refused(tmp_path):
    path = tmp_path / "file.json"
    for length in range(len(TEXT.encode())):
        path.write_bytes(TEXT.encode()[:length])
        with pytest.raises(InputError, match=r"empty|cut short"):
            read_json(path)


def test_a_huge_file_is_refused_unread(tmp_path):
    path = tmp_path / "file.json"
    with path.open("wb") as file:
        file.truncate(jsonfiles.MAX_BYTES + 1)  # Sparse: it takes no space.
    with pytest.raises(InputError, match="limited to 8 GiB"):
        read_json(path)
