"""A page of text, tables and pictures, as one HTML file, as Markdown, or for the terminal.

The board and the report are both such pages. Everything in them is text, whatever it spells.
"""

import base64
import math
import re
from dataclasses import dataclass
from pathlib import Path

from posearena.files import write_bytes

UNKNOWN = "n/a"


def figure(value: float | None, decimals: int = 1) -> str:
    """A count in full, or a rate to so many decimals."""
    if value is None or math.isnan(value):
        return UNKNOWN
    return f"{value:,}" if isinstance(value, int) else f"{value:z,.{decimals}f}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'s' * (number != 1)}"


@dataclass(frozen=True)
class Table:
    """The first `text_columns` are set to the left, and the rest, as figures, to the right."""

    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1

    def without(self, column: str) -> "Table":
        at = self.header.index(column)
        header, *rows = (row[:at] + row[at + 1 :] for row in [self.header, *self.rows])
        return Table(header, rows, self.text_columns - (at < self.text_columns))

    def __str__(self) -> str:
        rows = [list(map(printable, row)) for row in [self.header, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = ["<" if n < self.text_columns else ">" for n in range(len(widths))]
        line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
        return "\n".join(line.format(*row).rstrip() for row in rows)


@dataclass(frozen=True)
class Picture:
    title: str
    file: str
    content: bytes

    @property
    def address(self) -> str:
        kind = self.file.rpartition(".")[2]
        return f"data:image/{kind};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Pictures:
    """Side by side, where there is room. Plots need more of it than `small` pictures."""

    pictures: list[Picture]
    small: bool = False


Block = str | Table | Pictures


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: list[Section]

    def write(self, path: Path) -> None:
        """By the suffix: HTML that holds its pictures, or Markdown with a folder of them."""
        import jinja2  # Slow to import, and the terminal needs no template.

        suffix, folder = path.suffix.lower(), path.with_suffix(".files")
        if suffix == ".md":
            for block in (block for section in self.sections for block in section.blocks):
                for picture in block.pictures if isinstance(block, Pictures) else []:
                    write_bytes(folder / picture.file, picture.content)
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=jinja2.select_autoescape(),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["text"] = _markdown_text
        text = templates.get_template(f"page{suffix}").render(page=self, folder=folder.name)
        write_bytes(path, text.encode())

    def __str__(self) -> str:
        parts = [printable(self.lead)]
        for section in self.sections:
            blocks = [printable(b) if isinstance(b, str) else str(b) for b in section.blocks]
            parts.append(f"{printable(section.title)}\n" + "\n\n".join(blocks))
        return "\n\n".join(parts)


def printable(text: str) -> str:
    """Without the characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, also in a table's cell."""
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))
