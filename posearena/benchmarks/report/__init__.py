"""The report: one HTML file, Markdown with its pictures, and JSON.

A section that does not apply to the data or the entries says so in one line.
"""

from collections.abc import Mapping
from pathlib import Path

from posearena.benchmarks.report import causes, costs, gallery, scores
from posearena.benchmarks.results import Comparison
from posearena.files import write_json
from posearena.leaderboard.pages import Page
from posearena.structures import Annotations, Poses


def write_report(
    out: Path, comparison: Comparison, truth: Annotations, poses: Mapping[str, list[Poses]]
) -> None:
    sections = [
        scores.accuracy(comparison),
        scores.tracking(comparison),
        causes.errors(comparison),
        causes.crowds(comparison),
        costs.speed(comparison),
        gallery.examples(comparison, truth, poses),
        gallery.disputed(comparison, truth, poses),
        costs.training(comparison),
        costs.terms(comparison),
    ]
    page = Page(comparison.title, comparison.finding, sections)
    page.write(out / "report.html")
    page.write(out / "report.md")
    write_json(out / "report.json", comparison, indent=1)
