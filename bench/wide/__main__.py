"""Time every command and its Python function, and print a Markdown table.

A cold call is the first in a new process, with its imports, and a warm one is the second. Files
and compiled code are in their caches for both.
"""

import argparse
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness import ROOT, samples_folder
from bench.wide.cases import SECTIONS, Case
from bench.wide.inputs import Inputs
from bench.wide.meter import metered
from posearena import InputError

COLUMNS = {
    "command": ("Command, s", ".2f"),
    "cold": ("Cold call, s", ".2f"),
    "warm": ("Warm call, s", ".3f"),
    "memory": ("Peak memory, MB", ",.0f"),
    "network": ("In the network, %", ".0f"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.wide", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all)")
    add("--images", type=int, default=5000, metavar="N", help="in the large cases")
    add("--frames", type=int, default=1000, metavar="N", help="in the long video")
    text = "holds the small recipes' runs: gpn, mspaf, mask-rcnn, one-stage and top-down"
    add("--models", type=Path, default=ROOT / "runs/small", metavar="DIR", help=text)
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose among {', '.join(SECTIONS)}")
    samples, failures = samples_folder(), []
    print(f"| Case | {' | '.join(title for title, _ in COLUMNS.values())} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = Inputs(samples, options.models.resolve(), scratch, options.images, options.frames)
        for name in options.sections or SECTIONS:
            for case in SECTIONS[name](inputs):
                try:
                    print(table_line(case.name, measure(case, scratch)), flush=True)
                except subprocess.CalledProcessError as error:
                    failures.append(f"{case.name} failed:\n{error.stderr.decode()[-2000:]}")
    if failures:
        sys.exit("\n".join(failures))


def measure(case: Case, scratch: Path) -> dict[str, float]:
    """The memory is the command's, or for a long case its one call's."""
    figures: dict[str, float] = {}
    if case.function:
        figures |= metered(
            scratch, "function", case.function, pickle.dumps(case.arguments), not case.long
        )
    if not case.long:
        figures |= metered(
            scratch, "process", [sys.executable, "-m", "posearena", *map(str, case.command)]
        )
    return figures


def table_line(name: str, figures: dict[str, float]) -> str:
    cells = (format(figures[k], style) if k in figures else "" for k, (_, style) in COLUMNS.items())
    return f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"bench: {error}")
