"""The report: one HTML file, Markdown with its pictures, and JSON.

In place of a section that does not apply, its function returns one line that says why.
"""

from collections.abc import Mapping
from pathlib import Path

from posearena.benchmarks.bodies import Bodies
from posearena.benchmarks.results import Comparison
from posearena.files import write_json
from posearena.leaderboard.pages import Page, Section
from posearena.metrics import protocol_named
from posearena.outputs import Kind, Output, opens_with
from posearena.reporting import (
    advice,
    causes,
    costs,
    exports,
    failures,
    gallery,
    pixels,
    published,
    scores,
    setups,
)
from posearena.structures import Annotations, Poses

_HTML = Kind(
    "a report", (".html",), opens_with(rb"<!doctype html>.* posearena</title>.*<h2>Accuracy</h2>")
)
_MARKDOWN = Kind(
    "a report",
    (".md",),
    opens_with(rb"# [^\n]*\s+\*\*[^\n]*\*\*\s.*## Accuracy\s+Percent, by the "),
)
_JSON = Kind(
    "a report", (".json",), opens_with(rb'\{\n "title": [^\n]*\n "protocol": [^\n]*\n "metric"')
)


def report_files(out: Path) -> list[Output]:
    """What `write_report` may replace. Other files are known by the page beside their folder."""
    pages = {out / "report.html": _HTML, out / "report.md": _MARKDOWN, out / "report.json": _JSON}
    beside_page = Kind("a report's file", exports.SUFFIXES, lambda _: any(map(Path.exists, pages)))
    files = {path for path in (out / exports.FOLDER).glob("*") if path.suffix in exports.SUFFIXES}
    files.add(out / exports.FOLDER / exports.BODIES_FILE)
    return [*pages.items(), *((path, beside_page) for path in sorted(files))]


def write_report(
    out: Path,
    comparison: Comparison,
    truth: Annotations,
    poses: Mapping[str, list[Poses]],
    bodies: Bodies,
) -> None:
    parts = [
        *advice.sections(comparison),
        scores.accuracy(comparison),
        *published.sections(comparison),
        setups.setups(comparison),
        scores.tracking(comparison),
        causes.errors(comparison),
        failures.browser(comparison, bodies),
        causes.crowds(comparison),
        setups.counting(comparison),
        causes.ceilings(comparison),
        costs.speed(comparison),
        costs.scaling(comparison),
        gallery.examples(comparison, truth, poses),
        gallery.disputed(comparison, truth, poses),
        causes.joints(comparison),
        pixels.pixel_errors(comparison, bodies),
        costs.training(comparison, protocol_named(truth.protocol).label),
        costs.terms(comparison),
    ]
    sections = [part for part in parts if isinstance(part, Section)]
    if left_out := [part for part in parts if isinstance(part, str)]:
        sections.append(Section("Left out", [*left_out]))
    page = Page(comparison.title, comparison.finding, sections)
    exports.write_pages(out, page, bodies)
    write_json(out / "report.json", comparison, indent=1)
