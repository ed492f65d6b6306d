"""A board as a page, as LaTeX, or as CSV or JSON."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from posearena.files import write_bytes
from posearena.leaderboard.entries import Entry
from posearena.leaderboard.pages import Page, Section
from posearena.leaderboard.ranking import Standing
from posearena.leaderboard.references import REFERENCES
from posearena.leaderboard.sections import ranking
from posearena.leaderboard.tables import Table, csv_text, inert, printable
from posearena.outputs import Kind, claim, opens_with

_LATEX_HEAD = "% A posearena leaderboard. The tables need \\usepackage{booktabs}.\n"
_EXPORTED = Kind(
    "a leaderboard",
    (".md", ".html", ".tex", ".csv"),
    opens_with(
        rb"name,rank,protocol,truth,truth_hash,"
        rb"|% A posearena leaderboard\."
        rb"|# Leaderboard\s+\*\*(Entries are ranked only|There are no entries)"
        rb"|<!doctype html>.*<title>Leaderboard \xc2\xb7 posearena</title>"
    ),
)


def page(standings: list[Standing]) -> Page:
    """A table for each ranking, and below them the papers' figures for the same protocols."""
    firsts = [standing.entries[0] for standing in standings]
    crowded = {each.labels for each in standings if each.entries[0].uncapped}
    sections = [ranking(standing, standing.labels in crowded) for standing in standings]
    comparable = (e for e in firsts if not (e.truth.generated or e.truth.own_joints))
    protocols = dict.fromkeys(entry.protocol for entry in comparable)
    if rows := [list(row) for protocol in protocols for row in REFERENCES.get(protocol, [])]:
        text = (
            "As the papers give them, on the papers' own data. They were not measured here, and "
            "are not ranked with the entries above."
        )
        table = Table(["Method", "Figure", "Data", "Source"], rows, text_columns=4)
        sections.append(Section("Published references", [text, table]))
    lead = "Entries are ranked only against those with the same ground truth and protocol."
    return Page("Leaderboard", lead if standings else "There are no entries yet.", sections)


def export(standings: list[Standing], path: Path) -> None:
    """Write Markdown, HTML, LaTeX or CSV, as the suffix says. The last two have only entries."""
    suffix, shown = path.suffix.lower(), page(standings)
    beside_page = Kind("a leaderboard's plot", (".svg",), lambda _: path.exists())
    plots = [path.with_suffix(".files") / file for file in shown.pictures() if suffix == ".md"]
    claim([(path, _EXPORTED), *((plot, beside_page) for plot in plots)])
    if suffix == ".csv":
        write_bytes(path, _csv(listed(standings)).encode())
    elif suffix == ".tex":
        write_bytes(path, _latex(shown.sections[: len(standings)]).encode())
    else:
        shown.write(path)


def listed(standings: list[Standing]) -> list[Entry]:
    """Table by table, each best first, and without the resamples."""
    return [replace(entry, resamples=None) for each in standings for entry in each.entries]


def _latex(sections: list[Section]) -> str:
    """What the page says of the tables becomes comments, to write captions from."""
    parts = [_LATEX_HEAD]
    for section in sections:
        for block in section.title, *section.blocks:
            if isinstance(block, str):
                parts.append(f"% {printable(block)}\n")
            elif isinstance(block, Table):
                parts.append(block.without("Added").without("Results").latex() + "\n")
    return "".join(parts)


def _csv(entries: list[Entry]) -> str:
    metrics = list({key: None for entry in entries for key in entry.metrics})
    header = ["name", "rank", "protocol", "truth", "truth_hash", "generated", "added", *metrics]
    rows: list[list[Any]] = [[*header, *_LATER_COLUMNS]]
    for entry in entries:
        truth, figures = entry.truth, map(entry.metrics.get, metrics)
        about = entry.protocol, truth.name, truth.hash, truth.generated, entry.added
        known = vars(entry) | vars(entry.facts) | (vars(entry.interval) if entry.interval else {})
        known |= {"clear_lead": entry.lead and entry.lead.clear}
        rows.append([entry.name, entry.rank, *about, *figures, *map(known.get, _LATER_COLUMNS)])
    return csv_text(map(inert, row) for row in rows)


_LATER_COLUMNS = (
    *("uncapped", "low", "high", "clear_lead", "unranked", "same_as", "trunk", "input_size"),
    *("budget", "parameters", "latency_ms", "hardware", "busy", "link", "note"),
)
