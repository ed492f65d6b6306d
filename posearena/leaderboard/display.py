"""A board as a page or as CSV."""

import csv
from io import StringIO
from pathlib import Path

from posearena.files import write_bytes
from posearena.leaderboard.board import Standing
from posearena.leaderboard.pages import Page, Section, Table, counted, figure
from posearena.leaderboard.references import REFERENCES
from posearena.metrics import PROTOCOLS
from posearena.outputs import Kind, claim, opens_with

_EXPORTED = Kind(
    "a leaderboard",
    (".md", ".html", ".csv"),
    opens_with(
        rb"name,rank,protocol,truth,truth_hash,"
        rb"|# Leaderboard\s+\*\*(Entries are ranked only|There are no entries)"
        rb"|<!doctype html>.*<title>Leaderboard \xc2\xb7 posearena</title>"
    ),
)


def metric_label(key: str) -> str:
    labels = {protocol.metric: protocol.label for protocol in PROTOCOLS.values()}
    labels |= {key: key.upper() for key in ("mota", "idf1", "hota")}
    return labels.get(key, key)


def page(standings: list[Standing]) -> Page:
    """A table for each ranking, and below them the papers' figures for the same protocols."""
    firsts = [standing.entries[0] for standing in standings]
    crowded = {entry.truth.hash for entry in firsts if entry.uncapped}
    sections = [_ranking(standing, crowded) for standing in standings]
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


def _ranking(standing: Standing, crowded: set[str]) -> Section:
    """`crowded` has the hashes of the truths on which every pose counts."""
    entries, by = standing.entries, metric_label(standing.by)
    first = min(entries, key=lambda entry: entry.added)
    columns = list({column: None for entry in entries for column in entry.table if column != by})
    rows = [
        [
            entry.name,
            figure(entry.rank),
            figure(entry.metrics.get(standing.by)),
            *(figure(entry.table.get(column)) for column in columns),
            f"{entry.added:%Y-%m-%d}",
            entry.results[:7],
        ]
        for entry in entries
    ]
    images = counted(first.truth.images, "generated image" if first.truth.generated else "image")
    text = f"Ranked by {by}, in the {first.protocol} protocol, on {images}."
    title = f"{first.truth.name} ({first.truth.hash[:7]})"
    protocol = PROTOCOLS.get(first.protocol)
    cap = protocol and protocol.uses_joints and protocol.max_poses
    if first.uncapped:
        text += " Every pose counts."
    elif first.truth.hash in crowded and cap:
        title += f", at most {cap} poses a picture"
        text += " These labels have more. Add an entry again to have all its poses counted."
    elif any(entry.official != entry.metrics for entry in entries):
        text += " The other scores are as the benchmark's own kit computes them."
    table = Table(["Name", "Rank", by, *columns, "Added", "Results"], rows)
    return Section(title, [text, table])


def export(standings: list[Standing], path: Path) -> None:
    """Write Markdown, HTML or CSV, as the suffix says. The CSV has the entries alone."""
    claim([(path, _EXPORTED)])
    if path.suffix.lower() == ".csv":
        write_bytes(path, _csv(standings).encode())
    else:
        page(standings).write(path)


def _csv(standings: list[Standing]) -> str:
    entries = [entry for standing in standings for entry in standing.entries]
    metrics = list({key: None for entry in entries for key in entry.metrics})
    header = ["name", "rank", "protocol", "truth", "truth_hash", "generated", "added", *metrics]
    header.append("uncapped")
    with StringIO() as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        for entry in entries:
            truth, figures = entry.truth, map(entry.metrics.get, metrics)
            about = entry.protocol, truth.name, truth.hash, truth.generated, entry.added
            writer.writerow(map(_inert, [entry.name, entry.rank, *about, *figures, entry.uncapped]))
        return file.getvalue()


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
