"""`report.files`: the pictures and plots, each table as CSV and LaTeX, and the per-body table."""

import re
from pathlib import Path

from posearena.benchmarks.bodies import Bodies
from posearena.files import write_bytes
from posearena.leaderboard.pages import Page
from posearena.reporting.pixels import bodies_csv

FOLDER, BODIES_FILE = "report.files", "bodies.csv"
SUFFIXES = ".png", ".jpeg", ".svg", ".csv", ".tex"
# How each page names its files. Users' text is escaped there, so it cannot spell these.
_MENTIONS = {
    "report.html": rb'<a download="([\w-]+\.\w+)"',
    "report.md": rb"(?<!\\)\]\(report\.files/([\w-]+\.\w+)\)",
}


def _mentioned(out: Path) -> set[str]:
    """The files of the report that is in `out`. Any others in its folder are the user's."""
    pages = {out / page: pattern for page, pattern in _MENTIONS.items() if (out / page).is_file()}
    names = (re.findall(pattern, page.read_bytes()) for page, pattern in pages.items())
    return {name.decode() for found in names for name in found}


def write_pages(out: Path, page: Page, bodies: Bodies) -> None:
    """What an earlier report had, and this one lacks, is removed: it might end up in a paper."""
    tables = page.tables() | {BODIES_FILE: bodies_csv(bodies)}
    for stale in _mentioned(out) - tables.keys() - page.pictures().keys():
        (out / FOLDER / stale).unlink(missing_ok=True)
    page.write(out / "report.html")
    page.write(out / "report.md")
    for file, content in tables.items():
        write_bytes(out / FOLDER / file, content)
