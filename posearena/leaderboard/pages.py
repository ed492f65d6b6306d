"""A page of text, tables and pictures, as one HTML file, as Markdown, or for the terminal.

The board and the report are both such pages. Everything in them is text, whatever it spells.
"""

import base64
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from posearena.files import write_bytes
from posearena.leaderboard.tables import Cell, Link, Table, printable

UNKNOWN = "n/a"
_MEDIA = {"svg": "image/svg+xml", "csv": "text/csv", "tex": "application/x-tex"}


def figure(value: float | None, decimals: int = 1) -> str:
    """A count in full, or a rate to so many decimals."""
    if value is None or math.isnan(value):
        return UNKNOWN
    return f"{value:,}" if isinstance(value, int) else f"{value:z,.{decimals}f}"


@dataclass(frozen=True)
class Picture:
    """A `file` that ends in `.svg` is a plot from `charts`, and shows its values on hover."""

    title: str
    file: str
    content: bytes


@dataclass(frozen=True)
class Pictures:
    """Side by side, where there is room. Plots need more of it than `small` pictures."""

    pictures: list[Picture]
    small: bool = False


@dataclass(frozen=True)
class Command:
    """A line for the shell, to be copied. Build it with `shlex.join`."""

    line: str

    def __str__(self) -> str:
        return printable(self.line)


@dataclass(frozen=True)
class Widget:
    """Markup from `render`, with its own script. Markdown has the text `instead`."""

    markup: str
    instead: str

    def __str__(self) -> str:
        return printable(self.instead)


Block = str | Table | Pictures | Command | Widget | Link  # Only HTML shows the last.


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: list[Section]

    @property
    def anchors(self) -> list[str]:
        """Each section's place, for a `Link`: `crowds-and-size`. Its tables' files begin so."""
        anchors: list[str] = []
        for section in self.sections:
            anchor = "-".join(re.findall("[a-z0-9]+", section.title.lower()))[:40] or "section"
            anchors.append(f"{anchor}-at-{len(anchors) + 1}" if anchor in anchors else anchor)
        return anchors

    def pictures(self) -> dict[str, bytes]:
        """By file name. They are what Markdown needs in the folder beside it."""
        blocks = (block for section in self.sections for block in section.blocks)
        groups = (block.pictures for block in blocks if isinstance(block, Pictures))
        return {picture.file: picture.content for group in groups for picture in group}

    def tables(self) -> dict[str, bytes]:
        """Each as CSV and as LaTeX, by file name."""
        return {
            file: content
            for anchor, section in zip(self.anchors, self.sections, strict=True)
            for number, table in enumerate(b for b in section.blocks if isinstance(b, Table))
            for file, content in _table_files(table, anchor, number).items()
        }

    def write(self, path: Path) -> None:
        """By the suffix: HTML that holds its pictures, or Markdown with a folder of them."""
        suffix, folder = path.suffix.lower(), path.with_suffix(".files")
        if suffix == ".md":
            for file, content in self.pictures().items():
                write_bytes(folder / file, content)
        text = render("leaderboard", f"page{suffix}", page=self, folder=quote(folder.name))
        write_bytes(path, text.encode())

    def __str__(self) -> str:
        """Without its pictures."""
        parts = [printable(self.lead)]
        for section in self.sections:
            shown = (block for block in section.blocks if not isinstance(block, Pictures | Link))
            blocks = [printable(b) if isinstance(b, str) else str(b) for b in shown]
            parts.append(f"{printable(section.title)}\n" + "\n\n".join(blocks))
        return "\n\n".join(parts)


def render(package: str, template: str, **values: Any) -> str:
    """A file of `posearena/PACKAGE/templates`, filled in. In HTML, the values are escaped."""
    import jinja2  # Slow to import, and the terminal needs no template.

    loader = jinja2.PackageLoader(f"posearena.{package}")
    templates = jinja2.Environment(
        loader=loader,
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": _markdown_text, "cell": _markdown_cell, "embedded": embedded}
    templates.globals |= {
        "source": lambda name: loader.get_source(templates, name)[0],
        "table_files": _table_files,
    }
    return templates.get_template(template).render(values)


def embedded(content: bytes, file: str) -> str:
    """An address that holds the file itself."""
    suffix = file.rpartition(".")[2]
    media = _MEDIA.get(suffix, f"image/{suffix}")
    return f"data:{media};base64,{base64.b64encode(content).decode()}"


def _table_files(table: Table, anchor: str, number: int) -> dict[str, bytes]:
    stem = f"{anchor}-{number + 1}" if number else anchor
    return {f"{stem}.csv": table.csv().encode(), f"{stem}.tex": table.latex().encode()}


def _markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, also in a table's cell."""
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))


def _markdown_cell(cell: Cell) -> str:
    text = _markdown_text(str(cell))
    if isinstance(cell, Link) and cell.leads_out:
        return f"[{text}]({quote(cell.address, safe=':/?#@!$&*+,;=%')})"
    return text
