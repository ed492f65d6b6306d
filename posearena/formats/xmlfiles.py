"""XML files read piece by piece, with no entities, and with limits on size and nesting."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from posearena.errors import InputError

MAX_BYTES = 8 * 2**30
MAX_PIECE_BYTES = 64 * 2**20
MAX_DEPTH = 50

_CHUNK = 2**20  # Bytes.


def read_pieces(path: Path, opened: Collection[str] = ()) -> Iterator[tuple[Element, Element]]:
    """Each child of the root, after its parent. Only one is in memory at a time.

    Args:
        opened: The tags of children that may be too large for that. Theirs come in their place.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"XML files are limited to {MAX_BYTES >> 30} GiB")
    parser, builder = expat.ParserCreate(), TreeBuilder()
    ancestors: list[Element] = []
    pieces: list[tuple[Element, Element]] = []

    def refuse(cause: str) -> NoReturn:
        raise InputError(f"line {parser.CurrentLineNumber}: {cause}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(ancestors) == MAX_DEPTH:
            refuse(f"the XML is nested more than {MAX_DEPTH} deep")
        ancestors.append(builder.start(tag, attributes))

    def end(tag: str) -> None:
        builder.end(tag)
        element, depth = ancestors.pop(), len(ancestors)
        if depth == 1 or (depth == 2 and ancestors[1].tag in opened):
            del ancestors[-1][-1]
            if tag not in opened:
                pieces.append((ancestors[-1], element))

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parser.StartDoctypeDeclHandler = lambda *_: refuse(
        "a DOCTYPE is refused, since its entities may expand without end or name other files"
    )
    with path.open("rb") as file:
        waited = 0
        while True:
            try:
                parser.Parse(chunk := file.read(_CHUNK), not chunk)
            except InputError:
                raise
            except (expat.ExpatError, ValueError, LookupError) as error:  # Or an odd encoding.
                raise InputError(f"the XML is malformed or cut short: {error}") from None
            if (waited := 0 if pieces else waited + len(chunk)) > MAX_PIECE_BYTES:
                refuse(f"one XML element is limited to {MAX_PIECE_BYTES >> 20} MiB")
            yield from pieces
            pieces.clear()
            if not chunk:
                return
