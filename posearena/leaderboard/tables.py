"""A table of text, for a page or the terminal, and as CSV and LaTeX. No cell can act as code."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

_NUMBER = re.compile(r"-?\d[\d,]*(\.\d+)?")
_MINUS = re.compile(r"(?<!\S)-(?=\d)")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # At the start of a row, the `\\` before it would take these for its options.
    | {character: f"{{{character}}}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


@dataclass(frozen=True)
class Link:
    """A cell that leads to an http or https `address`, or to a `#place` on its own page.

    With any other address it is plain text.
    """

    text: str
    address: str

    @property
    def leads_out(self) -> bool:
        return re.fullmatch(r"https?://\S+", self.address, re.IGNORECASE) is not None

    @property
    def is_usable(self) -> bool:
        return self.leads_out or self.address.startswith("#")

    def __str__(self) -> str:
        return self.text


Cell = str | Link


@dataclass(frozen=True)
class Table:
    """The first `text_columns` are set to the left, and the rest, as figures, to the right."""

    header: list[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1

    def without(self, column: str) -> "Table":
        at = self.header.index(column)
        header = [*self.header[:at], *self.header[at + 1 :]]
        rows = [[*row[:at], *row[at + 1 :]] for row in self.rows]
        return Table(header, rows, self.text_columns - (at < self.text_columns))

    def csv(self) -> str:
        """Figures lose their thousands' commas, so that a spreadsheet takes them for numbers."""
        rows = (
            [
                cell.replace(",", "") if self._is_figure(column, cell) else inert(cell)
                for column, cell in enumerate(map(str, row))
            ]
            for row in self.rows
        )
        return csv_text([map(inert, self.header), *rows])

    def latex(self) -> str:
        """A `tabular` that needs the package booktabs."""

        def line(row: Sequence[Cell]) -> str:
            cells = [_latex_text(str(cell)) for cell in row]
            figures = (_MINUS.sub("$-$", cell) for cell in cells[self.text_columns :])
            return " & ".join([*cells[: self.text_columns], *figures]) + r" \\"

        sides = ("l" * self.text_columns).ljust(len(self.header), "r")
        head = rf"\begin{{tabular}}{{{sides}}}", r"\toprule", line(self.header), r"\midrule"
        return "\n".join([*head, *map(line, self.rows), r"\bottomrule", r"\end{tabular}", ""])

    def _is_figure(self, column: int, cell: str) -> bool:
        return column >= self.text_columns and _NUMBER.fullmatch(cell) is not None

    def __str__(self) -> str:
        rows = [[printable(str(cell)) for cell in row] for row in [self.header, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = ["<" if n < self.text_columns else ">" for n in range(len(widths))]
        line = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
        return "\n".join(line.format(*row).rstrip() for row in rows)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Pass users' text through `inert` first."""
    with StringIO() as file:
        csv.writer(file).writerows(rows)
        return file.getvalue()


def inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def printable(text: str) -> str:
    """Without the characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def one_line(text: str) -> str:
    """Without control characters. Unlike `printable`, it keeps the joiners that scripts need."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))  # Two would become a dash.
