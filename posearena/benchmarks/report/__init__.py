"""The report: one HTML file, Markdown with its pictures, and JSON.

In place of a section that does not apply, its function returns one line that says why.
"""

from collections.abc import Mapping
from pathlib import Path

from posearena.benchmarks.report import causes, costs, gallery, scores, setups
from posearena.benchmarks.results import Comparison
from posearena.files import write_json
from posearena.leaderboard.pages import Page, Section
from posearena.structures import Annotations, Poses


def write_report(
    out: Path, comparison: Comparison, truth: Annotations, poses: Mapping[str, list[Poses]]
) -> None:
    parts = [
        scores.accuracy(comparison),
        setups.setups(comparison),
        scores.tracking(comparison),
        causes.errors(comparison),
        causes.crowds(comparison),
        setups.counting(comparison),
        causes.ceilings(comparison),
        costs.speed(comparison),
        costs.scaling(comparison),
        gallery.examples(comparison, truth, poses),
        gallery.disputed(comparison, truth, poses),
        causes.joints(comparison),
        costs.training(comparison),
        costs.terms(comparison),
    ]
    sections = [part for part in parts if isinstance(part, Section)]
    if left_out := [part for part in parts if isinstance(part, str)]:
        sections.append(Section("Left out", [*left_out]))
    page = Page(comparison.title, comparison.finding, sections)
    page.write(out / "report.html")
    page.write(out / "report.md")
    write_json(out / "report.json", comparison, indent=1)
